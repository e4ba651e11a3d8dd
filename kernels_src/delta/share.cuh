// A warp's share of a state, for the kernels that go a token at a time: a few of its columns, in
// registers for the whole sequence. A lane has four columns of ROWS rows.
#pragma once

#include "delta/common.cuh"

constexpr int GROUPS = 32 / LANES_ACROSS, ROWS = (KEYS + 4 * GROUPS - 1) / (4 * GROUPS) * 4;
constexpr int WARPS_EACH = (VALUES + 4 * LANES_ACROSS - 1) / (4 * LANES_ACROSS);
using rows = lt::vec<float, ROWS>;

// The lanes' rows interleave in fours.
__device__ __forceinline__ int row_of(int i) {
    return (i / 4 * GROUPS + threadIdx.x % 32 / LANES_ACROSS) * 4 + i % 4;
}

template <int Align, class T>
__device__ __forceinline__ rows load_rows(const T *channels) {
    lt::vec<four, ROWS / 4> values;
#pragma unroll
    for (int i = 0; i < ROWS; i += 4)
        values[i / 4] =
            load_four<Align>(channels + row_of(i), KEYS == ROWS * GROUPS ? 4 : KEYS - row_of(i));
    return lt::bit_cast<rows>(values);
}

__device__ __forceinline__ float sum_over_rows(float value) {
#pragma unroll
    for (int distance = LANES_ACROSS; distance < 32; distance *= 2)
        value += __shfl_xor_sync(lt::all_lanes, value, distance);
    return value;
}

__device__ __forceinline__ rows load_key(const IN *channels, float *inverse_norm = nullptr) {
    rows key = load_rows<KEY_ALIGN>(channels);
    if (!L2NORM) return key;
    float squares = 0;
#pragma unroll
    for (int i = 0; i < ROWS; i++) squares += key[i] * key[i];
    float factor = rsqrtf(sum_over_rows(squares) + DELTA_NORM_EPSILON);
    if (inverse_norm) *inverse_norm = factor;
#pragma unroll
    for (int i = 0; i < ROWS; i++) key[i] *= factor;
    return key;
}

struct state_share {
    four row[ROWS];

    __device__ __forceinline__ four read(const rows &key) const {
        four sums = {};
#pragma unroll
        for (int i = 0; i < 4 * ROWS; i++) sums[i % 4] += key[i / 4] * row[i / 4][i % 4];
#pragma unroll
        for (int j = 0; j < 4; j++) sums[j] = sum_over_rows(sums[j]);
        return sums;
    }

    __device__ __forceinline__ void write(const rows &key, const four &value) {
#pragma unroll
        for (int i = 0; i < 4 * ROWS; i++) row[i / 4][i % 4] += key[i / 4] * value[i % 4];
    }

    // Says whether a gate was above 0.
    __device__ __forceinline__ bool decay(const GATE *gate) {
        rows gates;
        if (PER_CHANNEL) gates = load_rows<GATE_ALIGN>(gate);
        else gates[0] = gate ? float(*gate) : 0;
        bool positive = false;
#pragma unroll
        for (int i = 0; i < (PER_CHANNEL ? ROWS : 1); i++)
            positive |= gates[i] > 0, gates[i] = expf(gates[i]);
#pragma unroll
        for (int i = 0; i < 4 * ROWS; i++) row[i / 4][i % 4] *= gates[PER_CHANNEL ? i / 4 : 0];
        return positive;
    }
};

// What a warp works on. Its piece has no sequence if there is nothing.
struct share_task {
    delta_piece piece;
    int head, column, columns;

    __device__ __forceinline__ share_task(const delta_piece *pieces, const delta_job &job) {
        constexpr int WARPS = DELTA_TOKEN_THREADS / 32,
                      BLOCKS_EACH = (WARPS_EACH + WARPS - 1) / WARPS;
        int warp = blockIdx.x % BLOCKS_EACH * WARPS + threadIdx.x / 32;
        head = blockIdx.x / BLOCKS_EACH % job.heads;
        piece = find_piece(pieces, job, blockIdx.x / BLOCKS_EACH / job.heads);
        if (warp >= WARPS_EACH) piece.sequence = -1;
        column = 4 * (warp * LANES_ACROSS + threadIdx.x % LANES_ACROSS);
        columns = VALUES % (4 * LANES_ACROSS) ? VALUES - column : 4;
    }

    __device__ __forceinline__ int present(int i) const {
        return KEYS == ROWS * GROUPS || row_of(i) < KEYS ? columns : 0;
    }

    __device__ __forceinline__ state_share load(const float *states,
                                                const delta_strides &stride) const {
        state_share state = {};
        states = state_of(states, stride, piece.sequence, head);
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            if (states)
                state.row[i] =
                    lt::load<4, STATE_ALIGN>(states + row_of(i) * VALUES + column, present(i));
        return state;
    }

    __device__ __forceinline__ void store(float *matrix, const state_share &state) const {
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            lt::store<STATE_ALIGN>(matrix + row_of(i) * VALUES + column, state.row[i], present(i));
    }

    // Into a row of a contiguous [B, T, HV, V] tensor.
    template <class T>
    __device__ __forceinline__ void write(T *values, int64_t row, const four &x,
                                          float factor = 1) const {
        lt::vec<T, 4> rounded = {T(factor * x[0]), T(factor * x[1]), T(factor * x[2]),
                                 T(factor * x[3])};
        if (threadIdx.x % 32 < LANES_ACROSS)
            lt::store<own_alignment<T>(VALUES)>(values + row * VALUES + column, rounded, columns);
    }
};
