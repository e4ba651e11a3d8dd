// A warpgroup takes 64 columns of the state through a prepared chunk. Everything here is the
// transpose of what chunk.cuh writes, so that the state stays in accumulators and each result is
// the next product's left operand.
#pragma once

#include "delta/chunk.cuh"

using state_sums = lt::accumulator<WIDTH>;

__device__ __forceinline__ void decay(state_sums &state, const chunk &c) {
#pragma unroll
    for (int i = 0; i < state.count; i += 4) {
        float2 d = (const float2 &)c.decay[PER_CHANNEL ? state.column(i) : 0];
        state[i] *= d.x, state[i + 1] *= d.y, state[i + 2] *= d.x, state[i + 3] *= d.y;
    }
}

__device__ __forceinline__ square plus(const square &a, const square &b) {
    return square_from([&](int i) { return a[i] + b[i]; });
}

// `rounded` is the state. emit(output) runs while the state is being updated.
template <class Emit>
__device__ __forceinline__ void advance(state_sums &state, const lt::fragment<bf16, WIDTH> &rounded,
                                        const chunk &c, int group, Emit emit) {
    lt::accumulator<2 *CHUNK> both = {};
    square &x = both.columns<CHUNK>(0), &out = both.columns<CHUNK>(1);
    square values = lt::load_accumulator(c.v.sub<CHUNK, 64>(0, group).transposed());
    bool early = !PER_CHANNEL || c.steep;
    if (!DPLR && PER_CHANNEL) x = values;
    lt::mma(both, rounded, c.a_and_q.transposed(), !DPLR && PER_CHANNEL);
    operand inverse = lt::load_fragment(c.solved[0]), qb = lt::load_fragment(c.qb);
    if (early) decay(state, c);
    square u = {}, sums = {};
#if DPLR
    operand v = lt::to_fragment<bf16>(values);
    lt::mma(state, v, c.k);
    lt::warp_mma(u, v, lt::load_fragment(c.solved[1])),
        lt::warp_mma(sums, v, lt::load_fragment(c.qk));
#endif
    lt::mma_wait<DPLR>(both);

    square recalled = PER_CHANNEL ? x : by_column(x, c.recall),
           read = PER_CHANNEL ? out : by_column(out, c.read);
    if (!PER_CHANNEL) recalled = plus(recalled, values);
    u = DPLR ? plus(u, recalled) : recalled, sums = DPLR ? plus(sums, read) : read;
    lt::warp_mma(u, lt::to_fragment<bf16>(recalled), inverse);
    operand written = lt::to_fragment<bf16>(DPLR ? u : by_column(u, c.write));
#if PER_CHANNEL
    lt::mma(state, written, c.b);
#else
    lt::mma(state, written, c.a_and_q.sub<CHUNK, WIDTH>(0, 0));
#endif
    lt::warp_mma(sums, lt::to_fragment<bf16>(u), qb);
    emit(sums);
    lt::mma_wait(state);
    if (!early) decay(state, c);
}
