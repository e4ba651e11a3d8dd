// A warp finds the gradients of 16 channels of a chunk's keys and gates. A row is a channel, and a
// column is a token.
//
// Each operand is an input times the exponential of some gates, so each of those gates gets the
// operand times its gradient. Summed that way nothing cancels, however strong the decay. Only a
// gentle chunk's pairs of tokens share one pass, in which terms do cancel: there both sides come
// from the same rounded operands, and are summed to 16 bits.
#pragma once

#include "delta/backward/exchange.cuh"
#include "delta/load.cuh"

// Without DPLR, `b` includes beta, and `k` is b without it.
struct key_operands {
    operand q, a, b, k;
};

struct operand_gradients {
    square q, a, b, k;
};

struct key_decays {
    square q, a, right;
};

// Without DPLR, `b` gathers the gradient of beta, and `a` is unused.
struct input_gradients {
    square q, a, b, k, gate;
};

__device__ __forceinline__ square times(const operand &x, const square &gradient) {
    square values = lt::to_accumulator(x);
    return square_from([&](int i) { return values[i] * gradient[i]; });
}

__device__ __forceinline__ operand vectors_at(const exchange &shared, int step, int vector) {
    return lt::load_fragment(shared.vectors.sub<16, CHUNK>(step, vector).transposed());
}

// One of the products of the tokens' vectors.
__device__ __forceinline__ void find_pair(exchange &shared, const backward_chunk &c, int pair) {
    square sums[2] = {};
#pragma unroll
    for (int step = 0; step < SLICE / 16; step++)
        lt::warp_mma(sums[step % 2], vectors_at(shared, step, D_OUT + pair % 2),
                     vectors_at(shared, step, CORRECTED + pair / 2));
    lt::store_tile(shared.pairs[pair],
                   lower_part(square_from([&](int i) {
                                  float gates = PER_CHANNEL ? 0
                                                            : c.running[square::row_in_warp(i)] -
                                                                  c.running[square::column(i)];
                                  return (sums[0][i] + sums[1][i]) *
                                         (PER_CHANNEL ? 1 : lt::ptx::exp2(gates));
                              }),
                              pair % 2 == 0));
}

template <class Keep>
__device__ __forceinline__ operand only(operand x, Keep keep) {
#pragma unroll
    for (int i = 0; i < x.count; i++) {
        int row = square::row_in_warp(2 * i), column = square::column(2 * i);
        x.word[i] &= (keep(row, column) ? 0xffffu : 0) | (keep(row, column + 1) ? 0xffff0000 : 0);
    }
    return x;
}

// What comes from the pairs of tokens that `keep` names, in either order.
template <class Keep>
__device__ __forceinline__ void add_pairs(operand_gradients &d, const key_operands &x,
                                          const exchange &shared, Keep keep) {
#pragma unroll
    for (int pair = 0; pair < PAIRS; pair++) {
        const auto &products = shared.pairs[pair];
        lt::warp_mma(pair % 2 ? d.a : d.q, pair / 2 ? x.k : x.b,
                     only(lt::load_fragment(products), keep));
        lt::warp_mma(pair / 2 ? d.k : d.b, pair % 2 ? x.a : x.q,
                     only(lt::load_fragment(products.transposed()), keep));
    }
}

// What comes through the states. It gives S Z', of which the diagonal counts.
__device__ __forceinline__ square add_states(operand_gradients &d, const exchange &shared,
                                             int step) {
    square both = {};
#pragma unroll
    for (int i = 0; i < SLICE / 16; i++) {
        operand s = lt::load_fragment(square_of(shared.state, step, i).transposed()),
                z = lt::load_fragment(square_of(shared.gradient, step, i).transposed());
        lt::warp_mma(d.q, s, vectors_at(shared, i, D_OUT)),
            lt::warp_mma(d.a, s, vectors_at(shared, i, PULLED));
        lt::warp_mma(d.b, z, vectors_at(shared, i, CORRECTED)), lt::warp_mma(both, s, z);
        if (DPLR) lt::warp_mma(d.k, z, vectors_at(shared, i, VALUE));
    }
    return both;
}

__device__ __forceinline__ square right_terms(const key_operands &x, const operand_gradients &d) {
    return DPLR ? plus(times(x.b, d.b), times(x.k, d.k)) : times(x.b, d.b);
}

__device__ __forceinline__ void add_to_gates(square &gates, const key_operands &x,
                                             const operand_gradients &d, level at) {
    auto add = [&](const split &terms, auto spans) {
        operand which = ones_where([&](int gate, int token) { return spans(token, gate); });
        lt::warp_mma(gates, terms.high, which), lt::warp_mma(gates, terms.low, which);
    };
    square of_q = times(x.q, d.q), of_a = times(x.a, d.a);
    add(DPLR ? of_q : plus(of_q, of_a), [&](int token, int gate) { return at.in_q(token, gate); });
    if (DPLR) add(of_a, [&](int token, int gate) { return at.in_a(token, gate); });
    add(right_terms(x, d), [&](int token, int gate) { return at.in_right(token, gate); });
}

