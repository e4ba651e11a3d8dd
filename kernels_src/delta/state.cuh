// A state, or its gradient, transposed in accumulators: a warp has 16 of its columns.
#pragma once

#include "delta/chunk.cuh"

using state_sums = lt::accumulator<WIDTH>;
using rounded_state = lt::fragment<bf16, WIDTH>;

// Whether the state decays before the chunk writes to it, rather than after.
__device__ __forceinline__ bool decays_first(const chunk &c) { return !PER_CHANNEL || c.steep; }

__device__ __forceinline__ auto write_keys(const chunk &c) {
#if PER_CHANNEL
    return c.b.view();
#else
    return c.a_and_q.sub<CHUNK, WIDTH>(0, 0);
#endif
}

// For a thread's columns of the state.
struct decays {
    static constexpr int count = PER_CHANNEL ? WIDTH / 8 : 1;
    float2 pairs[count];

    __device__ __forceinline__ decays(const chunk &c) {
#pragma unroll
        for (int i = 0; i < count; i++)
            pairs[i] = (const float2 &)c.decay[PER_CHANNEL ? state_sums::column(4 * i) : 0];
    }

    __device__ __forceinline__ void apply(state_sums &state) const {
#pragma unroll
        for (int i = 0; i < state.count; i++)
            state[i] *= i % 2 ? pairs[i / 4 % count].y : pairs[i / 4 % count].x;
    }
};

// Calls visit(i, element) for each of a thread's values that a K x V matrix has. The warp's columns
// start at `first`.
template <class T, class Visit>
__device__ __forceinline__ void each_in_matrix(T *matrix, int first, Visit visit) {
    if (!matrix) return;
    int column = first + lt::lane_index() / 4;
    matrix += state_sums::column(0) * VALUES + column;
#pragma unroll
    for (int i = 0; i < state_sums::count; i++) {
        int key = i / 4 * 8 + i % 2, lower = i / 2 % 2 * 8;
        if ((KEYS == WIDTH || state_sums::column(i) < KEYS) &&
            (VALUES % SLICE == 0 || column + lower < VALUES))
            visit(i, matrix[key * VALUES + lower]);
    }
}

// How many of a part's chunks its first state reaches.
__device__ __forceinline__ int horizon_of(const int *horizons, int64_t part) {
    int horizon = 0;
    for (int i = 0; i < KEY_SLICES; i++) horizon = max(horizon, horizons[part * KEY_SLICES + i]);
    return horizon;
}
