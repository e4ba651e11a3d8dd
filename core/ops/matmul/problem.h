/* A checked matmul, and the ways to look at it. Its tensors borrow their storage. */
#pragma once

#include "runtime/tensor.h"

enum { OPERAND_A, OPERAND_B, OPERAND_OUT, OPERANDS };

typedef struct matmul_problem {
    /* All have the same leading dimensions, through strides of 0 where they are broadcast. Until a
     * new output is allocated, it has no storage and the address 0. */
    lt_tensor tensors[OPERANDS];
    const lt_tensor *bias;
    lt_matmul_options options;
    bool transposed; /* the tensors are those of b' a' = out' */
} matmul_problem;

lt_status matmul_problem_check(const lt_tensor *a, const lt_tensor *b,
                               const lt_matmul_options *options, matmul_problem *problem);
/* Merges the batch's dimensions, into the rows too where b is shared. At least one is left. */
void matmul_problem_simplify(matmul_problem *problem);
void matmul_problem_transpose(matmul_problem *problem);

static inline int row_axis(const lt_tensor *matrices) { return matrices->dims.rank - 2; }
static inline int column_axis(const lt_tensor *matrices) { return matrices->dims.rank - 1; }
static inline int64_t rows_of(const lt_tensor *x) { return x->dims.size[row_axis(x)]; }
static inline int64_t columns_of(const lt_tensor *x) { return x->dims.size[column_axis(x)]; }
/* The first element of each matrix. */
static inline lt_tensor batch_of(lt_tensor matrices) {
    matrices.dims.rank -= 2;
    return matrices;
}
