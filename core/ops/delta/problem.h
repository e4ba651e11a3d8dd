/* A checked call of the delta rule. */
#pragma once

#include "delta/job.h"
#include "runtime/tensor.h"

typedef struct delta_problem {
    lt_delta_args args;
    const lt_tensor *inputs[DELTA_INPUTS]; /* NULL for those that the rule lacks */
    int64_t batch, tokens, key_heads, heads, keys, values, sequences;
    bool packed, per_channel;
    double scale;
    lt_shape state_shape;
} delta_problem;

const char *delta_input_name(const delta_problem *problem, int input);
lt_status delta_problem_check(const lt_delta_args *args, delta_problem *problem);
lt_status delta_offsets_check(const delta_problem *problem, const int64_t *offsets);