__device__ __forceinline__ void add_to_inputs(input_gradients &sums, const key_operands &x,
                                              const operand_gradients &d, const key_decays &decays,
                                              const backward_chunk &c) {
    square written = DPLR ? d.k : by_column(d.b, c.beta), of_beta = times(x.k, d.b);
#pragma unroll
    for (int i = 0; i < square::count; i++) {
        sums.q[i] += decays.q[i] * d.q[i];
        sums.k[i] += decays.right[i] * written[i];
        sums.b[i] += DPLR ? decays.right[i] * d.b[i] : of_beta[i];
        if (DPLR) sums.a[i] += decays.a[i] * d.a[i];
        else sums.k[i] -= decays.q[i] * d.a[i];
    }
}

__device__ __forceinline__ operand weighted(const operand &x, const float (&factors)[CHUNK],
                                            float sign = 1) {
    square values = by_column(lt::to_accumulator(x), factors);
    return lt::to_fragment<bf16>(square_from([&](int i) { return sign * values[i]; }));
}

// As the chunk's preparation left them.
__device__ __forceinline__ key_operands prepared_operands(const backward_chunk &c, int step) {
    auto turned = [&](const auto &tile, int i = 0) {
        return lt::load_fragment(square_of(tile, step, i).transposed());
    };
    operand q = turned(c.a_and_q, 1), a = turned(c.a_and_q), b = turned(write_keys(c));
#if DPLR
    return {q, a, b, turned(c.k)};
#else
    if (!PER_CHANNEL) q = L2NORM ? weighted(q, c.of_q) : q, a = weighted(a, c.of_k, -1);
    return {q, a, weighted(b, c.strength), b};
#endif
}

#if PER_CHANNEL
__device__ __forceinline__ key_decays decays_at(const chunk &c, int step, level at, bool steep) {
    split_gates gates(gates_of(c, step), true);
    spans which = spans_at(at);
    square running = gates.sum<true>(which.q), of_q = power_of_two(running);
    return {of_q, DPLR ? power_of_two(gates.sum<true>(which.a)) : of_q,
            power_of_two(steep ? gates.sum<true>(which.right) : running, steep ? 1 : -1)};
}

// The preparation has scaled a steep chunk's inputs to nothing, so they are read again.
__device__ __forceinline__ void add_steep_pairs(input_gradients &sums, exchange &shared,
                                                const backward_chunk &c, const token_inputs &in,
                                                const delta_job &job, int tokens, int step,
                                                int warp) {
    auto &stage = shared.stages[warp].inputs;
    auto read_two = [&](const IN *first, int of_first, const IN *second, int of_second) {
        lt::copy_tile<KEY_ALIGN>(stage[0], first + 16 * step, job.of[of_first].token, tokens,
                                 KEYS - 16 * step);
        lt::copy_tile<KEY_ALIGN>(stage[1], second + 16 * step, job.of[of_second].token, tokens,
                                 KEYS - 16 * step);
        lt::copy_wait();
        lt::vec<lt::fragment<IN, 16>, 2> two = {raw(stage[0].transposed()),
                                                raw(stage[1].transposed())};
        __syncwarp();
        return two;
    };
    auto q_and_k = read_two(in.q, DELTA_Q, in.k, DELTA_K),
         a_and_b = DPLR ? read_two(in.a, DELTA_A, in.b, DELTA_B) : q_and_k;
#pragma unroll 1
    for (level at = {0}; at.half < CHUNK; at = at.next()) {
        key_decays decays = decays_at(c, step, at, true);
        square q = lt::to_accumulator(q_and_k[0]), k = lt::to_accumulator(q_and_k[1]);
        key_operands x;
        x.q = scaled(L2NORM ? by_column(q, c.of_q) : q, decays.q), x.k = scaled(k, decays.right);
        x.a = DPLR ? scaled(lt::to_accumulator(a_and_b[0]), decays.a)
                   : scaled(by_column(k, c.of_k), decays.a, {-1, -1});
        x.b =
            scaled(DPLR ? lt::to_accumulator(a_and_b[1]) : by_column(k, c.strength), decays.right);
        operand_gradients d = {};
        add_pairs(d, x, shared, [&](int token, int other) { return at.parts(token, other); });
        add_to_gates(sums.gate, x, d, at), add_to_inputs(sums, x, d, decays, c);
    }
}
#endif

