// The delta-rule kernels' arguments.
#pragma once

#include "delta/job.h"
#include "tensor/device_error.h"

// The inputs at one token of one head. Those that the rule lacks are null.
struct token_inputs {
    const IN *q, *k, *v, *a, *b;
    const GATE *gate;
    const BETA *beta;

    __device__ __forceinline__ token_inputs at(const delta_job &job, int batch, int token,
                                               int head) const {
        auto moved = [&](auto *pointer, int input, int of_head) {
            const delta_strides &stride = job.of[input];
            return pointer + batch * stride.batch + token * stride.token + of_head * stride.head;
        };
        int key_head = head / job.group;
        return {moved(q, DELTA_Q, key_head),  moved(k, DELTA_K, key_head),
                moved(v, DELTA_V, head),      moved(a, DELTA_A, head),
                moved(b, DELTA_B, head),      moved(gate, DELTA_GATE, head),
                moved(beta, DELTA_BETA, head)};
    }
};

#define DELTA_PARAMETERS                                                                           \
    const IN *q, const IN *k, const IN *v, const IN *a, const IN *b, const GATE *gate,             \
        const BETA *beta, const float *initial, IN *o, float *final, const delta_piece *pieces

constexpr float NORM_EPSILON = 1e-6f;

// Without a table, each row of the batch is a sequence.
__device__ __forceinline__ delta_piece find_piece(const delta_piece *pieces, const delta_job &job,
                                                  int index) {
    return pieces ? pieces[index] : delta_piece{index, 0, job.tokens, -1, true, true};
}

template <class T>
__device__ __forceinline__ T *state_of(T *states, const delta_strides &stride, int sequence,
                                       int head) {
    return states ? states + sequence * stride.batch + head * stride.head : nullptr;
}

__device__ __forceinline__ IN *output_of(IN *o, const delta_job &job, const delta_piece &piece,
                                         int head) {
    int64_t token = (job.packed ? 0 : int64_t(piece.sequence) * job.tokens) + piece.begin;
    return o + (token * job.heads + head) * VALUES;
}
