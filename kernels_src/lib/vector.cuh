// Loads and stores of N elements, as wide as an alignment allows.
//
// `Align` is that of the start of a row, such as LT_ALIGN(x). The pointer must lie a multiple of N
// elements past such a start.
#pragma once

#include <lunatile/ptx_memory.cuh>

namespace lt {

// The bytes that one access moves.
template <class T, int N, int Align>
constexpr int access_bytes =
    greatest<int>(sizeof(T), least<int>(Align, (N * sizeof(T)) & -(N * sizeof(T))));

template <int Align, class T>
__device__ __forceinline__ T *assume_aligned(T *pointer) {
    return (T *)__builtin_assume_aligned((const void *)pointer, Align);
}

template <int N, int Align, class T>
__device__ __forceinline__ vec<T, N> load(const T *pointer) {
    constexpr int bytes = access_bytes<T, N, Align>, count = N * sizeof(T) / bytes;
    vec<bits_of<bytes>, count> words;
#pragma unroll
    for (int i = 0; i < count; i++) words[i] = ((const bits_of<bytes> *)pointer)[i];
    return bit_cast<vec<T, N>>(words);
}

template <int Align, class T, int N>
__device__ __forceinline__ void store(T *pointer, const vec<T, N> &values) {
    constexpr int bytes = access_bytes<T, N, Align>, count = N * sizeof(T) / bytes;
    auto words = bit_cast<vec<bits_of<bytes>, count>>(values);
#pragma unroll
    for (int i = 0; i < count; i++) {
        if constexpr (bytes == 16) ptx::store_granule((uint4 *)pointer + i, words[i]);
        else ((bits_of<bytes> *)pointer)[i] = words[i];
    }
}

// For the end of a row, where only `remaining` elements exist; the others read as `fill`.
template <int N, int Align, class T>
__device__ __forceinline__ vec<T, N> load(const T *pointer, int64_t remaining,
                                          choose<true, T, T> fill = T()) {
    if (remaining >= N) return load<N, Align>(pointer);
    vec<T, N> values;
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = i < remaining ? pointer[i] : fill;
    return values;
}

template <int Align, class T, int N>
__device__ __forceinline__ void store(T *pointer, const vec<T, N> &values, int64_t remaining) {
    if (remaining >= N) return store<Align>(pointer, values);
#pragma unroll
    for (int i = 0; i < N; i++)
        if (i < remaining) pointer[i] = values[i];
}

// The 16 bytes that start `offset` (0 to 15) bytes into `low` and run on into `high`.
__device__ __forceinline__ uint4 shift_bytes(uint4 low, uint4 high, int offset) {
    uint32_t word[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; i++) word[i] = offset & 8 ? word[i + 2] : word[i];
#pragma unroll
    for (int i = 0; i < 5; i++) word[i] = offset & 4 ? word[i + 1] : word[i];
#pragma unroll
    for (int i = 0; i < 4; i++) word[i] = __funnelshift_r(word[i], word[i + 1], 8 * offset);
    return make_uint4(word[0], word[1], word[2], word[3]);
}

// Under LUNATILE_EXACT_LOADS nothing reads past its elements, which initcheck would report.
#ifndef LT_EXACT_LOADS
#define LT_EXACT_LOADS false
#endif

// load_shifted in two steps, so that several loads can start before the first is waited for.
template <int N, int Align, class T>
struct started_load {
    static constexpr int BYTES = N * sizeof(T);
    static constexpr bool BY_GRANULES =
                              !LT_EXACT_LOADS && (BYTES == 16 || (N > 1 && 16 % BYTES == 0)),
                          ALIGNED = Align >= BYTES;
    // Words, as narrow elements would be unpacked, and so waited for, at once.
    choose<BY_GRANULES, uint4, vec<T, N>> low = {};
    uint4 high = {};
    int offset = 0;

    __device__ __forceinline__ void start(const T *pointer, int remaining = N) {
        if constexpr (!BY_GRANULES) {
            low = load<N, Align>(pointer, remaining);
        } else {
            offset = uintptr_t(pointer) & (ALIGNED ? 16 - BYTES : 15);
            const char *granule = (const char *)pointer - offset;
            if (remaining > 0) low = ptx::load_granule(granule);
            if (!ALIGNED && offset + greatest(least(remaining, N), 0) * int(sizeof(T)) > 16)
                high = ptx::load_granule(granule + 16);
        }
    }

    // In place of start: every element is this one.
    __device__ __forceinline__ void repeat(T value) {
        vec<T, sizeof low / sizeof(T)> all;
#pragma unroll
        for (int i = 0; i < int(sizeof low / sizeof(T)); i++) all[i] = value;
        low = bit_cast<decltype(low)>(all);
    }

    __device__ __forceinline__ vec<T, N> values() const {
        if constexpr (!BY_GRANULES) return low;
        else
            return bit_cast<vec<vec<T, N>, 16 / BYTES>>(
                shift_bytes(low, high, offset & (ALIGNED ? 16 - BYTES : 15)))[0];
    }
};

// As load, for global memory that the kernel does not write. Sixteen bytes at any address take two
// aligned loads and a shift, where load would fall back to as many as sixteen. Elements past
// `remaining`, which may be 0 or less, are arbitrary.
template <int N, int Align, class T>
__device__ __forceinline__ vec<T, N> load_shifted(const T *pointer, int remaining = N) {
    started_load<N, Align, T> loading;
    loading.start(pointer, remaining);
    return loading.values();
}

} // namespace lt