// All that the prepared operands give: the states' terms and, unless it is steep, the pairs'.
__device__ __forceinline__ void add_whole_chunk(input_gradients &sums, const exchange &shared,
                                                const backward_chunk &c, int step) {
    bool steep = PER_CHANNEL && c.steep;
    key_operands x = prepared_operands(c, step);
    operand_gradients d = {}, of_states = {};
    // With one gate for each token, the diagonal may dwarf the rest. It spans no gate.
    if (!steep)
        add_pairs(d, x, shared, [](int token, int other) { return PER_CHANNEL || token != other; });
    // A pair spans its later token's gates from the start and its earlier one's to the end, less
    // all.
    square of_pairs = right_terms(x, d),
           both = add_states(PER_CHANNEL ? d : of_states, shared, step);
    if (!PER_CHANNEL) {
        d.q = plus(d.q, by_column(of_states.q, c.from_start));
        d.a = plus(d.a, by_column(of_states.a, c.from_start));
        d.b = plus(d.b, by_column(of_states.b, c.to_end));
    }
    float for_all[2] = {};
#pragma unroll
    for (int i = 0; i < square::count; i++) {
        int row = square::row_in_warp(i);
        float decay = decays_first(c) ? c.decay[PER_CHANNEL ? 16 * step + row : 0] : 1;
        for_all[i / 2 % 2] += (row == square::column(i) ? both[i] * decay : 0) - of_pairs[i];
    }
#pragma unroll
    for (int i = 0; i < 2; i++)
        for_all[i] = lt::warp_reduce(for_all[i], [](float a, float b) { return a + b; }, 4);
    sums.gate = square_from([&](int i) { return sums.gate[i] + for_all[i / 2 % 2]; });
    add_to_gates(sums.gate, x, d, {CHUNK});
#if PER_CHANNEL
    add_to_inputs(sums, x, d, decays_at(c, step, {CHUNK}, steep), c);
#else
    square ones = square_from([](int) { return 1; });
    add_pairs(d, x, shared, [](int token, int other) { return token == other; });
    add_to_inputs(sums, x, d, {ones, ones, ones}, c);
#endif
}

__device__ __forceinline__ void store_column_sums(float (&target)[CHUNK], const square &values) {
#pragma unroll
    for (int j = 0; j < 4; j++) {
        int i = j / 2 * 4 + j % 2;
        float sum = values[i] + values[i + 2];
#pragma unroll
        for (int distance = 4; distance < 32; distance *= 2)
            sum += __shfl_xor_sync(lt::all_lanes, sum, distance);
        if (lt::lane_index() < 4) target[square::column(i)] = sum;
    }
}

__device__ __forceinline__ void find_key_gradients(exchange &shared, const backward_chunk &c,
                                                   const token_inputs &in, const key_gradients &out,
                                                   const destination &to, const delta_job &job,
                                                   int warp) {
    square of_beta = {}, of_gate = {};
#pragma unroll 1
    for (int step = warp; step < STEPS; step += STATE_WARPS) {
        input_gradients sums = {};
        add_whole_chunk(sums, shared, c, step);
#if PER_CHANNEL
        if (c.steep) add_steep_pairs(sums, shared, c, in, job, to.tokens, step, warp);
#endif
        auto write = [&](auto *target, const square &values) {
            write_square<KEYS>(values, shared.stages[warp],
                               target + (to.row * VALUE_SLICES + to.slice) * KEYS,
                               int64_t(to.heads) * VALUE_SLICES * KEYS, 16 * step, to);
        };
        write(out.q, sums.q), write(out.k, sums.k);
        if (DPLR) write(out.a, sums.a), write(out.b, sums.b);
        else of_beta = plus(of_beta, sums.b);
        if (PER_CHANNEL) write(out.gate, sums.gate);
        else of_gate = plus(of_gate, sums.gate);
    }
    if (!DPLR) store_column_sums(shared.token_sums[warp][0], of_beta);
    if (!PER_CHANNEL) store_column_sums(shared.token_sums[warp][1], of_gate);
}

// By one warp, once all have found theirs: half of it has beta, and half a token's one gate.
__device__ __forceinline__ void write_token_sums(const exchange &shared, const backward_chunk &c,
                                                 const key_gradients &out, const destination &to) {
    int token = lt::lane_index() % CHUNK, which = lt::lane_index() / CHUNK;
    if (token >= to.tokens || (which && (PER_CHANNEL || !out.gate))) return;
    float sum = 0;
#pragma unroll
    for (int warp = 0; warp < STATE_WARPS; warp++) sum += shared.token_sums[warp][which][token];
    int64_t place = (to.row + int64_t(token) * to.heads) * VALUE_SLICES + to.slice;
    if (which) out.gate[place] = sum * to.unit;
    else out.beta[place] = sum * to.unit * c.of_k[token];
}
