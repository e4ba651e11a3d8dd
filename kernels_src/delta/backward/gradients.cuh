// Where the gradients of the keys, the gate and beta go. Each is contiguous, with an entry for
// every value head and slice of the state's columns. Where an input has fewer, total.cu adds them.
#pragma once

#include "delta/common.cuh"

struct key_gradients {
    D_KEY *q, *k, *a, *b;
    D_GATE *gate;
    D_BETA *beta;
};

#define GRADIENT_PARAMETERS                                                                        \
    D_KEY *d_q, D_KEY *d_k, D_KEY *d_a, D_KEY *d_b, D_GATE *d_gate, D_BETA *d_beta
