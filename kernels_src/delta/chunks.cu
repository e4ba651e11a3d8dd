// The delta rule in chunks, on Hopper. A block takes one piece of a sequence, one head and a slice
// of the state's columns. Eight warps each load and prepare every eighth chunk (prepare.cuh), and
// one or two warpgroups carry the state through them in order (advance.cuh).
//
// A part of a cut sequence maps its first state S to M S + N. It is run from zero, which gives N,
// and from the identity without values, which gives M. Once scan.cu has found S, it is run again,
// but only as far as M had not decayed to nothing: beyond that, the outputs from zero are right.
#include "delta/advance.cuh"
#if PER_CHANNEL
#include "delta/channel_gates.cuh"
#else
#include "delta/token_gates.cuh"
#endif

constexpr int SLOTS = lt::least<int>((SHARED_BYTES - 2048) / sizeof(chunk), 12);
constexpr int PREPARERS = lt::least<int>(DELTA_PREPARING_WARPS, SLOTS),
              STATE_WARPS = 4 * STATE_GROUPS;
constexpr int VALUE_SLICES = (VALUES + SLICE - 1) / SLICE;
constexpr int PREPARER_REGISTERS = STATE_GROUPS > 1 ? 104 : 128,
              STATE_REGISTERS = STATE_GROUPS > 1 ? 152 : 240;
// At the bottom of float32's range.
constexpr float FORGOTTEN = 0x1p-120f;

using ring = lt::warp_pipeline<chunk, SLOTS>;

struct shared_memory {
    ring pipe;
    int chunks, forgetful_warps, refused;
};

struct task {
    delta_piece piece;
    int head, slice, chunks;
    bool transition; // finds M
    int64_t part;    // of a cut sequence, and its head
};

__device__ __forceinline__ task find_task(const delta_piece *pieces, const delta_piece *cuts,
                                          const int *horizons, const delta_job &job) {
    unsigned transitions = job.replays ? 0 : job.cuts * job.heads * KEY_SLICES;
    bool transition = blockIdx.x < transitions;
    unsigned block = blockIdx.x - (transition ? 0 : transitions),
             slices = transition ? KEY_SLICES : VALUE_SLICES;
    int head = block / slices % job.heads, index = block / slices / job.heads;
    delta_piece piece = transition || job.replays ? cuts[index] : find_piece(pieces, job, index);
    if ((transition || job.replays) && piece.first) piece.sequence = -1;
    task found = {piece,
                  head,
                  int(block % slices),
                  (piece.length + CHUNK - 1) / CHUNK,
                  transition,
                  int64_t(piece.cut) * job.heads + head};
    if (!job.replays || piece.sequence < 0) return found;
    int horizon = 0;
    for (int i = 0; i < KEY_SLICES; i++)
        horizon = max(horizon, horizons[found.part * KEY_SLICES + i]);
    found.chunks = min(found.chunks, horizon);
    return found;
}

__device__ __forceinline__ int chunks_left(const task &mine, shared_memory &shared) {
    return mine.transition ? __shfl_sync(lt::all_lanes, *(volatile int *)&shared.chunks, 0)
                           : mine.chunks;
}

__device__ __forceinline__ void load_chunk(chunk &c, const token_inputs &in, const delta_job &job,
                                           int tokens, int values) {
    auto load_keys = [&](auto place, const IN *source, int input) {
        lt::copy_tile<KEY_ALIGN>(place, source, job.of[input].token, tokens, KEYS);
    };
#if PER_CHANNEL
    lt::copy_tile<GATE_ALIGN>(c.gates, in.gate, job.of[DELTA_GATE].token, tokens, KEYS);
#endif
    load_keys(c.a_and_q.sub<CHUNK, WIDTH>(0, 0), DPLR ? in.a : in.k, DPLR ? DELTA_A : DELTA_K);
    load_keys(c.a_and_q.sub<CHUNK, WIDTH>(1, 0), in.q, DELTA_Q);
#if DPLR
    load_keys(c.b.view(), in.b, DELTA_B), load_keys(c.k.view(), in.k, DELTA_K);
#endif
    lt::copy_tile<VALUE_ALIGN>(c.v, in.v, job.of[DELTA_V].token, tokens, values);
    if (int token = lt::lane_index(); !DPLR && token < CHUNK) {
        bool gated = !PER_CHANNEL && in.gate && token < tokens;
        float gate = gated ? float(in.gate[token * job.of[DELTA_GATE].token]) : 0;
        float beta = token < tokens ? float(in.beta[token * job.of[DELTA_BETA].token]) : 0;
        c.gate[token] = gate, c.write[token] = beta;
    }
    lt::copy_wait();
}

// A lane has eight columns of a token.
__device__ __forceinline__ void write_output(const chunk &c, IN *o, const delta_job &job,
                                             int tokens, int columns) {
    constexpr int ROW_BYTES = VALUES * sizeof(IN), LANES = SLICE / 8, DOWN = 32 / LANES;
    int first = lt::lane_index() / LANES, column = lt::lane_index() % LANES * 8;
    int64_t stride = job.heads * int64_t(VALUES);
    o += first * stride + column;
#pragma unroll
    for (int token = first; token < first + CHUNK; token += DOWN, o += DOWN * stride) {
        auto values = lt::load<8, 16>(&c.v(token, column));
        if (token < tokens)
            lt::store<lt::least(ROW_BYTES & -ROW_BYTES, 16)>(o, values,
                                                             VALUES % SLICE ? columns - column : 8);
    }
    __syncwarp();
}

