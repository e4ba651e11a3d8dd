// What a warp does to a chunk's inputs, whichever kind of gate it has.
#pragma once

#include "delta/chunk.cuh"
#include <lunatile/ptx_math.cuh>

constexpr float LOG2_E = 1.44269504f;

// An input as it was loaded.
template <class View>
__device__ __forceinline__ lt::fragment<IN, 16> raw(View view) {
    return lt::bit_cast<lt::fragment<IN, 16>>(lt::load_fragment(view));
}

// Of the inputs as they were loaded: 0 is k or a, and 1 is q.
__device__ __forceinline__ square gram(const chunk &c, int left, int right) {
    square products = {};
#pragma unroll
    for (int step = 0; step < STEPS; step++)
        lt::warp_mma(products, raw(square_of(c.a_and_q, step, left)),
                     raw(square_of(c.a_and_q, step, right)));
    return products;
}

// Of a lane's two rows, from their products with themselves.
__device__ __forceinline__ void inverse_norms(float (&factors)[2], const square &products) {
    int row = lt::lane_index() / 4;
#pragma unroll
    for (int i = 0; i < 2; i++) {
        float diagonal = row % 2 ? products[6 * i + 1] : products[6 * i];
        factors[i] = rsqrtf(__shfl_sync(lt::all_lanes, diagonal, row / 2, 4) + DELTA_NORM_EPSILON);
    }
}

__device__ __forceinline__ square lower_part(const square &values, bool diagonal) {
    return square_from([&](int i) {
        return square::column(i) < square::row_in_warp(i) + diagonal ? values[i] : 0;
    });
}

// By substitution in float32. A lane takes a column of the identity, or of lower(A K').
// `remainder` gets what the rounding of W left out.
__device__ __forceinline__ void solve(chunk &c, lt::tile<bf16, CHUNK, CHUNK> *remainder = nullptr) {
    int column = lt::lane_index() % CHUNK, which = lt::lane_index() / CHUNK;
    float x[CHUNK];
#pragma unroll
    for (int row = 0; row < CHUNK; row++) x[row] = DPLR && which ? c.ak(row, column) : 0;
    __syncwarp();
#pragma unroll
    for (int row = 0; row < CHUNK; row++) {
#pragma unroll
        for (int first = 0; first < row; first += 4) {
            auto weights = lt::load<4, 16>(&c.ab(row, first));
#pragma unroll
            for (int i = 0; i < 4; i++)
                if (first + i < row) x[row] += weights[i] * x[first + i];
        }
        c.solved[which](row, column) = x[row];
        if (remainder && !which) (*remainder)(row, column) = x[row] - bf16(x[row]);
        if (!which && row == column) x[row] = 1;
    }
}
