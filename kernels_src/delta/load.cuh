// A warp brings a chunk from global memory, and gets it ready.
#pragma once

#if PER_CHANNEL
#include "delta/channel_gates.cuh"
#else
#include "delta/token_gates.cuh"
#endif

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
