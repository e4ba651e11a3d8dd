// A warpgroup takes 64 columns of the state through a prepared chunk. Everything here is the
// transpose of what chunk.cuh writes, so that the state stays in accumulators and each result is
// the next product's left operand.
#pragma once

#include "delta/chunk.cuh"

using state_sums = lt::accumulator<WIDTH>;

// For a thread's columns of the state.
struct decays {
    static constexpr int count = PER_CHANNEL ? WIDTH / 8 : 1;
    float2 pairs[count];

    __device__ __forceinline__ decays(const chunk &c) {
#pragma unroll
        for (int i = 0; i < count; i++)
            pairs[i] = (const float2 &)c.decay[PER_CHANNEL ? state_sums::column(4 * i) : 0];
    }

    __device__ __forceinline__ void apply(state_sums &state) const {
#pragma unroll
        for (int i = 0; i < state.count; i++)
            state[i] *= i % 2 ? pairs[i / 4 % count].y : pairs[i / 4 % count].x;
    }
};

__device__ __forceinline__ square plus(const square &a, const square &b) {
    return square_from([&](int i) { return a[i] + b[i]; });
}

// `rounded` is the state. The output takes the place of the warp's columns of v.
__device__ __forceinline__ void advance(state_sums &state, const lt::fragment<bf16, WIDTH> &rounded,
                                        const chunk &c, int group, float scale) {
    auto place = c.v.sub<CHUNK, 64>(0, group).transposed();
    lt::accumulator<2 *CHUNK> both = {};
    square &x = both.columns<CHUNK>(0), &out = both.columns<CHUNK>(1);
    square values = lt::load_accumulator(place);
    bool early = !PER_CHANNEL || c.steep;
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
#if PER_CHANNEL
    lt::mma(state, written, c.b);
#else
    lt::mma(state, written, c.a_and_q.sub<CHUNK, WIDTH>(0, 0));
#endif
    lt::warp_mma(sums, lt::to_fragment<bf16>(u), qb);
    decays late(c);
    lt::store_tile(place, square_from([&](int i) { return sums[i] * scale; }));
    lt::mma_wait(state);
    if (!early) late.apply(state);
}
