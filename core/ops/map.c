#include "ops/map.h"

#include <string.h>

#include "jit/builtin.h"
#include "ops/layout.h"

enum {
    THREADS = 256,
    VECTOR_BYTES = 16,
    VECTOR_UNROLL = 2,
    SCALAR_UNROLL = 4,
    TILE = 64,
    SHORTEST_TILE_SIDE = 16,
    SHORTEST_PEELED = 1 << 16 /* below this, a second launch costs more than narrow stores */
};

/* The output, then the operands. A constant has no storage and strides of 0. */
typedef struct map_views {
    lt_tensor all[MAP_MAX_ARITY + 1];
    int count;
} map_views;

static lt_value view_value(const map_views *views, int k) {
    return tensor_value(k < views->count && views->all[k].storage ? &views->all[k] : NULL);
}

static int widest_element(const map_views *views) {
    int widest = 1;
    for (int k = 0; k < views->count; k++)
        if (views->all[k].storage) widest = max64(widest, lt_dtype_size(views->all[k].type));
    return widest;
}

static bool holds_vectors(const lt_tensor *view, int width) {
    return lt_alignment(view) >= width * lt_dtype_size(view->type);
}

static int vector_width(const map_views *views) {
    int axis = last_axis(views->all), width = VECTOR_BYTES / widest_element(views);
    for (int k = 0; k < views->count; k++)
        if (views->all[k].stride[axis] > 1) return 1;
    return holds_vectors(views->all, width) ? width : 1;
}

static lt_status launch_chunks(const map_job *job, map_views views) {
    int axis = last_axis(views.all), width = vector_width(&views);
    int unroll = width > 1 ? VECTOR_UNROLL : SCALAR_UNROLL;
    int64_t columns = views.all->dims.size[axis];
    bool aligned = true;
    for (int k = 1; k < views.count; k++)
        aligned &= views.all[k].stride[axis] == 0 || holds_vectors(&views.all[k], width);
    layout_coarsen(views.all, views.count, axis, width);
    index_map layout = layout_map(views.all, views.count);
    int64_t chunks = lt_numel(views.all);

    lt_step step =
        step_of("tensor/map.cu", "map", ceil_div(chunks, (int64_t)THREADS * unroll), THREADS);
    static const char *const names[] = {"OUT", "A", "B", "C"};
    for (int k = 0; k < COUNT_OF(names); k++)
        step_define(&step, names[k],
                    dtype_device_name(k < views.count ? views.all[k].type : LT_BOOL));
    step_define(&step, "OPERATOR", job->function);
    step_define(&step, "COMPUTE", dtype_device_name(job->compute));
    step_define(&step, "FIRST", dtype_device_name(job->arity == 3 ? LT_BOOL : job->compute));
    step_define_number(&step, "ARITY", job->arity);
    step_define_number(&step, "WIDTH", width);
    step_define_number(&step, "UNROLL", unroll);
    step_define_number(&step, "INPUT_ALIGN", aligned ? VECTOR_BYTES : 1);
    return STEP_LAUNCH(
        tensor_context(views.all), &step, view_value(&views, 0), view_value(&views, 1),
        view_value(&views, 2), view_value(&views, 3), unsigned_value(job->operands[0].constant),
        unsigned_value(job->operands[1].constant), unsigned_value(job->operands[2].constant),
        integer_value(chunks), integer_value(columns), STRUCT_VALUE(layout));
}

/* The dimension along which a copy's source runs, if the target runs along another; else -1. */
static int turned_axis(const map_job *job, const map_views *views) {
    const lt_tensor *target = &views->all[0], *source = &views->all[1];
    int last = last_axis(target);
    if (strcmp(job->function, "copy") != 0 || target->stride[last] != 1 ||
        source->stride[last] <= 1 || target->dims.size[last] < SHORTEST_TILE_SIDE)
        return -1;
    for (int axis = 0; axis < last; axis++)
        if (source->stride[axis] == 1 && source->dims.size[axis] >= SHORTEST_TILE_SIDE) return axis;
    return -1;
}

static lt_status launch_tiles(map_views views, int turned) {
    int last = last_axis(views.all);
    tensors_swap_axes(views.all, 2, turned, last - 1);
    int64_t columns = views.all->dims.size[last], rows = views.all->dims.size[last - 1];
    layout_coarsen(views.all, 2, last, TILE);
    layout_coarsen(views.all, 2, last - 1, TILE);
    index_map tiles = layout_map(views.all, 2);
    lt_step step = step_of("tensor/transpose.cu", "transpose", lt_numel(views.all), THREADS);
    step_define(&step, "OUT", dtype_device_name(views.all[0].type));
    step_define(&step, "A", dtype_device_name(views.all[1].type));
    step_define_number(&step, "TILE", TILE);
    step_define_number(&step, "THREADS", THREADS);
    return STEP_LAUNCH(tensor_context(views.all), &step, view_value(&views, 0),
                       view_value(&views, 1), integer_value(columns), integer_value(rows),
                       STRUCT_VALUE(tiles));
}

static map_views views_narrowed(map_views views, int64_t first, int64_t length) {
    for (int k = 0; k < views.count; k++)
        views.all[k] = tensor_narrowed(&views.all[k], 0, first, length);
    return views;
}

lt_status map_launch(const map_job *job, const lt_tensor *out) {
    map_views views = {{*out}, job->arity + 1};
    for (int k = 0; k < job->arity; k++) {
        const lt_tensor *operand = job->operands[k].tensor;
        views.all[k + 1] = (lt_tensor){.type = job->compute, .dims = out->dims};
        if (operand) LT_TRY(tensor_expanded(operand, &out->dims, &views.all[k + 1]));
    }
    int64_t size = lt_numel(out);
    if (size == 0) return LT_OK;
    layout_sort(views.all, views.count);
    layout_merge(views.all, views.count);

    int turned = turned_axis(job, &views);
    if (turned >= 0) return launch_tiles(views, turned);
    int64_t head = (int64_t)(-(uintptr_t)out->data % VECTOR_BYTES) / lt_dtype_size(out->type);
    if (head == 0 || size < SHORTEST_PEELED || !lt_is_contiguous(views.all) ||
        views.all->dims.rank > 1)
        return launch_chunks(job, views);
    LT_TRY(launch_chunks(job, views_narrowed(views, 1, head)));
    return launch_chunks(job, views_narrowed(views, head + 1, size - head));
}
