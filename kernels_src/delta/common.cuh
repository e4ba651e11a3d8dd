// The delta-rule kernels' arguments.
#pragma once

#include "delta/job.h"
#include "tensor/device_error.h"
#include <lunatile/vector.cuh>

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
        const BETA *beta, const float *initial, const delta_piece *pieces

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

// The place of a piece's first token and a head in a contiguous [B, T, HV, ...] tensor.
__device__ __forceinline__ int64_t first_row(const delta_job &job, const delta_piece &piece,
                                             int head) {
    int64_t token = (job.packed ? 0 : int64_t(piece.sequence) * job.tokens) + piece.begin;
    return token * job.heads + head;
}

// The same among the states that are kept for the backward pass. Each sequence starts a new one.
__device__ __forceinline__ int64_t first_saved(const delta_job &job, const delta_piece &piece,
                                               int head) {
    int each = job.packed ? 1 : (job.tokens + DELTA_SAVED_EVERY - 1) / DELTA_SAVED_EVERY;
    return (int64_t(piece.sequence) * each + piece.begin / DELTA_SAVED_EVERY) * job.heads + head;
}

__device__ __forceinline__ const IN *d_output_of(const IN *d_o, const delta_job &job,
                                                 const delta_piece &piece, int head) {
    return d_o + (job.packed ? 0 : piece.sequence) * job.d_o.batch + piece.begin * job.d_o.token +
           head * job.d_o.head;
}

// Of the rows of a tensor that the library allocated.
template <class T>
__device__ constexpr int own_alignment(int length) {
    return lt::least<int>(length * sizeof(T) & -(length * sizeof(T)), 16);
}

using four = lt::vec<float, 4>;

template <int Align, class T>
__device__ __forceinline__ four load_four(const T *pointer, int remaining) {
    auto loaded = lt::load<4, Align>(pointer, remaining);
    return {float(loaded[0]), float(loaded[1]), float(loaded[2]), float(loaded[3])};
}
