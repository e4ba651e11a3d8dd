/* Copies, casts and fills on the device. */
#include "ops/map.h"
#include "runtime/view.h"

static lt_status fill(lt_tensor target, const lt_value *number) {
    map_operand bits = {.used = dtype_of_bits(target.type)};
    LT_TRY(element_encode(number, target.type, &bits.constant));
    target.type = bits.used;
    return map_launch(&(map_job){"op::copy", nullptr, 1, &bits}, &target);
}

lt_status copy_apart(lt_tensor target, lt_tensor source) {
    /* Moving bits needs only one variant for each size. */
    if (target.type == source.type) target.type = source.type = dtype_of_bits(source.type);
    map_operand operand = {source.type, &source, 0};
    return map_launch(&(map_job){"op::copy", nullptr, 1, &operand}, &target);
}

static lt_status copy_as(const lt_tensor *tensor, lt_dtype dtype, lt_tensor *out) {
    SCOPED_TENSOR copy = {};
    LT_TRY(tensor_check(tensor, nullptr));
    LT_TRY(lt_empty(tensor_context(tensor), &tensor->dims, dtype, &copy));
    LT_TRY(copy_apart(copy, *tensor));
    *out = tensor_move(&copy);
    return LT_OK;
}

lt_status lt_clone(const lt_tensor *tensor, lt_tensor *out) {
    LT_TRY(tensor_check(tensor, nullptr));
    return copy_as(tensor, tensor->type, out);
}

lt_status lt_copy(const lt_tensor *target, const lt_value *source) {
    LT_TRY(tensor_check_writable(target));
    if (source->kind != LT_VALUE_TENSOR) return fill(*target, source);
    LT_TRY_IN(tensor_check(source->tensor, tensor_context(target)), "source: ");
    if (!tensors_overlap(target, source->tensor)) return copy_apart(*target, *source->tensor);
    SCOPED_TENSOR staged = {};
    LT_TRY(lt_clone(source->tensor, &staged));
    return copy_apart(*target, staged);
}

lt_status lt_full(lt_context *context, const lt_shape *shape, const lt_value *value, lt_dtype dtype,
                  lt_tensor *out) {
    SCOPED_TENSOR filled = {};
    LT_TRY(lt_empty(context, shape, dtype, &filled));
    LT_TRY(fill(filled, value));
    *out = tensor_move(&filled);
    return LT_OK;
}

lt_status lt_to(const lt_tensor *tensor, lt_dtype dtype, lt_tensor *out) {
    LT_TRY(tensor_check(tensor, nullptr));
    if (dtype != tensor->type) return copy_as(tensor, dtype, out);
    *out = tensor_share(tensor);
    return LT_OK;
}

lt_status lt_contiguous(const lt_tensor *tensor, lt_tensor *out) {
    LT_TRY(tensor_check(tensor, nullptr));
    if (!lt_is_contiguous(tensor)) return lt_clone(tensor, out);
    *out = tensor_share(tensor);
    return LT_OK;
}

lt_status lt_reshape(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out) {
    lt_shape resolved;
    lt_tensor view;
    LT_TRY(view_resolve(tensor, shape, &resolved));
    if (view_possible(tensor, &resolved, &view)) return lt_view(tensor, &resolved, out);
    SCOPED_TENSOR copy = {};
    LT_TRY(lt_clone(tensor, &copy));
    return lt_view(&copy, &resolved, out);
}

lt_status lt_aligned(const lt_tensor *tensor, int64_t bytes, lt_tensor *out) {
    LT_TRY(tensor_check(tensor, nullptr));
    int element = lt_dtype_size(tensor->type);
    if (bytes < element || bytes > 128 || (bytes & (bytes - 1)))
        return BAD_ARGUMENT("expected a power of two from %d, the size of a %s, to 128, got %lld",
                            element, lt_dtype_name(tensor->type), (long long)bytes);
    int64_t skipped = bytes / element, size = lt_numel(tensor);
    lt_shape padded = vector_shape(skipped + size);
    SCOPED_TENSOR whole = {}, copy = {};
    LT_TRY(lt_empty(tensor_context(tensor), &padded, tensor->type, &whole));
    lt_tensor shifted = tensor_narrowed(&whole, 0, skipped + 1, size);
    shifted.data = (char *)whole.data + bytes;
    LT_TRY(lt_view(&shifted, &tensor->dims, &copy));
    LT_TRY(copy_apart(copy, *tensor));
    *out = tensor_move(&copy);
    return LT_OK;
}
