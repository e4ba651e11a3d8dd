// The delta rule a token at a time, in float32, on any GPU. A warp keeps a few columns of one state
// in registers for the whole sequence: a lane has four columns of ROWS rows.
#include "delta/common.cuh"
#include <lunatile/vector.cuh>

constexpr int GROUPS = 32 / LANES_ACROSS, ROWS = (KEYS + 4 * GROUPS - 1) / (4 * GROUPS) * 4;
constexpr int WARPS_EACH = (VALUES + 4 * LANES_ACROSS - 1) / (4 * LANES_ACROSS);
using rows = lt::vec<float, ROWS>;
using four = lt::vec<float, 4>;

// The lanes' rows interleave in fours.
__device__ __forceinline__ int row_of(int i) {
    return (i / 4 * GROUPS + threadIdx.x % 32 / LANES_ACROSS) * 4 + i % 4;
}

template <int Align, class T>
__device__ __forceinline__ four load_four(const T *pointer, int remaining) {
    auto loaded = lt::load<4, Align>(pointer, remaining);
    return {float(loaded[0]), float(loaded[1]), float(loaded[2]), float(loaded[3])};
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

__device__ __forceinline__ rows load_key(const IN *channels) {
    rows key = load_rows<KEY_ALIGN>(channels);
    if (!L2NORM) return key;
    float squares = 0;
#pragma unroll
    for (int i = 0; i < ROWS; i++) squares += key[i] * key[i];
    float factor = rsqrtf(sum_over_rows(squares) + NORM_EPSILON);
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

extern "C" __global__ void __launch_bounds__(DELTA_TOKEN_THREADS)
    delta_tokens(DELTA_PARAMETERS, const __grid_constant__ delta_job job) {
    constexpr int WARPS = DELTA_TOKEN_THREADS / 32, BLOCKS_EACH = (WARPS_EACH + WARPS - 1) / WARPS;
    int warp = blockIdx.x % BLOCKS_EACH * WARPS + threadIdx.x / 32,
        head = blockIdx.x / BLOCKS_EACH % job.heads;
    delta_piece piece = find_piece(pieces, job, blockIdx.x / BLOCKS_EACH / job.heads);
    if (piece.sequence < 0 || warp >= WARPS_EACH) return;
    int column = 4 * (warp * LANES_ACROSS + threadIdx.x % LANES_ACROSS);
    int columns = VALUES % (4 * LANES_ACROSS) ? VALUES - column : 4;
    auto present = [&](int i) { return KEYS == ROWS * GROUPS || row_of(i) < KEYS ? columns : 0; };

    state_share state = {};
    initial = state_of(initial, job.initial, piece.sequence, head);
#pragma unroll
    for (int i = 0; i < ROWS; i++)
        if (initial)
            state.row[i] =
                lt::load<4, STATE_ALIGN>(initial + row_of(i) * VALUES + column, present(i));

    o = output_of(o, job, piece, head) + column;
    bool refused = false;
#pragma unroll 1
    for (int t = 0; t < piece.length; t++, o += job.heads * int64_t(VALUES)) {
        token_inputs in = token_inputs{q, k, v, a, b, gate, beta}.at(
            job, job.packed ? 0 : piece.sequence, piece.begin + t, head);
        four value = load_four<VALUE_ALIGN>(in.v + column, columns), recalled;
        if (DPLR) recalled = state.read(load_key(in.a));
        refused |= state.decay(in.gate);
        rows key = load_key(in.k);
        if (DPLR) {
            state.write(load_key(in.b), recalled);
        } else {
            recalled = state.read(key);
#pragma unroll
            for (int j = 0; j < 4; j++) value[j] = float(*in.beta) * (value[j] - recalled[j]);
        }
        state.write(key, value);
        four out = state.read(load_key(in.q));
        lt::vec<IN, 4> rounded = {IN(job.scale * out[0]), IN(job.scale * out[1]),
                                  IN(job.scale * out[2]), IN(job.scale * out[3])};
        constexpr int ROW_BYTES = VALUES * sizeof(IN);
        if (threadIdx.x % 32 < LANES_ACROSS)
            lt::store<lt::least(ROW_BYTES & -ROW_BYTES, 16)>(o, rounded, columns);
    }

    if (__any_sync(lt::all_lanes, refused)) {
        *job.error = DEVICE_ERROR_GATE;
        return;
    }
    final = state_of(final, job.final, piece.sequence, head);
#pragma unroll
    for (int i = 0; i < ROWS; i++)
        lt::store<STATE_ALIGN>(final + row_of(i) * VALUES + column, state.row[i], present(i));
}
