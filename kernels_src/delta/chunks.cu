// The delta rule in chunks, on Hopper. A block takes one piece of a sequence, one head and a slice
// of the state's columns. Eight warps each load and prepare every eighth chunk (prepare.cuh), and
// one or two warpgroups carry the state through them in order (advance.cuh).
//
// A part of a cut sequence maps its first state S to M S + N. It is run from zero, which gives N,
// and from the identity without values, which gives M. Once scan.cu has found S, it is run again,
// but only as far as M had not decayed to nothing: beyond that, the outputs from zero are right.
#include "delta/advance.cuh"
#include "delta/load.cuh"
#include "delta/saved.cuh"

constexpr int SLOTS = lt::least<int>((SHARED_BYTES - 2048) / sizeof(chunk), 12);
constexpr int PREPARERS = lt::least<int>(DELTA_PREPARING_WARPS, SLOTS);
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
    found.chunks = min(found.chunks, horizon_of(horizons, found.part));
    return found;
}

__device__ __forceinline__ int chunks_left(const task &mine, shared_memory &shared) {
    return mine.transition ? __shfl_sync(lt::all_lanes, *(volatile int *)&shared.chunks, 0)
                           : mine.chunks;
}

// A lane has eight columns of a token.
__device__ __forceinline__ void write_output(const chunk &c, IN *o, const delta_job &job,
                                             int tokens, int columns) {
    constexpr int LANES = SLICE / 8, DOWN = 32 / LANES;
    int first = lt::lane_index() / LANES, column = lt::lane_index() % LANES * 8;
    int64_t stride = job.heads * int64_t(VALUES);
    o += first * stride + column;
#pragma unroll
    for (int token = first; token < first + CHUNK; token += DOWN, o += DOWN * stride) {
        auto values = lt::load<8, 16>(&c.v(token, column));
        if (token < tokens)
            lt::store<own_alignment<IN>(VALUES)>(o, values, VALUES % SLICE ? columns - column : 8);
    }
    __syncwarp();
}

// A slot comes back with the output of the chunk that it held a lap before.
__device__ __forceinline__ void prepare_chunks(shared_memory &shared, token_inputs inputs, IN *o,
                                               const saved_work &saved, const task &mine,
                                               const delta_job &job, int warp) {
    int first = mine.slice * SLICE, extra = mine.transition ? 0 : SLOTS;
    inputs.v += first;
    ring::cursor at = {warp};
#pragma unroll 1
    for (int index = warp; index < chunks_left(mine, shared) + extra;
         index += PREPARERS, at += PREPARERS) {
        chunk &c = shared.pipe.acquire(at);
        if (int done = (index - SLOTS) * CHUNK; done >= 0 && o)
            write_output(c, o + done * int64_t(VALUES) * job.heads + first, job,
                         mine.piece.length - done, VALUES - first);
        if (index >= mine.chunks) continue;
        token_inputs in = inputs.at(job, job.packed ? 0 : mine.piece.sequence,
                                    mine.piece.begin + index * CHUNK, mine.head);
        load_chunk(c, in, job, mine.piece.length - index * CHUNK,
                   mine.transition ? 0 : VALUES - first);
        if (SAVES && !mine.transition)
            if (uint32_t digest = digest_of(c, mine.piece.first && index == 0);
                lt::lane_index() == 0)
                saved.digest(index) = digest;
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
                                            const saved_work &saved, const task &mine,
                                            const delta_job &job, int warp) {
    int first = mine.slice * SLICE + 16 * warp, column = first + lt::lane_index() / 4;
    state_sums state;
#pragma unroll
    for (int i = 0; i < state.count; i++) {
        int value = column + i / 2 % 2 * 8;
        state[i] = mine.transition && state.column(i) == value && value < KEYS;
    }
    each_in_matrix(from, first, [&](int i, float element) { state[i] = element; });

    ring::cursor at;
    bool watches = mine.transition;
#pragma unroll 1
    for (int index = 0; index < chunks_left(mine, shared); index++, ++at) {
        auto rounded = lt::to_fragment<bf16>(state);
        if (SAVES && !mine.transition && index % 2 == 0) saved.state(index).store(rounded, warp);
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
    each_in_matrix(to, first, [&](int i, float &element) { element = state[i]; });
}

extern "C" __global__ void __launch_bounds__(32 * (DELTA_PREPARING_WARPS + STATE_WARPS), 1)
    delta_chunks(DELTA_PARAMETERS, IN *o, float *final, delta_piece *cuts, float *transitions,
                 float *carried, int *horizons, void *states, void *digests,
                 const __grid_constant__ delta_job job) {
    auto &shared = lt::dynamic_shared<shared_memory>();
    task mine = find_task(pieces, cuts, horizons, job);
    if (mine.piece.sequence < 0) return;
    if (threadIdx.x == 0) shared.chunks = mine.chunks, shared.forgetful_warps = shared.refused = 0;
    shared.pipe.init(STATE_WARPS);
    int warp = lt::warp_index();
    saved_work saved(states, digests, job, mine.piece, mine.head, mine.slice);
    if (warp < DELTA_PREPARING_WARPS) {
        lt::release_registers<PREPARER_REGISTERS>();
        o = o && !mine.transition ? o + first_row(job, mine.piece, mine.head) * VALUES : nullptr;
        if (warp < PREPARERS)
            prepare_chunks(shared, {q, k, v, a, b, gate, beta}, o, saved, mine, job, warp);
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
        carry_state(shared, from, to, saved, mine, job, warp - DELTA_PREPARING_WARPS);
        if (piece.cut >= 0 && *(volatile int *)&shared.refused) cuts[piece.cut].refused = true;
        if (mine.transition && warp == DELTA_PREPARING_WARPS && lt::lane_index() == 0)
            horizons[mine.part * KEY_SLICES + mine.slice] = *(volatile int *)&shared.chunks;
    }
}
