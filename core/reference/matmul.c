/* Matmul as three loops in float64. */
#include <math.h>

#include "ops/matmul/problem.h"
#include "reference/doubles.h"

static double activate(lt_activation activation, double x) {
    if (activation != LT_NO_ACTIVATION && x == -INFINITY) return 0;
    switch (activation) {
    case LT_RELU: return x < 0 ? 0 : x;
    case LT_GELU: return x * erfc(-x / sqrt(2)) / 2;
    case LT_SILU: return x / (1 + exp(-x));
    default: return x;
    }
}

lt_status lt_matmul_reference(const lt_tensor *a, const lt_tensor *b,
                              const lt_matmul_options *options, lt_tensor *result) {
    matmul_problem problem;
    LT_TRY(matmul_problem_check(a, b, options, &problem));
    options = &problem.options;
    const lt_tensor *out = &problem.tensors[OPERAND_OUT];
    SCOPED double *left = nullptr, *right = nullptr, *old = nullptr, *bias = nullptr,
                  *sums = nullptr;
    LT_TRY(doubles_read(&problem.tensors[OPERAND_A], &left));
    LT_TRY(doubles_read(&problem.tensors[OPERAND_B], &right));
    if (options->beta != 0) LT_TRY(doubles_read(out, &old));
    if (options->bias) LT_TRY(doubles_read(options->bias, &bias));
    LT_TRY(doubles_zeroed(&out->dims, &sums));

    int64_t m = rows_of(out), n = columns_of(out), depth = columns_of(a);
    for (int64_t row = 0; row * n < lt_numel(out); row++) {
        double *sum = sums + row * n;
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < n; j++)
                sum[j] += left[row * depth + k] * right[(row / m * depth + k) * n + j];
        for (int64_t j = 0; j < n; j++)
            sum[j] =
                activate(options->activation, options->alpha * sum[j] +
                                                  (old ? options->beta * old[row * n + j] : 0) +
                                                  (bias ? bias[j] : 0));
    }
    return doubles_write(tensor_context(a), &out->dims, sums, result);
}
