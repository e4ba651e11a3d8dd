/* What the tensors and numbers of an elementwise operation have in common. */
#pragma once

#include "ops/map.h"

/* Widens `shape` to what they broadcast to, and finds their context. */
lt_status operands_shape(const lt_value *operands, int count, lt_context **context,
                         lt_shape *shape);
/* Whether the numbers among them do. */
bool operands_fit(const lt_value *operands, int count, lt_dtype dtype);
/* The tensors decide it. Numbers have a say only beside bools, or with no tensor at all. */
lt_dtype operands_dtype(const lt_value *operands, int count);
lt_status map_operand_of(const lt_value *value, lt_dtype used, map_operand *operand);

static inline lt_dtype dtype_computed(lt_dtype dtype) {
    return dtype == LT_FLOAT16 || dtype == LT_BFLOAT16 ? LT_FLOAT32 : dtype;
}
