/* Elementwise arithmetic: which dtype an operator computes in, and which it returns. */
#include "ops/map.h"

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
    [LT_NEG] = {"neg", 1, COUNTS},        [LT_ABS] = {"abs", 1, KEEPS},
    [LT_EXP] = {"exp", 1, REAL},          [LT_LOG] = {"log", 1, REAL},
    [LT_SQRT] = {"sqrt", 1, REAL},        [LT_SIGMOID] = {"sigmoid", 1, REAL},
    [LT_TANH] = {"tanh", 1, REAL},        [LT_ADD] = {"add", 2, COUNTS},
    [LT_SUB] = {"sub", 2, COUNTS},        [LT_MUL] = {"mul", 2, KEEPS},
    [LT_DIV] = {"div", 2, REAL},          [LT_POW] = {"pow", 2, COUNTS},
    [LT_MINIMUM] = {"minimum", 2, KEEPS}, [LT_MAXIMUM] = {"maximum", 2, KEEPS},
    [LT_EQ] = {"eq", 2, COMPARES},        [LT_NE] = {"ne", 2, COMPARES},
    [LT_LT] = {"less", 2, COMPARES},      [LT_LE] = {"le", 2, COMPARES},
    [LT_GT] = {"gt", 2, COMPARES},        [LT_GE] = {"ge", 2, COMPARES},
    [LT_WHERE] = {"where", 3, KEEPS},
};

static lt_status find_shape(const lt_value *operands, int count, lt_context **context,
                            lt_shape *shape) {
    for (int k = 0; k < count; k++) {
        if (operands[k].kind != LT_VALUE_TENSOR) continue;
        LT_TRY_IN(tensor_check(operands[k].tensor, *context), "operand %d: ", k + 1);
        *context = tensor_context(operands[k].tensor);
        LT_TRY(shape_broadcast(shape, &operands[k].tensor->dims));
    }
    return *context ? LT_OK : BAD_ARGUMENT("expected a tensor among the operands");
}

static bool all_fit(const lt_value *operands, int count, lt_dtype dtype) {
    for (int k = 0; k < count; k++)
        if (operands[k].kind != LT_VALUE_TENSOR &&
            element_encode(&operands[k], dtype, &(uint64_t){0}) != LT_OK)
            return false;
    return true;
}

/* The tensors decide it. Numbers have a say only beside bools, or with no tensor at all. */
static lt_dtype common_dtype(const lt_value *operands, int count) {
    lt_dtype common = LT_BOOL;
    bool has_tensor = false, has_number = false;
    for (int k = 0; k < count; k++) {
        bool is_tensor = operands[k].kind == LT_VALUE_TENSOR;
        if (is_tensor) common = dtype_promote(common, operands[k].tensor->type);
        has_tensor |= is_tensor;
        has_number |= !is_tensor && operands[k].kind != LT_VALUE_BOOLEAN;
    }
    if (common != LT_BOOL || !has_number) return common;
    return has_tensor && all_fit(operands, count, LT_INT64) ? LT_INT64 : LT_FLOAT32;
}

static lt_dtype result_dtype(operator_class class, lt_dtype common) {
    if (class == COMPARES) return LT_BOOL;
    if (class == REAL && !lt_dtype_is_float(common)) return LT_FLOAT32;
    return class == COUNTS && common == LT_BOOL ? LT_INT64 : common;
}

/* A comparison rounds a number to the tensor's dtype, so that 0.1 equals a stored 0.1. With one
 * that does not fit there, such as 0.5 beside integers, it is made in float64. */
static lt_dtype compute_dtype(operator_class class, lt_dtype common, const lt_value *operands,
                              int count) {
    if (class == COMPARES) return all_fit(operands, count, common) ? common : LT_FLOAT64;
    if (class == REAL && (common == LT_INT32 || common == LT_INT64)) return LT_FLOAT64;
    lt_dtype result = result_dtype(class, common);
    return result == LT_FLOAT16 || result == LT_BFLOAT16 ? LT_FLOAT32 : result;
}

lt_status lt_apply(lt_operator op, const lt_value *operands, lt_tensor *out) {
    if ((unsigned)op >= LT_OPERATOR_COUNT) return BAD_ARGUMENT("%d is not an operator", (int)op);
    int arity = operators[op].arity, conditions = op == LT_WHERE;
    lt_context *context = NULL;
    lt_shape shape = {0};
    LT_TRY(find_shape(operands, arity, &context, &shape));
    if (conditions &&
        (operands->kind != LT_VALUE_TENSOR || lt_dtype_is_float(operands->tensor->type)))
        return BAD_ARGUMENT("the condition must be a bool or an integer tensor");

    operator_class class = operators[op].class;
    lt_dtype common = common_dtype(operands + conditions, arity - conditions);
    map_job job = {
        operators[op].function, compute_dtype(class, common, operands, arity), arity, {{0}}};
    for (int k = 0; k < arity; k++) {
        if (operands[k].kind == LT_VALUE_TENSOR) job.operands[k].tensor = operands[k].tensor;
        else LT_TRY(element_encode(&operands[k], job.compute, &job.operands[k].constant));
    }
    SCOPED_TENSOR result = {0};
    LT_TRY(lt_empty(context, &shape, result_dtype(class, common), &result));
    LT_TRY(map_launch(&job, &result));
    *out = tensor_move(&result);
    return LT_OK;
}
