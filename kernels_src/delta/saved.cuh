// What the forward pass keeps for the backward one: the state before every other chunk, as the
// warps' registers had it, and a digest of each chunk's inputs, which shows whose work it is.
#pragma once

#include "delta/state.cuh"
#include <lunatile/reduce.cuh>

struct saved_state {
    uint4 words[STATE_WARPS][STEPS][32];

    __device__ __forceinline__ void store(const rounded_state &state, int warp) {
        auto steps = lt::bit_cast<lt::vec<uint4, STEPS>>(state);
#pragma unroll
        for (int i = 0; i < STEPS; i++) words[warp][i][lt::lane_index()] = steps[i];
    }

    __device__ __forceinline__ rounded_state load(int warp) const {
        lt::vec<uint4, STEPS> steps;
#pragma unroll
        for (int i = 0; i < STEPS; i++) steps[i] = words[warp][i][lt::lane_index()];
        return lt::bit_cast<rounded_state>(steps);
    }
};

// A block's share.
struct saved_work {
    saved_state *states;
    uint2 *digests;
    int pitch;

    __device__ __forceinline__ saved_work(const void *all_states, const void *all_digests,
                                          const delta_job &job, const delta_piece &piece, int head,
                                          int slice)
        : pitch(job.heads * VALUE_SLICES) {
        int64_t first = first_saved(job, piece, head) * VALUE_SLICES + slice;
        states = (saved_state *)all_states + first, digests = (uint2 *)all_digests + first;
    }

    __device__ __forceinline__ saved_state &state(int index) const {
        return states[int64_t(index / 2) * pitch];
    }
    __device__ __forceinline__ uint32_t &digest(int index) const {
        return ((uint32_t *)&digests[int64_t(index / 2) * pitch])[index % 2];
    }
};

// Of a chunk as it was loaded, and of whether it opens a sequence.
__device__ __forceinline__ uint32_t digest_of(const chunk &c, bool opens) {
    uint32_t lane = lt::lane_index(), chains[2] = {2 * lane + opens, ~lane};
    auto mix = [](uint32_t chain, uint32_t first, uint32_t second) {
        chain = (chain ^ first) * 0x9e3779b1u + second;
        return __funnelshift_l(chain, chain, 13);
    };
    auto add = [&](const auto &tile) {
#pragma unroll 4
        for (int i = 0; i < int(sizeof tile / 512); i++) {
            uint4 words = ((const uint4 *)&tile)[32 * i + lane];
            chains[0] = mix(chains[0], words.x, words.y),
            chains[1] = mix(chains[1], words.z, words.w);
        }
    };
    add(c.a_and_q), add(c.v);
#if PER_CHANNEL
    add(c.gates);
#endif
#if DPLR
    add(c.b), add(c.k);
#else
    chains[0] = mix(chains[0], __float_as_uint(c.gate[lane % CHUNK]),
                    __float_as_uint(c.write[lane % CHUNK]));
#endif
    uint32_t digest = lt::warp_reduce(mix(mix(chains[0], 0, chains[1]), 0, 0),
                                      [](uint32_t x, uint32_t y) { return x + y; });
    __syncwarp();
    return digest;
}
