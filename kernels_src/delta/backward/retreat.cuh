// A warpgroup takes 64 columns of the state's gradient back through a chunk. As in advance.cuh,
// everything is transposed: a row is a column of the state.
#pragma once

#include "delta/backward/exchange.cuh"

template <class Tile>
__device__ __forceinline__ square columns_of_group(const Tile &tile, int warp) {
    return lt::load_accumulator(tile.template sub<CHUNK, 64>(0, warp / 4).transposed());
}

template <class Keys>
__device__ __forceinline__ square read_by(const rounded_state &state, Keys keys) {
    square sums = {};
    lt::mma(sums, state, keys.transposed(), false);
    lt::mma_wait(sums);
    return sums;
}

// U, from the state before the chunk.
__device__ __forceinline__ square corrections(const rounded_state &state, const chunk &c,
                                              const square &values) {
    square u = read_by(state, c.a_and_q.sub<CHUNK, WIDTH>(0, 0));
    if (!DPLR) u = plus(PER_CHANNEL ? u : by_column(u, c.recall), values);
    lt::warp_mma(u, lt::to_fragment<bf16>(u), lt::load_fragment(c.solved[0]));
    if (DPLR) lt::warp_mma(u, lt::to_fragment<bf16>(values), lt::load_fragment(c.solved[1]));
    return u;
}

// The state after the chunk, 16 channels at a time, as the accumulators hold its gradient.
__device__ __forceinline__ void step_over(rounded_state &state, const chunk &c, int warp) {
    square values = columns_of_group(c.v, warp), u = corrections(state, c, values);
    operand written = lt::to_fragment<bf16>(DPLR ? u : by_column(u, c.write));
    bool early = decays_first(c);
    auto steps = lt::bit_cast<lt::vec<operand, STEPS>>(state);
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        auto decayed = [&](const square &x) {
            if (PER_CHANNEL) return by_column(x, (const float (&)[CHUNK])c.decay[16 * step]);
            return square_from([&](int i) { return x[i] * c.decay[0]; });
        };
        square sums = lt::to_accumulator(steps[step]);
        if (early) sums = decayed(sums);
        lt::warp_mma(sums, written, lt::load_fragment(square_of(write_keys(c), step).transposed()));
#if DPLR
        lt::warp_mma(sums, lt::to_fragment<bf16>(values),
                     lt::load_fragment(square_of(c.k, step).transposed()));
#endif
        steps[step] = lt::to_fragment<bf16>(early ? sums : decayed(sums));
    }
    state = lt::bit_cast<rounded_state>(steps);
}

__device__ __forceinline__ void hand_over(exchange &shared, int vector, const square &values,
                                          int warp) {
    lt::store_tile(shared.vectors.sub<16, CHUNK>(warp, vector), values);
}

__device__ __forceinline__ void hand_over_state(exchange &shared, const rounded_state &state,
                                                const chunk &c, int warp) {
    square values = columns_of_group(c.v, warp);
    lt::store_tile(shared.state.sub<16, WIDTH>(warp, 0), state);
    hand_over(shared, CORRECTED, corrections(state, c, values), warp);
    if (DPLR) hand_over(shared, VALUE, values, warp);
}

// Hands over Z, dO and Y, and gives dV. `scale` is a power of two, and so rounds nothing.
__device__ __forceinline__ square retreat(state_sums &gradient, exchange &shared,
                                          const backward_chunk &c, int warp, float scale) {
    auto add_turned = [](square &sums, const square &left, const auto &tile) {
        lt::warp_mma(sums, lt::to_fragment<bf16>(left), lt::load_fragment(tile.transposed()));
    };
    square given = columns_of_group(c.d_o, warp);
    square d_out = square_from([&](int i) { return given[i] * scale; });
    bool early = decays_first(c);
    if (!early) decays(c).apply(gradient);
    rounded_state z = lt::to_fragment<bf16>(gradient);
    lt::store_tile(shared.gradient.sub<16, WIDTH>(warp, 0), z);
    square d_u = read_by(z, write_keys(c));
    if (!DPLR) d_u = by_column(d_u, c.write);
    add_turned(d_u, d_out, c.qb);
    square y = d_u;
    add_turned(y, d_u, c.solved[0]);
#if DPLR
    add_turned(y, d_u, c.rest_of_w);
    lt::warp_mma(y, split(d_u).low, lt::load_fragment(c.solved[0].transposed()));
    square d_v = read_by(z, c.k.view());
    add_turned(d_v, d_out, c.qk), add_turned(d_v, d_u, c.solved[1]);
#else
    const square &d_v = y;
#endif
    if (early) decays(c).apply(gradient);
    lt::accumulator<2 * CHUNK> both;
    both.columns<CHUNK>(0) = PER_CHANNEL ? y : by_column(y, c.recall);
    both.columns<CHUNK>(1) = PER_CHANNEL ? d_out : by_column(d_out, c.read);
    auto left = lt::to_fragment<bf16>(both);
    lt::mma(gradient, left, c.a_and_q);
    hand_over(shared, D_OUT, d_out, warp), hand_over(shared, PULLED, y, warp);
    lt::mma_wait(gradient);
    return d_v;
}