// A slot comes back with the output of the chunk that it held a lap before.
__device__ __forceinline__ void prepare_chunks(shared_memory &shared, token_inputs inputs, IN *o,
                                               const task &mine, const delta_job &job, int warp) {
    int first = mine.slice * SLICE, extra = mine.transition ? 0 : SLOTS;
    inputs.v += first;
    ring::cursor at = {warp};
#pragma unroll 1
    for (int index = warp; index < chunks_left(mine, shared) + extra;
         index += PREPARERS, at += PREPARERS) {
        chunk &c = shared.pipe.acquire(at);
        if (int done = (index - SLOTS) * CHUNK; done >= 0 && !mine.transition)
            write_output(c, o + done * int64_t(VALUES) * job.heads + first, job,
                         mine.piece.length - done, VALUES - first);
        if (index >= mine.chunks) continue;
        token_inputs in = inputs.at(job, job.packed ? 0 : mine.piece.sequence,
                                    mine.piece.begin + index * CHUNK, mine.head);
        load_chunk(c, in, job, mine.piece.length - index * CHUNK,
                   mine.transition ? 0 : VALUES - first);
        if (apply_gates(c)) *job.error = DEVICE_ERROR_GATE, atomicOr(&shared.refused, 1);
        __syncwarp();
        solve(c);
        shared.pipe.commit(at);
    }
}

// The last warp to find M gone sets an end that no other can have passed.
__device__ __forceinline__ bool forgets(state_sums &state, shared_memory &shared, int index) {
    bool gone = true;
    state.each([&](float value, int, int) { gone &= fabsf(value) < FORGOTTEN; });
    gone = __all_sync(lt::all_lanes, gone);
    if (gone && lt::lane_index() == 0 && atomicAdd(&shared.forgetful_warps, 1) == STATE_WARPS - 1)
        atomicMin(&shared.chunks, index + SLOTS + 1);
    return gone;
}

__device__ __forceinline__ void carry_state(shared_memory &shared, const float *from, float *to,
                                            const task &mine, const delta_job &job, int warp) {
    int first = mine.slice * SLICE + 16 * warp, column = first + lt::lane_index() / 4;
    state_sums state;
    from = from ? from + state.column(0) * VALUES + column : nullptr;
#pragma unroll
    for (int i = 0; i < state.count; i++) {
        int key = i / 4 * 8 + i % 2, lower = i / 2 % 2 * 8;
        bool inside = (KEYS == WIDTH || state.column(i) < KEYS) &&
                      (VALUES % SLICE == 0 || column + lower < VALUES);
        state[i] = mine.transition && state.column(i) == column + lower && column + lower < KEYS;
        if (from && inside) state[i] = from[key * VALUES + lower];
    }

    ring::cursor at;
    bool watches = mine.transition;
#pragma unroll 1
    for (int index = 0; index < chunks_left(mine, shared); index++, ++at) {
        auto rounded = lt::to_fragment<bf16>(state);
        const chunk &c = shared.pipe.wait(at);
        advance(state, rounded, c, warp / 4, job.scale);
        if (watches && index % 4 == 3) watches = !forgets(state, shared, index);
        shared.pipe.release(at);
    }

    if (!to || *(volatile int *)&shared.refused) return;
    if (mine.transition) { // M is stored transposed
        state.each([&](float value, int row, int key) {
            if (key < KEYS && first + row % 16 < KEYS) to[(first + row % 16) * KEYS + key] = value;
        });
        return;
    }
    to += state.column(0) * VALUES + column;
#pragma unroll
    for (int i = 0; i < state.count; i++) {
        int key = i / 4 * 8 + i % 2, lower = i / 2 % 2 * 8;
        if ((KEYS == WIDTH || state.column(i) < KEYS) &&
            (VALUES % SLICE == 0 || column + lower < VALUES))
            to[key * VALUES + lower] = state[i];
    }
}

extern "C" __global__ void __launch_bounds__(32 * (DELTA_PREPARING_WARPS + STATE_WARPS), 1)
    delta_chunks(DELTA_PARAMETERS, delta_piece *cuts, float *transitions, float *carried,
                 int *horizons, const __grid_constant__ delta_job job) {
    auto &shared = lt::dynamic_shared<shared_memory>();
    task mine = find_task(pieces, cuts, horizons, job);
    if (mine.piece.sequence < 0) return;
    if (threadIdx.x == 0) shared.chunks = mine.chunks, shared.forgetful_warps = shared.refused = 0;
    shared.pipe.init(STATE_WARPS);
    int warp = lt::warp_index();
    if (warp < DELTA_PREPARING_WARPS) {
        lt::release_registers<PREPARER_REGISTERS>();
        if (warp < PREPARERS)
            prepare_chunks(shared, {q, k, v, a, b, gate, beta},
                           output_of(o, job, mine.piece, mine.head), mine, job, warp);
    } else {
        lt::claim_registers<STATE_REGISTERS>();
        const delta_piece &piece = mine.piece;
        float *of_part = carried + mine.part * KEYS * VALUES;
        const float *from = job.replays ? of_part
                            : piece.first
                                ? state_of(initial, job.initial, piece.sequence, mine.head)
                                : nullptr;
        float *to = job.replays       ? nullptr
                    : mine.transition ? transitions + mine.part * KEYS * KEYS
                    : piece.cut >= 0  ? of_part
                                      : state_of(final, job.final, piece.sequence, mine.head);
        carry_state(shared, from, to, mine, job, warp - DELTA_PREPARING_WARPS);
        if (piece.cut >= 0 && *(volatile int *)&shared.refused) cuts[piece.cut].refused = true;
        if (mine.transition && warp == DELTA_PREPARING_WARPS && lt::lane_index() == 0)
            horizons[mine.part * KEY_SLICES + mine.slice] = *(volatile int *)&shared.chunks;
    }
}
