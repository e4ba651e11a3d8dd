#include "ops/matmul/problem.h"

#include <float.h>
#include <math.h>

#include "ops/layout.h"
#include "runtime/util.h"

/* TMA's coordinates are 32-bit, and tiles reach past the edge. */
enum { LONGEST_SIDE = 2000000000 };

static lt_status check_dtype(lt_dtype dtype) {
    LT_TRY(dtype_check(dtype));
    if (lt_dtype_is_float(dtype) && dtype != LT_FLOAT64) return LT_OK;
    return BAD_ARGUMENT("expected float16, bfloat16 or float32, got %s", lt_dtype_name(dtype));
}

static lt_status check_operand(const lt_tensor *x, const lt_context *context) {
    LT_TRY(tensor_check(x, context));
    LT_TRY(check_dtype(x->type));
    if (x->dims.rank < 2)
        return BAD_ARGUMENT("expected a matrix or a batch of them, got the shape %s",
                            shape_show(&x->dims).text);
    if (max64(rows_of(x), columns_of(x)) > LONGEST_SIDE)
        return BAD_ARGUMENT("expected at most %d rows and columns, got the shape %s", LONGEST_SIDE,
                            shape_show(&x->dims).text);
    return LT_OK;
}

static lt_shape with_matrix(lt_shape batch, int64_t rows, int64_t columns) {
    batch.size[batch.rank++] = rows;
    batch.size[batch.rank++] = columns;
    return batch;
}

static lt_status check_tuning(const lt_matmul_options *options) {
    int rows = options->tile[0], columns = options->tile[1];
    if ((unsigned)options->activation > LT_SILU || (unsigned)options->method > LT_MATMUL_DIRECT)
        return BAD_ARGUMENT("unknown activation %d or method %d", options->activation,
                            options->method);
    if ((rows || columns) &&
        ((rows != 64 && rows != 128) || columns < 32 || columns > 256 || columns % 32))
        return BAD_ARGUMENT("tile: expected 64 or 128 rows, and a multiple of 32 columns up to "
                            "256, got %d x %d",
                            rows, columns);
    if (options->splits < 0 || options->splits > 1024)
        return BAD_ARGUMENT("splits: expected 1 to 1024, got %d", options->splits);
    for (int i = 0; i < 2; i++)
        if (options->cluster[i] < !!options->cluster[1 - i] || options->cluster[i] > 2)
            return BAD_ARGUMENT("cluster: expected sides of 1 or 2, got %d", options->cluster[i]);
    return LT_OK;
}

static lt_status check_bias(const lt_tensor *bias, const lt_context *context, int64_t columns) {
    LT_TRY(tensor_check(bias, context));
    LT_TRY(check_dtype(bias->type));
    if (bias->dims.rank == 1 && bias->dims.size[0] == columns) return LT_OK;
    return BAD_ARGUMENT("expected the shape [%lld], got %s", (long long)columns,
                        shape_show(&bias->dims).text);
}

static lt_status check_out(const lt_tensor *out, const lt_context *context, const lt_shape *shape,
                           lt_dtype dtype) {
    LT_TRY(tensor_check(out, context));
    LT_TRY(tensor_check_writable(out));
    LT_TRY(check_dtype(out->type));
    if (dtype && dtype != out->type)
        return BAD_ARGUMENT("it is %s, and dtype asks for %s", lt_dtype_name(out->type),
                            lt_dtype_name(dtype));
    if (shapes_equal(&out->dims, shape)) return LT_OK;
    return BAD_ARGUMENT("expected the shape %s, got %s", shape_show(shape).text,
                        shape_show(&out->dims).text);
}

