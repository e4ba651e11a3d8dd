/* Mode as plainly as it can be written: sort each row on the host, and take the longest run. */
#include <math.h>

#include "ops/mode/problem.h"
#include "runtime/util.h"

typedef union number {
    double real;
    int64_t integer;
} number;

static int compare_integers(const void *a, const void *b) {
    int64_t x = ((const number *)a)->integer, y = ((const number *)b)->integer;
    return (x > y) - (x < y);
}

static int compare_reals(const void *a, const void *b) {
    double x = ((const number *)a)->real, y = ((const number *)b)->real;
    return isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : (x > y) - (x < y);
}

/* Reorders the row. `mask` may be NULL. */
static void row_mode(number *row, const number *mask, int64_t length, bool is_float,
                     lt_value *value, lt_value *count) {
    int (*compare)(const void *, const void *) = is_float ? compare_reals : compare_integers;
    int64_t kept = 0;
    for (int64_t i = 0; i < length; i++)
        if (!mask || mask[i].integer != 0) row[kept++] = row[i];
    qsort(row, kept, sizeof *row, compare);
    *value = *count = integer_value(0);
    for (int64_t first = 0, end = 0; first < kept; first = end) {
        while (end < kept && compare(&row[first], &row[end]) == 0) end++;
        if (end - first <= count->integer) continue;
        *count = integer_value(end - first);
        /* Adding 0 turns -0 into 0. */
        *value = is_float ? real_value(row[first].real + 0.0) : integer_value(row[first].integer);
    }
}

/* Reads the tensor with `axis` moved to the end, so that rows are contiguous. */
static lt_status read_rows(lt_tensor tensor, int axis, number **rows) {
    for (; axis < tensor.dims.rank - 1; axis++) tensors_swap_axes(&tensor, 1, axis, axis + 1);
    *rows = malloc((lt_numel(&tensor) + 1) * sizeof(number));
    return *rows ? lt_read_wide(&tensor, *rows) : NO_HOST_MEMORY();
}

lt_status lt_mode_reference(const lt_tensor *x, const lt_tensor *mask, int64_t dim,
                            lt_tensor *values_out, lt_tensor *counts_out) {
    mode_problem problem;
    LT_TRY(mode_problem_check(x, mask, dim, &problem));
    SCOPED number *elements = nullptr, *flags = nullptr;
    LT_TRY(read_rows(problem.x, problem.axis, &elements));
    if (mask) LT_TRY(read_rows(problem.mask, problem.axis, &flags));
    int64_t rows = shape_numel(&problem.result), length = x->dims.size[problem.axis];
    SCOPED lt_value *answers = malloc((2 * rows + 1) * sizeof *answers);
    if (!answers) return NO_HOST_MEMORY();
    for (int64_t row = 0; row < rows; row++)
        row_mode(elements + row * length, mask ? flags + row * length : nullptr, length,
                 lt_dtype_is_float(x->type), &answers[row], &answers[rows + row]);

    SCOPED_TENSOR values = {};
    LT_TRY(lt_from_values(tensor_context(x), &problem.result, answers, x->type, &values));
    LT_TRY(
        lt_from_values(tensor_context(x), &problem.result, answers + rows, LT_INT64, counts_out));
    *values_out = tensor_move(&values);
    return LT_OK;
}
