// Elements as unsigned keys in the same order, and the contest between keys.
#pragma once

#include <lunatile/reduce.cuh>

using element_t = ELEMENT;
using count_t = COUNT;
using stored_key_t = lt::bits_of<sizeof(element_t)>;
using key_t = lt::choose<sizeof(element_t) == 8, uint64_t, uint32_t>;

constexpr key_t sign_bit = key_t(1) << (8 * sizeof(element_t) - 1);
constexpr key_t largest_key = sign_bit | (sign_bit - 1);
constexpr bool is_signed = !lt::is_any_of<element_t, bool, uint8_t>;
constexpr key_t infinity_bits = lt::is_same<element_t, __half> ? 0x7c00
                                : sizeof(element_t) == 2       ? 0x7f80
                                : sizeof(element_t) == 4       ? 0x7f800000
                                                               : key_t(0x7ff0000000000000);

// Negating the magnitude makes -0 and 0 one key.
__device__ __forceinline__ key_t to_key(key_t bits) {
    if (!lt::is_float<element_t>) return is_signed ? bits ^ sign_bit : bits;
    key_t magnitude = bits & ~sign_bit;
    return magnitude > infinity_bits ? largest_key
           : bits & sign_bit         ? sign_bit - magnitude
                                     : sign_bit + magnitude;
}

__device__ __forceinline__ stored_key_t from_key(key_t key) {
    if (lt::is_float<element_t> && key < sign_bit) return sign_bit | (sign_bit - key);
    return is_signed ? key ^ sign_bit : key;
}

struct candidate {
    count_t count;
    key_t key;
};

__device__ __forceinline__ candidate better(candidate a, candidate b) {
    return a.count > b.count || (a.count == b.count && a.key < b.key) ? a : b;
}

__device__ __forceinline__ candidate warp_best(candidate mine) {
    if constexpr (sizeof(candidate) > 8) {
        return lt::warp_reduce(mine, better);
    } else {
        uint32_t count = __reduce_max_sync(lt::all_lanes, uint32_t(mine.count));
        return {count,
                __reduce_min_sync(lt::all_lanes, mine.count == count ? uint32_t(mine.key) : ~0u)};
    }
}

// The result is in the first warp. A barrier must come between two calls.
__device__ __forceinline__ candidate block_best(candidate mine) {
    __shared__ candidate of_warp[32];
    mine = warp_best(mine);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = mine;
    __syncthreads();
    if (threadIdx.x >= 32) return mine;
    return warp_best(threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : candidate{});
}

struct results {
    element_t *values;
    int64_t *counts;

    __device__ __forceinline__ void write(int64_t row, candidate winner) const {
        ((stored_key_t *)values)[row] = winner.count ? from_key(winner.key) : 0;
        counts[row] = winner.count;
    }
};

// True in the block that finishes last of `total`, which then sees all that the others wrote.
__device__ __forceinline__ bool finishes_last(unsigned *finished, unsigned total) {
    __threadfence();
    __syncthreads();
    bool last = __syncthreads_or(threadIdx.x == 0 && atomicAdd(finished, 1u) == total - 1);
    __threadfence();
    return last;
}
