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

namespace detail {
// The result over the first `count` lanes, in lane 0.
template <class T, class Combine>
__device__ __forceinline__ T reduce_first_lanes(T value, Combine combine, int lane, int count) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) {
        T other = shuffle_xor(value, distance);
        if ((lane | distance) < count) value = combine(value, other);
    }
    return value;
}
} // namespace detail

// The result over a block of any shape, in all of its threads.
template <class T, class Combine>
__device__ __forceinline__ T block_reduce(T value, Combine combine) {
    __shared__ T of_warp[32], of_block;
    int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    int threads = blockDim.x * blockDim.y * blockDim.z, warps = (threads + 31) / 32;
    int lane = thread % 32;
    value = detail::reduce_first_lanes(value, combine, lane, threads - (thread - lane));
    if (lane == 0) of_warp[thread / 32] = value;
    __syncthreads();
    if (thread < 32) {
        value = detail::reduce_first_lanes(of_warp[least(lane, warps - 1)], combine, lane, warps);
        if (lane == 0) of_block = value;
    }
    __syncthreads();
    return of_block;
}

} // namespace lt
