/* Moving elements between the host and the device. */
#include <string.h>

#include "runtime/graph.h"
#include "runtime/tensor.h"
#include "runtime/util.h"

/* At once, even in a capture. */
static lt_status upload(const lt_tensor *tensor, const void *host) {
    lt_context *context = tensor_context(tensor);
    LT_TRY(block_order(tensor->storage->block, context->current, true));
    return BACKEND(context, upload, context->current->handle, tensor->data, host,
                   tensor_bytes(tensor));
}

/* A graph cannot read the host's memory later, so it gets a block that nothing else writes. */
static lt_status upload_and_copy(const lt_tensor *target, const void *host) {
    lt_context *context = tensor_context(target);
    SCOPED_TENSOR staged = {};
    memory_block *block;
    LT_TRY(block_acquire(context, tensor_bytes(target), &block));
    lt_status status = tensor_over_block(context, block, &target->dims, target->type, &staged);
    block_release(context, block);
    LT_TRY(status);
    LT_TRY(upload(&staged, host));
    lt_value source = tensor_value(&staged);
    return lt_copy(target, &source);
}

lt_status lt_write(const lt_tensor *tensor, const void *host) {
    LT_TRY(tensor_check_writable(tensor));
    if (lt_numel(tensor) == 0) return LT_OK;
    bool direct = lt_is_contiguous(tensor) && !tensor_context(tensor)->capturing;
    return direct ? upload(tensor, host) : upload_and_copy(tensor, host);
}

lt_status lt_read(const lt_tensor *tensor, void *host) {
    LT_TRY(tensor_check(tensor, nullptr));
    lt_context *context = tensor_context(tensor);
    LT_TRY(refuse_in_capture(context, "read a tensor"));
    if (lt_numel(tensor) == 0) return LT_OK;
    SCOPED_TENSOR dense = {};
    LT_TRY(lt_contiguous(tensor, &dense));
    LT_TRY(block_order(dense.storage->block, context->current, false));
    LT_TRY(BACKEND(context, download, context->current->handle, host, dense.data,
                   tensor_bytes(&dense)));
    return device_error_check(context);
}

lt_status lt_read_wide(const lt_tensor *tensor, void *host) {
    LT_TRY(lt_read(tensor, host));
    /* From the end, so that no element is overwritten before it is read. */
    for (int64_t i = lt_numel(tensor) - 1; i >= 0; i--) {
        const char *element = (const char *)host + i * lt_dtype_size(tensor->type);
        char *wide = (char *)host + i * sizeof(double);
        if (lt_dtype_is_float(tensor->type))
            memcpy(wide, &(double){element_as_real(element, tensor->type)}, sizeof(double));
        else memcpy(wide, &(int64_t){element_as_integer(element, tensor->type)}, sizeof(int64_t));
    }
    return LT_OK;
}

/* As "[2, 3]", counting from 1. */
static shape_text show_position(const lt_shape *shape, int64_t index) {
    lt_shape position = *shape;
    for (int axis = shape->rank - 1; axis >= 0; index /= shape->size[axis--])
        position.size[axis] = index % shape->size[axis] + 1;
    return shape_show(&position);
}

lt_status lt_from_values(lt_context *context, const lt_shape *shape, const lt_value *values,
                         lt_dtype dtype, lt_tensor *out) {
    SCOPED_TENSOR made = {};
    LT_TRY(lt_empty(context, shape, dtype, &made));
    SCOPED char *host = malloc(tensor_bytes(&made) + 1);
    if (!host) return NO_HOST_MEMORY();
    for (int64_t i = 0, size = lt_numel(&made); i < size; i++)
        LT_TRY_IN(element_encode(&values[i], dtype, host + i * lt_dtype_size(dtype)),
                  "element %s: ", show_position(shape, i).text);
    LT_TRY(lt_write(&made, host));
    *out = tensor_move(&made);
    return LT_OK;
}
