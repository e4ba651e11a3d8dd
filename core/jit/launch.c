#include "jit/launch.h"

#include <inttypes.h>

#include "runtime/tensor.h"

enum { MAX_BLOCK_THREADS = 1024, MAX_CLUSTER_BLOCKS = 8, FIRST_WITH_CLUSTERS = 90 };

static int64_t volume(const int64_t size[3]) { return size[0] * size[1] * size[2]; }

static lt_status check_sizes(const char *what, const int64_t size[3], const int64_t limit[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (size[axis] < 1 || size[axis] > limit[axis])
            return BAD_ARGUMENT("%s: expected %c from 1 to %" PRId64 ", got %" PRId64, what,
                                "xyz"[axis], limit[axis], size[axis]);
    return LT_OK;
}

static lt_status check_cluster(const lt_device *device, const lt_launch_shape *shape) {
    static const int64_t limit[3] = {MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS};
    if (device->capability < FIRST_WITH_CLUSTERS)
        return BAD_ARGUMENT("cluster: %s has no clusters", device->arch);
    LT_TRY(check_sizes("cluster", shape->cluster, limit));
    if (volume(shape->cluster) > MAX_CLUSTER_BLOCKS)
        return BAD_ARGUMENT("cluster: expected at most %d blocks, got %" PRId64, MAX_CLUSTER_BLOCKS,
                            volume(shape->cluster));
    for (int axis = 0; axis < 3; axis++)
        if (shape->grid[axis] % shape->cluster[axis])
            return BAD_ARGUMENT("cluster: %c is %" PRId64
                                ", which does not divide the grid's %" PRId64,
                                "xyz"[axis], shape->cluster[axis], shape->grid[axis]);
    return LT_OK;
}

lt_status launch_shape_check(const lt_device *device, const lt_launch_shape *shape) {
    static const int64_t grid_limit[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
    static const int64_t block_limit[3] = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, 64};
    LT_TRY(check_sizes("grid", shape->grid, grid_limit));
    LT_TRY(check_sizes("block", shape->block, block_limit));
    bool clustered = shape->cluster[0] | shape->cluster[1] | shape->cluster[2];
    return clustered ? check_cluster(device, shape) : LT_OK;
}

static lt_status check_resources(const lt_device *device, const function_limits *limits,
                                 const lt_launch_shape *shape) {
    if (volume(shape->block) > limits->max_threads)
        return BAD_ARGUMENT("block: this kernel can have at most %d threads, got %" PRId64,
                            limits->max_threads, volume(shape->block));
    int available = device->shared_per_block - limits->static_shared;
    if (shape->shared < 0 || shape->shared > available)
        return BAD_ARGUMENT("shared: expected 0 to %d bytes, got %" PRId64, available,
                            shape->shared);
    return LT_OK;
}

lt_status function_launch(function *built, const lt_launch_shape *shape, lt_stream *stream,
                          const lt_value *values, int count, int *culprit) {
    lt_context *context = stream->context;
    packed_arguments packed;
    LT_TRY(arguments_pack(&built->types, context, values, count, &packed, culprit));
    LT_TRY(check_resources(&context->facts, &built->limits, shape));
    for (int i = 0; i < count; i++) {
        const lt_tensor *tensor = values[i].kind == LT_VALUE_TENSOR       ? values[i].tensor
                                  : values[i].kind == LT_VALUE_TENSOR_MAP ? values[i].map->tensor
                                                                          : nullptr;
        if (tensor)
            LT_TRY(work_uses_block(stream, tensor->storage->block,
                                   !built->types.parameters[i].read_only));
    }
    LT_TRY(work_uses_object(context, &built->object));
    context->counters.launches++;
    return BACKEND(context, launch, work_queue(stream), built->handle, shape, &packed);
}
