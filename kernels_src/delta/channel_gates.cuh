// With a gate for each channel, a warp scales a chunk's operands in place, 16 channels at a time.
// Sums of gates over tokens are products with a matrix of ones and zeros.
#pragma once

#include "delta/prepare.cuh"

// Four gates that sum to less make a chunk steep. Otherwise exp(-G) stays under 2^81.
constexpr float STEEP_SUM = -14;
// Its exponential is 0, yet it can be multiplied by 0.
constexpr float LEAST_GATE = -1e4f;

// A row for each channel, and a column for each token.
__device__ __forceinline__ square gates_of(const chunk &c, int step) {
    return lt::load_accumulator(square_of(c.gates, step).transposed());
}

struct split_gates : split {
    __device__ __forceinline__ split_gates(const square &gates, bool clamps)
        : split(square_from(
              [&](int i) { return clamps && gates[i] < LEAST_GATE ? LEAST_GATE : gates[i]; })) {}

    // In units of log 2, with a row for each token, or if Turned for each channel.
    template <bool Turned = false>
    __device__ __forceinline__ square sum(const operand &which) const {
        square sums = {};
        auto add = [&](const operand &part) {
            lt::warp_mma(sums, Turned ? part : which, Turned ? which : part);
        };
        add(high);
        if (!lt::is_same<GATE, bf16>) add(low);
        return square_from([&](int i) { return sums[i] * LOG2_E; });
    }
};

// The gates that scale Q, A and the right operands B and K, in one pass over the channels.
struct spans {
    operand q, a, right;
};

__device__ __forceinline__ spans spans_at(level at) {
    return {ones_where([&](int token, int gate) { return at.in_q(token, gate); }),
            ones_where([&](int token, int gate) { return at.in_a(token, gate); }),
            ones_where([&](int token, int gate) { return at.in_right(token, gate); })};
}

// A lane's two rows.
struct row_factors {
    float q[2] = {1, 1}, a[2] = {1, 1};
};

struct grams {
    square ab, qb, ak, qk;
};

__device__ __forceinline__ row_factors factors_of(chunk &c) {
    row_factors factors;
    if (DPLR) return factors;
    if (L2NORM) inverse_norms(factors.a, gram(c, 0, 0)), inverse_norms(factors.q, gram(c, 1, 1));
#pragma unroll
    for (int i = 0; i < 2; i++) {
        if (lt::lane_index() % 4 == 0) c.write[square::row_in_warp(2 * i)] *= factors.a[i];
        factors.a[i] = -factors.a[i];
    }
    __syncwarp();
    return factors;
}

__device__ __forceinline__ square power_of_two(const square &exponents, float sign = 1) {
    return square_from([&](int i) { return lt::ptx::exp2(sign * exponents[i]); });
}

__device__ __forceinline__ operand scaled(const square &values, const square &decays,
                                          const float (&rows)[2] = {1, 1}) {
    return lt::to_fragment<bf16>(
        square_from([&](int i) { return values[i] * (decays[i] * rows[i / 2 % 2]); }));
}

// Scales the operands and multiplies them. Unless it is Steep, the right ones take the inverse of
// Q's decay.
template <bool Steep>
__device__ __forceinline__ grams scale_and_multiply(chunk &c, const spans &gates,
                                                    const row_factors &rows, bool keeps) {
    grams sums = {};
#pragma unroll(Steep ? 1 : 4)
    for (int step = 0; step < STEPS; step++) {
        split_gates parts(gates_of(c, step), Steep);
        square running = parts.sum(gates.q), of_q = power_of_two(running);
        square of_a = DPLR ? power_of_two(parts.sum(gates.a)) : of_q;
        square of_right = Steep ? power_of_two(parts.sum(gates.right)) : power_of_two(running, -1);
        if (keeps && lt::lane_index() >= 28) { // they have the last token
            float2 *decay = (float2 *)&c.decay[16 * step + square::column(0)];
            decay[0] = make_float2(of_q[2], of_q[3]), decay[4] = make_float2(of_q[6], of_q[7]);
        }
        auto a_place = square_of(c.a_and_q, step, 0), q_place = square_of(c.a_and_q, step, 1);
        square first = lt::to_accumulator(raw(a_place));
        operand a = scaled(first, of_a, rows.a),
                q = scaled(lt::to_accumulator(raw(q_place)), of_q, rows.q);
        operand b = scaled(DPLR ? lt::to_accumulator(raw(square_of(c.b, step))) : first, of_right);
        lt::warp_mma(sums.ab, a, b), lt::warp_mma(sums.qb, q, b);
#if DPLR
        operand k = scaled(lt::to_accumulator(raw(square_of(c.k, step))), of_right);
        lt::warp_mma(sums.ak, a, k), lt::warp_mma(sums.qk, q, k);
        if (keeps) lt::store_tile(square_of(c.k, step), k);
#endif
        if (keeps)
            lt::store_tile(a_place, a), lt::store_tile(q_place, q),
                lt::store_tile(square_of(c.b, step), b);
    }
    return sums;
}

// Calls store(tile, products, whether the diagonal counts) for each of the products.
template <class Store>
__device__ __forceinline__ void each_gram(chunk &c, const grams &sums, Store store) {
#if DPLR
    store(c.ab.view(), sums.ab, false), store(c.qb.view(), sums.qb, true);
    store(c.ak.view(), sums.ak, false), store(c.qk.view(), sums.qk, true);
#else
    store(c.ab.view(), by_column(sums.ab, c.write), false),
        store(c.qb.view(), by_column(sums.qb, c.write), true);
#endif
}

__device__ __forceinline__ void prepare_gentle(chunk &c, const row_factors &rows) {
    each_gram(c, scale_and_multiply<false>(c, spans_at({CHUNK}), rows, true),
              [](auto tile, const square &sums, bool diagonal) {
                  lt::store_tile(tile, lower_part(sums, diagonal));
              });
}

// A pass for each level. The last one scales the operands to the chunk's ends.
__device__ __forceinline__ void prepare_steep(chunk &c, const row_factors &rows) {
#pragma unroll 1
    for (level at = {0};; at = at.next()) {
        grams sums = scale_and_multiply<true>(c, spans_at(at), rows, at.half == CHUNK);
        if (at.half == CHUNK) break;
        each_gram(c, sums, [&](auto tile, const square &products, bool diagonal) {
            if (at.half == 0) lt::store_tile(tile, square{}), __syncwarp();
#pragma unroll
            for (int i = 0; i < products.count; i++) {
                int row = square::row_in_warp(i), column = square::column(i);
                auto *place = &tile(row, column);
                if (row + diagonal > column && at.parts(row, column)) *place = products[i];
            }
        });
    }
}

// Says whether a gate was above 0.
__device__ __forceinline__ bool apply_gates(chunk &c) {
    float highest = 0, lowest_sum = 0;
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        square g = gates_of(c, step);
#pragma unroll
        for (int i = 0; i < g.count; i++) highest = fmaxf(highest, g[i]);
        lowest_sum = fminf(lowest_sum, fminf(g[0] + g[1] + g[4] + g[5], g[2] + g[3] + g[6] + g[7]));
    }
    bool steep = __any_sync(lt::all_lanes, lowest_sum < STEEP_SUM);
    if (lt::lane_index() == 0) c.steep = steep;
    row_factors rows = factors_of(c);
    if (steep) prepare_steep(c, rows);
    else prepare_gentle(c, rows);
    return highest > 0;
}