lt_status matmul_problem_check(const lt_tensor *a, const lt_tensor *b,
                               const lt_matmul_options *options, matmul_problem *problem) {
    *problem = (matmul_problem){.options = options ? *options : (lt_matmul_options){.alpha = 1}};
    options = &problem->options;
    LT_TRY_IN(check_operand(a, nullptr), "a: ");
    LT_TRY_IN(check_operand(b, tensor_context(a)), "b: ");
    if (a->type != b->type)
        return BAD_ARGUMENT("a is %s and b is %s; expected one dtype", lt_dtype_name(a->type),
                            lt_dtype_name(b->type));
    if (columns_of(a) != rows_of(b))
        return BAD_ARGUMENT("a is %s and b is %s; expected as many columns in a as rows in b",
                            shape_show(&a->dims).text, shape_show(&b->dims).text);
    lt_shape batch = batch_of(*a).dims, other = batch_of(*b).dims;
    LT_TRY_IN(shape_broadcast(&batch, &other), "the batches' ");
    lt_shape shapes[] = {with_matrix(batch, rows_of(a), columns_of(a)),
                         with_matrix(batch, rows_of(b), columns_of(b)),
                         with_matrix(batch, rows_of(a), columns_of(b))};
    LT_TRY(shape_check(&shapes[OPERAND_OUT]));
    LT_TRY(tensor_expanded(a, &shapes[OPERAND_A], &problem->tensors[OPERAND_A]));
    LT_TRY(tensor_expanded(b, &shapes[OPERAND_B], &problem->tensors[OPERAND_B]));

    LT_TRY(check_tuning(options));
    if (options->dtype) LT_TRY_IN(check_dtype(options->dtype), "dtype: ");
    if (!(fabs(options->alpha) <= FLT_MAX && fabs(options->beta) <= FLT_MAX))
        return BAD_ARGUMENT("alpha and beta must be finite in float32, got %g and %g",
                            options->alpha, options->beta);
    if (options->beta != 0 && !options->out) return BAD_ARGUMENT("a beta other than 0 needs out");
    if ((problem->bias = options->bias))
        LT_TRY_IN(check_bias(options->bias, tensor_context(a), columns_of(b)), "bias: ");
    if (options->out)
        LT_TRY_IN(check_out(options->out, tensor_context(a), &shapes[OPERAND_OUT], options->dtype),
                  "out: ");
    problem->tensors[OPERAND_OUT] =
        options->out ? *options->out
                     : tensor_outline(&shapes[OPERAND_OUT], options->dtype ?: a->type);
    return LT_OK;
}

/* Whether the last of the batch's dimensions carries on where the rows end. */
static bool continues_rows(const lt_tensor *x) {
    return rows_of(x) == 1 || x->stride[row_axis(x) - 1] == x->stride[row_axis(x)] * rows_of(x);
}

void matmul_problem_simplify(matmul_problem *problem) {
    lt_tensor *all = problem->tensors, batches[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) batches[i] = batch_of(all[i]);
    layout_merge(batches, OPERANDS);
    for (int i = 0; i < OPERANDS; i++) {
        lt_tensor merged = batches[i];
        merged.dims = with_matrix(merged.dims, rows_of(&all[i]), columns_of(&all[i]));
        merged.stride[row_axis(&merged)] = all[i].stride[row_axis(&all[i])];
        merged.stride[column_axis(&merged)] = all[i].stride[column_axis(&all[i])];
        all[i] = merged;
    }
    int rows = row_axis(all), last = rows - 1;
    int64_t count = all->dims.size[last];
    if (count == 1 || all[OPERAND_B].stride[last] != 0 || count * rows_of(all) > LONGEST_SIDE ||
        !continues_rows(&all[OPERAND_A]) || !continues_rows(&all[OPERAND_OUT]))
        return;
    for (int i = 0; i < OPERANDS; i++) {
        all[i].dims.size[last] = 1;
        if (i == OPERAND_B) continue;
        if (all[i].dims.size[rows] == 1) all[i].stride[rows] = all[i].stride[last];
        all[i].dims.size[rows] *= count;
    }
}

void matmul_problem_transpose(matmul_problem *problem) {
    lt_tensor *all = problem->tensors, a = all[OPERAND_A];
    all[OPERAND_A] = all[OPERAND_B];
    all[OPERAND_B] = a;
    tensors_swap_axes(all, OPERANDS, row_axis(all), column_axis(all));
    problem->transposed = !problem->transposed;
}
