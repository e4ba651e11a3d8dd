#include "ops/operands.h"

lt_status operands_shape(const lt_value *operands, int count, lt_context **context,
                         lt_shape *shape) {
    for (int k = 0; k < count; k++) {
        if (operands[k].kind != LT_VALUE_TENSOR) continue;
        LT_TRY_IN(tensor_check(operands[k].tensor, *context), "operand %d: ", k + 1);
        *context = tensor_context(operands[k].tensor);
        LT_TRY(shape_broadcast(shape, &operands[k].tensor->dims));
    }
    return *context ? LT_OK : BAD_ARGUMENT("expected a tensor among the operands");
}

bool operands_fit(const lt_value *operands, int count, lt_dtype dtype) {
    for (int k = 0; k < count; k++)
        if (operands[k].kind != LT_VALUE_TENSOR &&
            element_encode(&operands[k], dtype, &(uint64_t){}) != LT_OK)
            return false;
    return true;
}

lt_dtype operands_dtype(const lt_value *operands, int count) {
    lt_dtype common = LT_BOOL;
    bool has_tensor = false, has_number = false;
    for (int k = 0; k < count; k++) {
        bool is_tensor = operands[k].kind == LT_VALUE_TENSOR;
        if (is_tensor) common = dtype_promote(common, operands[k].tensor->type);
        has_tensor |= is_tensor;
        has_number |= !is_tensor && operands[k].kind != LT_VALUE_BOOLEAN;
    }
    if (common != LT_BOOL || !has_number) return common;
    return has_tensor && operands_fit(operands, count, LT_INT64) ? LT_INT64 : LT_FLOAT32;
}

lt_status map_operand_of(const lt_value *value, lt_dtype used, map_operand *operand) {
    *operand = (map_operand){used, value->kind == LT_VALUE_TENSOR ? value->tensor : nullptr, 0};
    return operand->tensor ? LT_OK : element_encode(value, used, &operand->constant);
}
