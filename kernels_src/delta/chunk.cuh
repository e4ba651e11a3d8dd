// A chunk of 16 tokens in shared memory, ready for the state to pass through it.
//
// With G the running sum of the gates g, and S the state before the chunk:
//     A = a exp(G - g)    Q = q exp(G)    B = b exp(-G)    K = k exp(-G)    d = exp(G's last)
//     W = (I - lower(A B'))^-1            U = W (A S + lower(A K') V)
//     O = Q S + lower(Q K') V + lower(Q B') U         the next S = d (S + K' V + B' U)
// where products with A leave out the diagonal. The gated rule and KDA have no K, and take
// A = -k exp(G), B = beta k exp(-G) and U = W (A S + V).
//
// Operands are bfloat16 whatever the inputs are, as exp(-G) needs its range.
#pragma once

#include "delta/common.cuh"
#include <lunatile/tile_copy.cuh>
#include <lunatile/wgmma.cuh>

using bf16 = __nv_bfloat16;
using square = lt::accumulator<16>;
using operand = lt::fragment<bf16, 16>;

constexpr int CHUNK = DELTA_CHUNK, STEPS = (KEYS + 15) / 16, WIDTH = 16 * STEPS,
              SLICE = 64 * STATE_GROUPS, VALUE_SLICES = (VALUES + SLICE - 1) / SLICE,
              STATE_WARPS = 4 * STATE_GROUPS;

struct chunk {
    lt::tile<bf16, 2 * CHUNK, WIDTH> a_and_q;
#if PER_CHANNEL
    lt::tile<bf16, CHUNK, WIDTH> b;
#endif
#if DPLR
    lt::tile<bf16, CHUNK, WIDTH> k;
#endif
    lt::tile<IN, CHUNK, SLICE> v; // and then the output
#if PER_CHANNEL
    lt::tile<GATE, CHUNK, WIDTH> gates;
#endif
    lt::tile<float, CHUNK, CHUNK> ab;
    union {
        lt::tile<float, CHUNK, CHUNK> ak;
        // W - I, so that the identity is added exactly, and W lower(A K'). The terms of the second
        // cancel when keys repeat, so it is made in float32.
        lt::tile<bf16, CHUNK, CHUNK> solved[2];
    };
    lt::tile<bf16, CHUNK, CHUNK> qb, qk;
    __align__(8) float decay[PER_CHANNEL ? WIDTH : 2];
    // Factors for each token that are kept out of the operands, which would round them. `write`
    // scales U, and starts as beta. With one gate for each token, the others scale A S and Q S.
    __align__(8) float write[CHUNK], recall[CHUNK], read[CHUNK];
    float gate[CHUNK];
    // exp(-G) would overflow, so B and K are scaled by d, and the next S = d S + K' V + B' U.
    bool steep;
};

// The step-th 16 channels of a tile's i-th 16 rows.
template <class Tile>
__device__ __forceinline__ auto square_of(const Tile &tile, int step, int i = 0) {
    return tile.template sub<CHUNK, 16>(i, step);
}

template <class Make>
__device__ __forceinline__ square square_from(Make make) {
    square result;
#pragma unroll
    for (int i = 0; i < result.count; i++) result[i] = make(i);
    return result;
}

__device__ __forceinline__ square by_column(const square &values, const float (&factors)[CHUNK]) {
    return square_from([&](int i) {
        float2 pair = (const float2 &)factors[square::column(i & 4)];
        return values[i] * (i % 2 ? pair.y : pair.x);
    });
}

__device__ __forceinline__ square plus(const square &a, const square &b) {
    return square_from([&](int i) { return a[i] + b[i]; });
}

// To 16 bits, in two parts.
struct split {
    operand high, low;

    __device__ __forceinline__ split(const square &values) : high(lt::to_fragment<bf16>(values)) {
        square rounded = lt::to_accumulator(high);
        low = lt::to_fragment<bf16>(square_from([&](int i) { return values[i] - rounded[i]; }));
    }
};

template <class Rule>
__device__ __forceinline__ operand ones_where(Rule rule) {
    return lt::to_fragment<bf16>(
        square_from([&](int i) { return float(rule(square::row_in_warp(i), square::column(i))); }));
}

// Two tokens first part at one level of a binary tree over the chunk, and that level measures both
// their decays from the point where they part, so that no exponent is positive. Level 0 has the
// diagonal, and level CHUNK measures from the chunk's ends.
struct level {
    int half;

    __device__ int middle(int token) const { return half ? (token & -2 * half) + half : token + 1; }
    __device__ int start(int token) const { return half == CHUNK ? 0 : middle(token); }

    // Whether a gate scales a token's Q, its A, or its right operands B and K.
    __device__ bool in_q(int token, int gate) const {
        return gate >= start(token) && gate <= token;
    }
    __device__ bool in_a(int token, int gate) const { return gate >= start(token) && gate < token; }
    __device__ bool in_right(int token, int gate) const {
        return gate > token && gate < middle(token);
    }

    __device__ bool parts(int token, int other) const {
        return (token ^ other) >= half && (token ^ other) < max(2 * half, 1);
    }
    __device__ level next() const { return {max(2 * half, 1)}; }
};
