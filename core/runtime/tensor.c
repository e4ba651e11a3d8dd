#include "runtime/tensor.h"

#include "runtime/graph.h"
#include "runtime/util.h"

lt_tensor tensor_outline(const lt_shape *shape, lt_dtype dtype) {
    lt_tensor tensor = {.type = dtype, .dims = *shape};
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        tensor.stride[axis] = stride;
        stride *= max64(shape->size[axis], 1);
    }
    return tensor;
}

lt_status tensor_over_block(lt_context *context, memory_block *block, const lt_shape *shape,
                            lt_dtype dtype, lt_tensor *out) {
    lt_storage *storage = malloc(sizeof *storage);
    if (!storage) return NO_HOST_MEMORY();
    *storage = (lt_storage){context_retain(context), 1, block, false};
    if (block) block->references++;
    *out = tensor_outline(shape, dtype);
    out->data = block ? block->address : nullptr;
    out->storage = storage;
    return LT_OK;
}

lt_status lt_empty(lt_context *context, const lt_shape *shape, lt_dtype dtype, lt_tensor *out) {
    LT_TRY(shape_check(shape));
    LT_TRY(dtype_check(dtype));
    int64_t bytes = shape_numel(shape) * lt_dtype_size(dtype);
    memory_block *block = nullptr;
    if (bytes) LT_TRY(work_block(context, bytes, &block));
    lt_status status = tensor_over_block(context, block, shape, dtype, out);
    block_release(context, block);
    return status;
}

void lt_tensor_free(lt_tensor *tensor) {
    lt_storage *storage = tensor->storage;
    if (!storage) return;
    block_release(storage->context, storage->block);
    storage->block = nullptr;
    storage->freed = true;
}

void lt_tensor_release(lt_tensor *tensor) {
    lt_storage *storage = tensor->storage;
    if (storage && --storage->references == 0) {
        lt_tensor_free(tensor);
        lt_context_release(storage->context);
        free(storage);
    }
    tensor->storage = nullptr;
}

bool lt_tensor_is_freed(const lt_tensor *tensor) {
    return !tensor->storage || tensor->storage->freed;
}

lt_status tensor_check(const lt_tensor *tensor, const lt_context *context) {
    if (!tensor) return BAD_ARGUMENT("expected a tensor, got NULL");
    if (lt_tensor_is_freed(tensor)) return BAD_ARGUMENT("the tensor has been freed");
    if (context && tensor_context(tensor) != context)
        return BAD_ARGUMENT("the tensor belongs to another context");
    return LT_OK;
}

lt_status tensor_check_writable(const lt_tensor *tensor) {
    LT_TRY(tensor_check(tensor, nullptr));
    for (int axis = 0; axis < tensor->dims.rank; axis++)
        if (tensor->stride[axis] == 0 && tensor->dims.size[axis] > 1)
            return BAD_ARGUMENT("cannot write to an expanded tensor: "
                                "dimension %d repeats one element",
                                axis + 1);
    return LT_OK;
}

int64_t lt_numel(const lt_tensor *tensor) { return shape_numel(&tensor->dims); }

bool lt_is_contiguous(const lt_tensor *tensor) {
    int64_t expected = 1;
    bool dense = true;
    for (int axis = tensor->dims.rank - 1; axis >= 0; axis--) {
        dense &= tensor->dims.size[axis] == 1 || tensor->stride[axis] == expected;
        expected *= tensor->dims.size[axis];
    }
    return dense || expected == 0;
}

int32_t lt_alignment(const lt_tensor *tensor) {
    int32_t element = lt_dtype_size(tensor->type);
    uint64_t bits = (uintptr_t)tensor->data | 16;
    bool several = false, has_rows = false;
    for (int axis = 0; axis < tensor->dims.rank; axis++) {
        if (tensor->dims.size[axis] <= 1) continue;
        several = true;
        if (tensor->stride[axis] == 1 && !has_rows) has_rows = true;
        else bits |= (uint64_t)(tensor->stride[axis] * element);
    }
    return several && !has_rows ? element : (int32_t)(bits & -bits);
}

int64_t tensor_span(const lt_tensor *tensor) {
    if (lt_numel(tensor) == 0) return 0;
    int64_t last = 0;
    for (int axis = 0; axis < tensor->dims.rank; axis++)
        last += (tensor->dims.size[axis] - 1) * tensor->stride[axis];
    return (last + 1) * lt_dtype_size(tensor->type);
}

bool tensors_overlap(const lt_tensor *a, const lt_tensor *b) {
    int64_t offset = (intptr_t)b->data - (intptr_t)a->data;
    return max64(0, offset) < min64(tensor_span(a), offset + tensor_span(b));
}
