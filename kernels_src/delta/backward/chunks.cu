// The backward pass in chunks, on Hopper. A block takes one piece of a sequence, one head and a
// slice of the state's columns, from the last chunk to the first. Four warps load and prepare
// chunks as the forward pass does. The others take turns at two jobs: each carries 16 columns of
// the state's gradient through a chunk (retreat.cuh), and then finds the gradients of 16 channels
// (keys.cuh).
//
// A part of a cut sequence is first run from zero, for the state's gradient alone, and only over
// the chunks that its first state reaches. scan.cu then finds the true gradient at each part's end.
#include "delta/backward/keys.cuh"
#include "delta/backward/retreat.cuh"
#include "delta/saved.cuh"

constexpr int SLOTS =
    lt::least<int>((SHARED_BYTES - sizeof(exchange) - 1024) / sizeof(backward_chunk), 8);
static_assert(SLOTS >= 2, "an odd chunk's state comes from the chunk before it");
constexpr int PREPARING_WARPS = DELTA_BACKWARD_PREPARING_WARPS,
              PREPARERS = lt::least(PREPARING_WARPS, SLOTS);
// One block of eight warps has all the registers that it can use.
constexpr bool TRADES_REGISTERS = STATE_GROUPS * BLOCKS_AT_ONCE > 1;
constexpr int PREPARER_REGISTERS = STATE_GROUPS > 1 ? 104 : 88,
              STATE_REGISTERS = STATE_GROUPS > 1 ? 200 : 168;

using ring = lt::warp_pipeline<backward_chunk, SLOTS>;

struct shared_memory {
    exchange handed;
    ring pipe;
};

struct task {
    delta_piece piece;
    int head, slice, chunks;
    bool complete; // finds all gradients, and not only the state's
    int64_t part;
    token_inputs inputs; // at the first token and the slice's first column

    __device__ __forceinline__ int tokens_from(int index) const {
        return piece.length - index * CHUNK;
    }
};

__device__ __forceinline__ task find_task(const token_inputs &inputs, const delta_piece *pieces,
                                          const delta_piece *cuts, const int *horizons,
                                          const delta_job &job) {
    int head = blockIdx.x / VALUE_SLICES % job.heads, index = blockIdx.x / VALUE_SLICES / job.heads;
    delta_piece piece = job.replays ? find_piece(pieces, job, index) : cuts[index];
    if (!job.replays && piece.first) piece.sequence = -1;
    task found = {piece,
                  head,
                  int(blockIdx.x % VALUE_SLICES),
                  (piece.length + CHUNK - 1) / CHUNK,
                  job.replays != 0,
                  int64_t(piece.cut) * job.heads + head,
                  inputs.at(job, job.packed ? 0 : piece.sequence, piece.begin, head)};
    found.inputs.v += found.slice * SLICE;
    if (!found.complete && piece.sequence >= 0)
        found.chunks = min(found.chunks, horizon_of(horizons, found.part));
    return found;
}

// From the inputs as they were loaded.
__device__ __forceinline__ void find_token_factors(backward_chunk &c) {
    float of_k[2] = {1, 1}, of_q[2] = {1, 1};
    if (L2NORM) inverse_norms(of_k, gram(c, 0, 0)), inverse_norms(of_q, gram(c, 1, 1));
#pragma unroll
    for (int i = 0; i < 2 && lt::lane_index() % 4 == 0; i++) {
        int row = square::row_in_warp(2 * i);
        c.beta[row] = c.write[row], c.strength[row] = c.write[row] * of_k[i];
        c.of_k[row] = of_k[i], c.of_q[row] = of_q[i];
    }
#if !PER_CHANNEL
    float running = running_gates(c), total = __shfl_sync(lt::all_lanes, running, CHUNK - 1);
    if (int token = lt::lane_index(); token < CHUNK) {
        c.running[token] = running;
        c.from_start[token] = lt::ptx::exp2(running),
        c.to_end[token] = lt::ptx::exp2(total - running);
    }
#endif
    __syncwarp();
}

__device__ __forceinline__ void prepare_chunks(ring &pipe, const IN *d_o, const saved_work &saved,
                                               const task &mine, const delta_job &job, int warp) {
    int columns = VALUES - mine.slice * SLICE;
    ring::cursor at = {warp};
#pragma unroll 1
    for (int index = mine.chunks - 1 - warp; index >= 0; index -= PREPARERS, at += PREPARERS) {
        uint32_t digest = saved.digest(index);
        backward_chunk &c = pipe.acquire(at);
        if (mine.complete && index % 2 && lt::lane_index() == 0)
            lt::ptx::prefetch(&saved.state(index), sizeof(saved_state));
        lt::copy_tile<VALUE_ALIGN>(c.d_o, d_o + int64_t(index) * CHUNK * job.d_o.token,
                                   job.d_o.token, mine.tokens_from(index), columns);
        load_chunk(c, mine.inputs.at(job, 0, index * CHUNK, 0), job, mine.tokens_from(index),
                   columns);
        if (digest != digest_of(c, mine.piece.first && index == 0)) *job.error = DEVICE_ERROR_SAVED;
        if (!DPLR) find_token_factors(c);
        if (apply_gates(c)) *job.error = DEVICE_ERROR_GATE;
        __syncwarp();
        solve(c, DPLR ? &c.rest_of_w : nullptr);
        pipe.commit(at);
    }
}

