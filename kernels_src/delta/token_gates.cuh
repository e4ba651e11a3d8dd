// With one gate for each token, q and k stay as they are, and the decays scale their products in
// float32. No exponent is positive.
#pragma once

#include "delta/prepare.cuh"

// In units of log 2. Its exponential is 0, and sums of it still leave bits for their differences.
constexpr float LEAST_GATE = -150;

// G in units of log 2, for the token that has this lane's number in its half of the warp.
__device__ __forceinline__ float running_gates(const chunk &c) {
    int token = lt::lane_index() % CHUNK;
    float gate = c.gate[token] * LOG2_E, running = gate < LEAST_GATE ? LEAST_GATE : gate;
#pragma unroll
    for (int distance = 1; distance < CHUNK; distance *= 2) {
        float before = __shfl_up_sync(lt::all_lanes, running, distance, CHUNK);
        running += token >= distance ? before : 0;
    }
    return running;
}

// Says whether a gate was above 0.
__device__ __forceinline__ bool apply_gates(chunk &c) {
    square kk = gram(c, 0, 0), qk = gram(c, 1, 0);
    float of_k[2] = {1, 1}, of_q[2] = {1, 1};
    if (L2NORM) inverse_norms(of_k, kk), inverse_norms(of_q, gram(c, 1, 1));
    if constexpr (!lt::is_same<IN, bf16>) {
#pragma unroll
        for (int i = 0; i < 2 * STEPS; i++) {
            auto place = square_of(c.a_and_q, i / 2, i % 2);
            lt::store_tile(place, lt::to_accumulator(raw(place)));
        }
    }

    float running = running_gates(c);
    auto sum_to = [&](int last) { return __shfl_sync(lt::all_lanes, running, last); };
    float total = sum_to(CHUNK - 1), of_row[2], written[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        of_row[i] = sum_to(square::row_in_warp(2 * i));
        written[i] = c.write[square::row_in_warp(2 * i)] * of_k[i];
    }
    square between = square_from([&](int i) {
        int column = square::column(i);
        float strength = __shfl_sync(lt::all_lanes, written[i / 4], column % 8 * 4);
        return lt::ptx::exp2(of_row[i / 2 % 2] - sum_to(column)) * strength;
    });
    lt::store_tile(
        c.ab, lower_part(square_from([&](int i) { return kk[i] * between[i] * -of_k[i / 2 % 2]; }),
                         false));
    lt::store_tile(
        c.qb,
        lower_part(square_from([&](int i) { return qk[i] * between[i] * of_q[i / 2 % 2]; }), true));
    __syncwarp(); // a shuffle does not order the reads of `write` before its new values
#pragma unroll
    for (int i = 0; i < 2 && lt::lane_index() % 4 == 0; i++) {
        int row = square::row_in_warp(2 * i);
        float decay = lt::ptx::exp2(of_row[i]);
        c.recall[row] = -of_k[i] * decay, c.read[row] = of_q[i] * decay;
        c.write[row] = written[i] * lt::ptx::exp2(total - of_row[i]);
    }
    if (lt::lane_index() < 2) c.decay[lt::lane_index()] = lt::ptx::exp2(total);
    return c.gate[lt::lane_index() % CHUNK] > 0;
}
