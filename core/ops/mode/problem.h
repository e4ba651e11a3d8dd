/* The checked arguments of a mode, for the operation and its reference alike. */
#pragma once

#include "runtime/tensor.h"

/* Borrows the tensors. */
typedef struct mode_problem {
    lt_tensor x;
    lt_tensor mask; /* in x's shape */
    bool masked;
    int axis;
    lt_shape result;
} mode_problem;

lt_status mode_problem_check(const lt_tensor *x, const lt_tensor *mask, int64_t dim,
                             mode_problem *problem);
