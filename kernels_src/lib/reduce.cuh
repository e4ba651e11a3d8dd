// Reductions over the lanes of a warp and the threads of a block.
#pragma once

namespace lt {

// Any plain value from the lane whose number differs from this one's by `distance`'s bits.
template <class T>
__device__ __forceinline__ T shuffle_xor(const T &value, int distance) {
    vec<uint32_t, (sizeof(T) + 3) / 4> words = {};
    memcpy(&words, &value, sizeof value);
#pragma unroll
    for (int i = 0; i < int(sizeof words / 4); i++)
        words[i] = __shfl_xor_sync(all_lanes, words[i], distance);
    T other;
    memcpy(&other, &words, sizeof other);
    return other;
}

// Each group of `lanes` adjacent lanes (a power of two) gets its own result, in all of its lanes.
// The whole warp calls it.
template <class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine, int lanes = 32) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        if (distance < lanes) value = combine(value, shuffle_xor(value, distance));
    return value;
}

// The result over a one-dimensional block of a power of two of warps, in all of its threads.
template <class T, class Combine>
__device__ __forceinline__ T block_reduce(T value, Combine combine) {
    __shared__ T of_warp[32];
    int warps = blockDim.x / 32;
    value = warp_reduce(value, combine);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[threadIdx.x & (warps - 1)];
    __syncthreads();
    return warp_reduce(value, combine, warps);
}

} // namespace lt
