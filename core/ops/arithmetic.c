/* Elementwise arithmetic: which dtype an operator computes in, and which it returns. */
#include "ops/map.h"
#include "ops/operands.h"

typedef enum operator_class {
    KEEPS,    /* the operands' dtype */
    COUNTS,   /* the same, but bool becomes int64: true + true is 2 */
    REAL,     /* the same, but bool and integers become float32 */
    COMPARES, /* bool */
} operator_class;

static const struct {
    const char *function;
    int arity;
    operator_class class;
} operators[LT_OPERATOR_COUNT] = {
    [LT_NEG] = {"op::neg", 1, COUNTS},        [LT_ABS] = {"op::abs", 1, KEEPS},
    [LT_EXP] = {"op::exp", 1, REAL},          [LT_LOG] = {"op::log", 1, REAL},
    [LT_SQRT] = {"op::sqrt", 1, REAL},        [LT_SIGMOID] = {"op::sigmoid", 1, REAL},
    [LT_TANH] = {"op::tanh", 1, REAL},        [LT_ADD] = {"op::add", 2, COUNTS},
    [LT_SUB] = {"op::sub", 2, COUNTS},        [LT_MUL] = {"op::mul", 2, KEEPS},
    [LT_DIV] = {"op::div", 2, REAL},          [LT_POW] = {"op::pow", 2, COUNTS},
    [LT_MINIMUM] = {"op::minimum", 2, KEEPS}, [LT_MAXIMUM] = {"op::maximum", 2, KEEPS},
    [LT_EQ] = {"op::eq", 2, COMPARES},        [LT_NE] = {"op::ne", 2, COMPARES},
    [LT_LT] = {"op::less", 2, COMPARES},      [LT_LE] = {"op::le", 2, COMPARES},
    [LT_GT] = {"op::gt", 2, COMPARES},        [LT_GE] = {"op::ge", 2, COMPARES},
    [LT_WHERE] = {"op::where", 3, KEEPS},
};

static lt_dtype result_dtype(operator_class class, lt_dtype common) {
    if (class == COMPARES) return LT_BOOL;
    if (class == REAL && !lt_dtype_is_float(common)) return LT_FLOAT32;
    return class == COUNTS && common == LT_BOOL ? LT_INT64 : common;
}

/* A comparison rounds a number to the tensor's dtype, so that 0.1 equals a stored 0.1. With one
 * that does not fit there, such as 0.5 beside integers, it is made in float64. */
static lt_dtype compute_dtype(operator_class class, lt_dtype common, const lt_value *operands,
                              int count) {
    if (class == COMPARES) return operands_fit(operands, count, common) ? common : LT_FLOAT64;
    if (class == REAL && (common == LT_INT32 || common == LT_INT64)) return LT_FLOAT64;
    return dtype_computed(result_dtype(class, common));
}

lt_status lt_apply(lt_operator op, const lt_value *operands, lt_tensor *out) {
    if ((unsigned)op >= LT_OPERATOR_COUNT) return BAD_ARGUMENT("%d is not an operator", (int)op);
    int arity = operators[op].arity, conditions = op == LT_WHERE;
    lt_context *context = nullptr;
    lt_shape shape = {};
    LT_TRY(operands_shape(operands, arity, &context, &shape));
    if (conditions &&
        (operands->kind != LT_VALUE_TENSOR || lt_dtype_is_float(operands->tensor->type)))
        return BAD_ARGUMENT("the condition must be a bool or an integer tensor");

    operator_class class = operators[op].class;
    lt_dtype common = operands_dtype(operands + conditions, arity - conditions);
    lt_dtype compute = compute_dtype(class, common, operands, arity);
    map_operand inputs[3];
    for (int k = 0; k < arity; k++)
        LT_TRY(map_operand_of(&operands[k], k < conditions ? LT_BOOL : compute, &inputs[k]));
    map_job job = {operators[op].function, nullptr, arity, inputs};
    SCOPED_TENSOR result = {};
    LT_TRY(lt_empty(context, &shape, result_dtype(class, common), &result));
    LT_TRY(map_launch(&job, &result));
    *out = tensor_move(&result);
    return LT_OK;
}
