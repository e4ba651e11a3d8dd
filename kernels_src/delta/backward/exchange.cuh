// What the backward pass adds to a chunk, and what its warps hand each other.
//
// In the terms of chunk.cuh, with dS' the gradient of the next state, and Z that times d:
//     dU = lower(Q B')' dO + B Z      Y = W' dU      dS = Z + Q' dO + A' Y
//     dQ = dO S' + lower(dO U') B + lower(dO V') K   dA = Y S' + lower(Y U') B + lower(Y V') K
//     dB = U Z' + lower(dO U')' Q + lower(Y U')' A   dK likewise, with V for U
// Where the state decays first, Z is dS' itself, and dS starts from d Z.
#pragma once

#include "delta/backward/gradients.cuh"
#include "delta/state.cuh"

struct backward_chunk : chunk {
    lt::tile<IN, CHUNK, SLICE> d_o;
    // DPLR's b is rounded apart from its a, so where keys repeat W's terms cancel only to 16 bits.
    lt::tile<bf16, CHUNK, CHUNK> rest_of_w;
    // `strength` is beta times k's inverse norm. With one gate for each token, `running` is G in
    // units of log 2, and the two after it are the decays from the chunk's start and to its end.
    __align__(8) float beta[CHUNK], strength[CHUNK], of_k[CHUNK], of_q[CHUNK];
    __align__(8) float running[CHUNK], from_start[CHUNK], to_end[CHUNK];
};

// The vectors of V elements that each token has. The first two meet S, and the others meet Z.
enum { D_OUT, PULLED, CORRECTED, VALUE, VECTORS };
// The products of one of the first two with one of the others.
enum { QB, AB, QK, AK };
constexpr int PAIRS = DPLR ? 4 : 2;

// A warp's own.
union staging {
    lt::tile<float, 16, 16> wide;
    lt::tile<IN, 16, 16> inputs[2];
};

struct exchange {
    lt::tile<bf16, SLICE, WIDTH> state, gradient; // S and Z, transposed
    lt::tile<bf16, SLICE, VECTORS * CHUNK> vectors;
    lt::tile<bf16, CHUNK, CHUNK> pairs[PAIRS];
    staging stages[STATE_WARPS];
    __align__(8) float token_sums[STATE_WARPS][2][CHUNK]; // for the gradients of beta and the gate
};

// Where a chunk's gradients go.
struct destination {
    int64_t row; // of the first token
    int heads, slice, tokens;
    float unit; // of all gradients in the kernel
};

// Writes a square that has a column for each token, as 16 elements of each token's row of Length.
template <int Length, class T>
__device__ __forceinline__ void write_square(const square &values, staging &stage, T *first_row,
                                             int64_t pitch, int first, const destination &to) {
    constexpr int EACH = 16 / sizeof(T), LANES = 16 / EACH;
    auto &tile = (lt::tile<T, 16, 16> &)stage;
    lt::store_tile(tile.transposed(), square_from([&](int i) { return values[i] * to.unit; }));
    __syncwarp();
#pragma unroll
    for (int i = 0; i < LANES / 2; i++) {
        int token = (32 * i + lt::lane_index()) / LANES, column = lt::lane_index() % LANES * EACH;
        auto elements = lt::load<EACH, 16>(&tile(token, column));
        if (token < to.tokens)
            lt::store<own_alignment<T>(Length)>(first_row + token * pitch + first + column,
                                                elements,
                                                Length % SLICE ? Length - first - column : EACH);
    }
    __syncwarp();
}
