/* A user's C expression, as the function of the elementwise kernel. */
#include <ctype.h>
#include <string.h>

#include "ops/operands.h"

static lt_status check_name(const char *name) {
    bool valid = name && *name && !isdigit((unsigned char)*name);
    for (const char *c = name; valid && *c; c++) valid = isalnum((unsigned char)*c) || *c == '_';
    return valid ? LT_OK : BAD_ARGUMENT("'%s' is not a C name", name ? name : "");
}

/* Beside floats a number is one of them, so that no double slips into float arithmetic. */
static lt_dtype used_dtype(const lt_value *operand, lt_dtype common) {
    if (operand->kind == LT_VALUE_TENSOR) return dtype_computed(operand->tensor->type);
    if (operand->kind == LT_VALUE_BOOLEAN) return LT_BOOL;
    if (lt_dtype_is_float(common)) return dtype_computed(common);
    return operands_fit(operand, 1, LT_INT64) ? LT_INT64 : LT_FLOAT64;
}

/* This is on every call's path, and printf would be a third of its time. */
static void write_words(text *source, const char *const *words) {
    for (; *words; words++) text_append(source, *words, strlen(*words));
}
#define WRITE(source, ...) write_words(source, (const char *[]){__VA_ARGS__, nullptr})

static lt_status write_function(const lt_map_args *args, const map_operand *operands,
                                bool must_be_whole, text *source) {
    WRITE(source, "#line 1 \"operands\"\n__device__ __forceinline__ auto lt_expression(");
    for (int k = 0; k < args->count; k++)
        WRITE(source, k ? ", " : "", dtype_device_name(operands[k].used), " ", args->names[k]);
    WRITE(source, ") { auto lt_result = (\n#line 1 \"expression\"\n", args->expression, "\n);\n");
    if (must_be_whole)
        WRITE(source, "static_assert(!lt::is_float<decltype(lt_result)>, \"the expression has "
                      "fractions and the tensors do not: give the result's dtype\");\n");
    WRITE(source, "return lt_result; }\n");
    return text_status(source);
}

/* A thread reads an element before it writes it, so only other overlaps need a copy. */
static bool is_disturbed(const lt_tensor *operand, const lt_tensor *target) {
    size_t strides = target->dims.rank * sizeof *target->stride;
    return operand && tensors_overlap(operand, target) &&
           !(operand->data == target->data && operand->type == target->type &&
             shapes_equal(&operand->dims, &target->dims) &&
             memcmp(operand->stride, target->stride, strides) == 0);
}

static lt_status launch_into(const map_job *job, const lt_tensor *target) {
    bool apart = true;
    for (int k = 0; k < job->arity; k++) apart &= !is_disturbed(job->operands[k].tensor, target);
    if (apart) return map_launch(job, target);
    SCOPED_TENSOR staged = {};
    LT_TRY(lt_empty(tensor_context(target), &target->dims, target->type, &staged));
    LT_TRY(map_launch(job, &staged));
    return copy_apart(*target, staged);
}

lt_status lt_map(const lt_map_args *args, lt_tensor *result) {
    if (!args->expression) return BAD_ARGUMENT("expected an expression");
    if (args->count < 1 || args->count > LT_MAX_OPERANDS)
        return BAD_ARGUMENT("expected 1 to %d operands, got %d", LT_MAX_OPERANDS, args->count);
    lt_context *context = nullptr;
    lt_shape shape = {};
    LT_TRY(operands_shape(args->operands, args->count, &context, &shape));
    lt_dtype common = operands_dtype(args->operands, args->count);
    map_operand operands[LT_MAX_OPERANDS];
    for (int k = 0; k < args->count; k++) {
        const lt_value *operand = &args->operands[k];
        LT_TRY(check_name(args->names[k]));
        LT_TRY_IN(map_operand_of(operand, used_dtype(operand, common), &operands[k]),
                  "%s: ", args->names[k]);
    }
    SCOPED_TEXT source = {};
    bool chosen = args->out || args->dtype;
    LT_TRY(write_function(args, operands, !chosen && !lt_dtype_is_float(common), &source));

    SCOPED_TENSOR target = {};
    if (args->out) {
        LT_TRY_IN(tensor_check(args->out, context) ?: tensor_check_writable(args->out), "out: ");
        if (args->dtype && *args->dtype != args->out->type)
            return BAD_ARGUMENT("dtype: out is %s", lt_dtype_name(args->out->type));
        lt_shape both = args->out->dims;
        if (shape_broadcast(&both, &shape) != LT_OK || !shapes_equal(&both, &args->out->dims))
            return BAD_ARGUMENT("out: is %s, and the operands make %s",
                                shape_show(&args->out->dims).text, shape_show(&shape).text);
        target = tensor_share(args->out);
    } else {
        LT_TRY(lt_empty(context, &shape, args->dtype ? *args->dtype : common, &target));
    }
    LT_TRY(launch_into(&(map_job){"lt_expression", source.data, args->count, operands}, &target));
    *result = tensor_move(&target);
    return LT_OK;
}
