// A warpgroup takes 64 columns of the state through a prepared chunk. Everything here is the
// transpose of what chunk.cuh writes, so that the state stays in accumulators and each result is
// the next product's left operand.
#pragma once

#include "delta/state.cuh"

// `rounded` is the state. The output takes the place of the warp's columns of v.
__device__ __forceinline__ void advance(state_sums &state, const rounded_state &rounded,
                                        const chunk &c, int group, float scale) {
    auto place = c.v.sub<CHUNK, 64>(0, group).transposed();
    lt::accumulator<2 * CHUNK> both = {};
    square &x = both.columns<CHUNK>(0), &out = both.columns<CHUNK>(1);
    square values = lt::load_accumulator(place);
    bool early = decays_first(c);
    if (!DPLR && PER_CHANNEL) x = values;
    lt::mma(both, rounded, c.a_and_q.transposed(), !DPLR && PER_CHANNEL);
    operand inverse = lt::load_fragment(c.solved[0]), qb = lt::load_fragment(c.qb);
    if (early) decays(c).apply(state);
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
    lt::mma(state, written, write_keys(c));
    lt::warp_mma(sums, lt::to_fragment<bf16>(u), qb);
    decays late(c);
    lt::store_tile(place, square_from([&](int i) { return sums[i] * scale; }));
    lt::mma_wait(state);
    if (!early) late.apply(state);
}
