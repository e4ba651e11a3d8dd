// A block finds where a running sum of weights reaches a target.
#pragma once

#include "sampling/key.cuh"
#include <lunatile/reduce.cuh>

constexpr int BIN_BITS = THREADS == 128 ? 8 : THREADS == 256 ? 9 : 10;
static_assert(1 << BIN_BITS == 2 * THREADS);

struct running_sum {
    weight_type before, total;
};

struct key_range {
    key_type least, most;
};

// A short list is ranked here too.
__shared__ weight_type bins[lt::greatest<int>(2 * THREADS, 3 * SAMPLE_SHORT_LIST)];

__device__ __forceinline__ running_sum scan(weight_type mine) {
    __shared__ weight_type of_warp[THREADS / 32];
    int lane = threadIdx.x % 32;
    auto through_lane = [lane](weight_type sum, int lanes) {
#pragma unroll
        for (int distance = 1; distance < lanes; distance *= 2) {
            weight_type before = __shfl_up_sync(lt::all_lanes, sum, distance);
            sum += lane >= distance ? before : 0;
        }
        return sum;
    };
    weight_type in_warp = through_lane(mine, 32);
    __syncthreads();
    if (lane == 31) of_warp[threadIdx.x / 32] = in_warp;
    __syncthreads();
    weight_type warps = through_lane(of_warp[lane % (THREADS / 32)], THREADS / 32);
    return {__shfl_sync(lt::all_lanes, warps, threadIdx.x / 32) -
                __shfl_sync(lt::all_lanes, in_warp, 31) + in_warp - mine,
            __shfl_sync(lt::all_lanes, warps, THREADS / 32 - 1)};
}

// The value of the one thread that has it, in all threads.
template <class T>
__device__ __forceinline__ T from_owner(bool owns, const T &value) {
    __shared__ T slot;
    __syncthreads();
    if (owns) slot = value;
    __syncthreads();
    return slot;
}

__device__ __forceinline__ key_type warp_highest(key_type key) {
    uint32_t own = key >> 32, high = __reduce_max_sync(lt::all_lanes, own);
    return key_type(high) << 32 | __reduce_max_sync(lt::all_lanes, own == high ? uint32_t(key) : 0);
}

__device__ __forceinline__ key_type highest(key_type key) {
    __shared__ key_type of_warp[THREADS / 32];
    key = warp_highest(key);
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = key;
    __syncthreads();
    return warp_highest(of_warp[threadIdx.x % (THREADS / 32)]);
}

// A target from 1 to the total, for 64 random bits.
__device__ __forceinline__ weight_type drawn_from(weight_type total, uint64_t random) {
    return __umul64hi(random, total) + 1;
}

// One of `count` places, in proportion to its weight.
template <class Weigh>
__device__ __forceinline__ int draw_place(int count, uint64_t random, Weigh weigh,
                                          weight_type &total) {
    int each = (count + THREADS - 1) / THREADS, place = threadIdx.x * each;
    int end = min(place + each, count);
    weight_type mine = 0;
#pragma unroll 1
    for (int i = place; i < end; i++) mine += weigh(i);
    running_sum sum = scan(mine);
    weight_type left = drawn_from(total = sum.total, random) - sum.before - 1, passed = 0;
#pragma unroll 1
    while (left < mine && place < end - 1 && (passed += weigh(place)) <= left) place++;
    return from_owner(left < mine, place);
}

// Shared memory adds only 32 bits at once.
__device__ __forceinline__ void add_to_bin(int bin, weight_type weight) {
    uint32_t *halves = (uint32_t *)&bins[bin], low = weight;
    uint32_t high = (weight >> 32) + (atomicAdd(halves, low) + low < low);
    if (high) atomicAdd(halves + 1, high);
}

// Going down from the top of `range`, the key at which the weights reach target_of(their total), or
// 0 if they do not. each(least, visit) visits at least the keys from `least` up. With `slack`, it
// may give a lower key that lets in less than that much more.
template <class Each, class Weigh, class Target>
__device__ __forceinline__ key_type select(Each each, Weigh weigh, Target target_of,
                                           key_range range, weight_type slack) {
    struct crossing {
        weight_type before, through;
        int bin;
    };
    weight_type target = 0;
#pragma unroll 1
    for (;;) {
        int shift = max(64 - __clzll(range.most - range.least) - BIN_BITS, 0);
        bins[2 * threadIdx.x] = bins[2 * threadIdx.x + 1] = 0;
        __syncthreads();
        key_range met = {~0ull, 0};
        each(range.least, [&](key_type key) {
            if (key < range.least || key > range.most) return;
            add_to_bin((range.most - key) >> shift, weigh(key));
            met = {min(met.least, key), max(met.most, key)};
        });
        __syncthreads();
        weight_type first = bins[2 * threadIdx.x], both = first + bins[2 * threadIdx.x + 1];
        running_sum sum = scan(both);
        if (target == 0) target = target_of(sum.total);
        if (sum.total < target) return 0;
        bool second = sum.before + first < target;
        crossing at = from_owner(sum.before < target && target <= sum.before + both,
                                 crossing{sum.before + (second ? first : 0),
                                          sum.before + (second ? both : first),
                                          int(2 * threadIdx.x + second)});
        key_type most = range.most - (key_type(at.bin) << shift);
        range = {most - min(most - range.least, (key_type(1) << shift) - 1), most};
        if (shift == 0 || at.through - target < slack) return range.least;
        range = {max(range.least, ~highest(~met.least)), min(range.most, highest(met.most))};
        if (range.least == range.most) return range.least;
        target -= at.before;
    }
}
