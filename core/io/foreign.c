/* Tensors over other libraries' memory, and theirs over ours. */
#include <dlpack/dlpack.h>
#include <string.h>

#include "runtime/graph.h"
#include "runtime/tensor.h"
#include "runtime/util.h"

enum { DL_BOOL = 6, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 }; /* later than some dlpack.h */
static const int64_t farthest_element = (int64_t)1 << 56;

static const uint8_t dlpack_codes[LT_DTYPE_COUNT] = {
    [LT_BOOL] = DL_BOOL,     [LT_INT8] = kDLInt,        [LT_UINT8] = kDLUInt,
    [LT_INT16] = kDLInt,     [LT_INT32] = kDLInt,       [LT_INT64] = kDLInt,
    [LT_FLOAT16] = kDLFloat, [LT_BFLOAT16] = kDLBfloat, [LT_FLOAT32] = kDLFloat,
    [LT_FLOAT64] = kDLFloat};

static lt_status apply_strides(lt_tensor *outline, const int64_t *strides) {
    for (int axis = 0; strides && axis < outline->dims.rank; axis++) {
        if (outline->dims.size[axis] <= 1) continue;
        if (strides[axis] < 0 || strides[axis] > farthest_element / outline->dims.size[axis])
            return BAD_ARGUMENT("strides: dimension %d has %lld, which is negative or too large",
                                axis + 1, (long long)strides[axis]);
        outline->stride[axis] = strides[axis];
    }
    return LT_OK;
}

lt_status lt_wrap(lt_context *context, const lt_foreign *memory, const lt_shape *shape,
                  lt_dtype dtype, lt_tensor *out) {
    LT_TRY(shape_check(shape));
    LT_TRY(dtype_check(dtype));
    lt_tensor outline = tensor_outline(shape, dtype);
    LT_TRY(apply_strides(&outline, memory->strides));
    if (lt_numel(&outline) == 0) {
        LT_TRY(lt_empty(context, shape, dtype, out));
        foreign_release(memory);
        return LT_OK;
    }
    if (!memory->address || (uintptr_t)memory->address % lt_dtype_size(dtype))
        return BAD_ARGUMENT("%p cannot be the address of a %s", memory->address,
                            lt_dtype_name(dtype));
    if (!context->capturing) LT_TRY(BACKEND(context, synchronize));
    memory_block *block;
    LT_TRY(block_adopt(context, memory, tensor_span(&outline), &block));
    lt_status status = tensor_over_block(context, block, shape, dtype, out);
    if (status == LT_OK) memcpy(out->stride, outline.stride, sizeof out->stride);
    else block->foreign = (lt_foreign){.address = memory->address};
    block_release(context, block);
    return status;
}

static bool is_simulated(const lt_context *context) { return context->backend == &sim_backend; }

static void delete_managed(void *owner) {
    DLManagedTensor *managed = owner;
    if (managed->deleter) managed->deleter(managed);
}

lt_status lt_from_dlpack(lt_context *context, DLManagedTensor *managed, lt_tensor *out) {
    if (!managed) return BAD_ARGUMENT("expected a DLManagedTensor, got NULL");
    const DLTensor *theirs = &managed->dl_tensor;
    int place = theirs->device.device_type;
    if (place != DL_CUDA_HOST &&
        (is_simulated(context) ? place != kDLCPU : place != kDLCUDA && place != DL_CUDA_MANAGED))
        return BAD_ARGUMENT("the tensor is on DLPack device type %d, and lunatile runs on %s",
                            place, context->facts.kind);
    lt_dtype dtype = 0;
    while (dtype < LT_DTYPE_COUNT && (dlpack_codes[dtype] != theirs->dtype.code ||
                                      8 * lt_dtype_size(dtype) != theirs->dtype.bits))
        dtype++;
    if (dtype == LT_DTYPE_COUNT || theirs->dtype.lanes != 1)
        return BAD_ARGUMENT("lunatile has no dtype for DLPack's code %d with %d bits and %d lanes",
                            theirs->dtype.code, theirs->dtype.bits, theirs->dtype.lanes);
    lt_shape shape = {.rank = theirs->ndim};
    for (int axis = 0; axis < min64(shape.rank, LT_MAX_RANK); axis++)
        shape.size[axis] = theirs->shape[axis];
    lt_foreign memory = {(void *)((uintptr_t)theirs->data + theirs->byte_offset), theirs->strides,
                         delete_managed, managed, nullptr};
    return lt_wrap(context, &memory, &shape, dtype, out);
}

/* It has a storage of its own, so that freeing the tensor cannot hurt it. */
typedef struct lent_tensor {
    DLManagedTensor managed;
    lt_tensor held;
} lent_tensor;

static void take_back(DLManagedTensor *managed) {
    lent_tensor *lent = managed->manager_ctx;
    lt_context *context = tensor_context(&lent->held);
    if (!context->capturing) BACKEND(context, synchronize);
    lt_tensor_release(&lent->held);
    free(lent);
}

lt_status lt_to_dlpack(const lt_tensor *tensor, DLManagedTensor **managed) {
    LT_TRY(tensor_check(tensor, nullptr));
    lt_context *context = tensor_context(tensor);
    LT_TRY(lt_synchronize(context));
    SCOPED lent_tensor *lent = malloc(sizeof *lent);
    if (!lent) return NO_HOST_MEMORY();
    lt_tensor *held = &lent->held;
    LT_TRY(tensor_over_block(context, tensor->storage->block, &tensor->dims, tensor->type, held));
    memcpy(held->stride, tensor->stride, sizeof held->stride);
    DLTensor ours = {.data = tensor->data,
                     .device = {is_simulated(context) ? kDLCPU : kDLCUDA, context->facts.index},
                     .ndim = held->dims.rank,
                     .dtype = {dlpack_codes[held->type], 8 * lt_dtype_size(held->type), 1},
                     .shape = held->dims.size,
                     .strides = held->stride};
    lent->managed = (DLManagedTensor){ours, lent, take_back};
    *managed = &lent->managed;
    lent = nullptr;
    return LT_OK;
}