__device__ __forceinline__ void check_initial_state(const float *initial, const saved_work &saved,
                                                    const task &mine, const delta_job &job,
                                                    int warp) {
    state_sums state = {};
    each_in_matrix(initial, mine.slice * SLICE + 16 * warp,
                   [&](int i, float element) { state[i] = element; });
    rounded_state given = lt::to_fragment<bf16>(state), kept = saved.state(0).load(warp);
#pragma unroll
    for (int i = 0; i < given.count; i++)
        if (given.word[i] != kept.word[i]) *job.error = DEVICE_ERROR_SAVED;
}

__device__ __forceinline__ void carry_gradient(shared_memory &shared, const float *from, float *end,
                                               IN *d_v, const key_gradients &out,
                                               const saved_work &saved, const task &mine,
                                               const delta_job &job, int warp) {
    auto meet = [] { lt::barrier_sync(1, 32 * STATE_WARPS); };
    // The scale's power of two goes into dO, and the rest waits for the results.
    float exact = __uint_as_float(__float_as_uint(job.scale) & 0xff800000),
          unit = exact ? job.scale / exact : 1;
    int first = mine.slice * SLICE + 16 * warp;
    state_sums gradient = {};
    each_in_matrix(from, first, [&, inverse = 1 / unit](int i, float element) {
        gradient[i] = element * inverse;
    });

    ring::cursor at;
#pragma unroll 1
    for (int index = mine.chunks - 1; index >= 0; index--, ++at) {
        rounded_state state = mine.complete ? saved.state(index).load(warp) : rounded_state{};
        const backward_chunk &c = shared.pipe.wait(at);
        square of_values = retreat(gradient, shared.handed, c, warp, exact);
        if (mine.complete) {
            ring::cursor earlier = at;
            if (index % 2) ++earlier, step_over(state, shared.pipe.wait(earlier), warp);
            hand_over_state(shared.handed, state, c, warp);
            destination to = {first_row(job, mine.piece, mine.head) +
                                  int64_t(index) * CHUNK * job.heads,
                              job.heads, mine.slice, mine.tokens_from(index), unit};
            meet();
            if (warp < PAIRS) find_pair(shared.handed, c, warp);
            write_square<VALUES>(of_values, shared.handed.stages[warp], d_v + to.row * VALUES,
                                 int64_t(job.heads) * VALUES, first, to);
            meet();
            find_key_gradients(shared.handed, c, mine.inputs.at(job, 0, index * CHUNK, 0), out, to,
                               job, warp);
            meet();
            if (!DPLR && warp == STATE_WARPS - 1) write_token_sums(shared.handed, c, out, to);
        }
        shared.pipe.release(at);
    }
    each_in_matrix(end, first, [&](int i, float &element) { element = gradient[i] * unit; });
}

extern "C" __global__ void __launch_bounds__(32 * (PREPARING_WARPS + STATE_WARPS), BLOCKS_AT_ONCE)
    delta_backward_chunks(DELTA_PARAMETERS, const IN *d_o, const float *d_final,
                          GRADIENT_PARAMETERS, IN *d_v, float *d_initial, const delta_piece *cuts,
                          float *carried, const int *horizons, const void *states,
                          const void *digests, const __grid_constant__ delta_job job) {
    auto &shared = lt::dynamic_shared<shared_memory>();
    task mine = find_task({q, k, v, a, b, gate, beta}, pieces, cuts, horizons, job);
    const delta_piece &piece = mine.piece;
    if (piece.sequence < 0) return;
    shared.pipe.init(STATE_WARPS);
    saved_work saved(states, digests, job, piece, mine.head, mine.slice);
    int warp = lt::warp_index();
    if (warp < PREPARING_WARPS) {
        if constexpr (TRADES_REGISTERS) lt::release_registers<PREPARER_REGISTERS>();
        d_o = d_output_of(d_o, job, piece, mine.head) + mine.slice * SLICE;
        if (warp < PREPARERS) prepare_chunks(shared.pipe, d_o, saved, mine, job, warp);
    } else {
        if constexpr (TRADES_REGISTERS) lt::claim_registers<STATE_REGISTERS>();
        warp -= PREPARING_WARPS;
        if (piece.first && mine.chunks > 0)
            check_initial_state(state_of(initial, job.initial, piece.sequence, mine.head), saved,
                                mine, job, warp);
        float *of_part = carried + mine.part * KEYS * VALUES;
        const float *from = piece.last ? state_of(d_final, job.final, piece.sequence, mine.head)
                            : mine.complete ? of_part
                                            : nullptr;
        int64_t matrix = int64_t(piece.sequence) * job.heads + mine.head;
        float *end = !mine.complete             ? of_part
                     : piece.first && d_initial ? d_initial + matrix * KEYS * VALUES
                                                : nullptr;
        carry_gradient(shared, from, end, d_v, {d_q, d_k, d_a, d_b, d_gate, d_beta}, saved, mine,
                       job, warp);
    }
}
