/* A checked call of the delta rule. */
#pragma once

#include "delta/job.h"
#include "runtime/tensor.h"

enum { DELTA_LARGEST_HEAD = 256 };

typedef struct delta_problem {
    lt_delta_args args;
    const lt_tensor
        *inputs[DELTA_INPUTS + 1]; /* then the initial state; NULL for those not there */
    int64_t batch, tokens, key_heads, heads, keys, values, sequences;
    bool packed, per_channel, trains;
    double scale;
    lt_shape state_shape;
} delta_problem;

const char *delta_input_name(const delta_problem *problem, int input);
lt_status delta_problem_check(const lt_delta_args *args, delta_problem *problem);
lt_status delta_offsets_check(const delta_problem *problem, const int64_t *offsets);
/* Also checks what the backward pass adds, but for the saved work. */
lt_status delta_backward_check(const lt_delta_args *args, delta_problem *problem);

/* The inputs' gradients, in their order, and then the initial state's. */
enum { DELTA_INITIAL = DELTA_INPUTS, DELTA_GRADIENTS };
typedef union delta_gradients {
    lt_tensor all[DELTA_GRADIENTS];
    lt_delta_gradients named;
} delta_gradients;

void delta_gradients_release(delta_gradients *gradients);
lt_delta_gradients delta_gradients_move(delta_gradients *gradients);
#define SCOPED_GRADIENTS [[gnu::cleanup(delta_gradients_release)]] delta_gradients
