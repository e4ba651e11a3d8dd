// The 16-bit floats under CUDA's names, with their conversions. <cuda_fp16.h> adds the arithmetic.
#pragma once

#include <lunatile/ptx_half.cuh>

namespace lt::detail {

// A float that rounds to 16 bits as `value` itself would: an inexact one gets an odd last bit.
template <class T>
__device__ __forceinline__ float round_to_odd(T value) {
    if constexpr (is_same<T, double>) {
        float truncated = __double2float_rz(value);
        return __uint_as_float(__float_as_uint(truncated) | (double(truncated) != value));
    } else if constexpr (is_any_of<T, uint64_t, unsigned long>) {
        return round_to_odd(double(value));
    } else if constexpr (is_integer<T> && sizeof(T) > 2) {
        float truncated = __ll2float_rz(value);
        return __uint_as_float(__float_as_uint(truncated) | (int64_t(truncated) != value));
    } else {
        return float(value);
    }
}

} // namespace lt::detail

#define LT_HALF_TYPES(Half, Pair, Brain)                                                           \
    struct Half {                                                                                  \
        uint16_t bits;                                                                             \
        Half() = default;                                                                          \
        template <class T, class = decltype(float(*(T *)0))>                                       \
        __device__ __forceinline__ Half(T value)                                                   \
            : bits(lt::ptx::narrow<Brain>(lt::detail::round_to_odd(value))) {}                     \
        __device__ __forceinline__ operator float() const { return lt::ptx::widen<Brain>(bits); }  \
    };                                                                                             \
    struct __align__(4) Pair {                                                                     \
        Half x, y;                                                                                 \
    };
LT_HALF_TYPES(__half, __half2, false)
LT_HALF_TYPES(__nv_bfloat16, __nv_bfloat162, true)
#undef LT_HALF_TYPES

namespace lt {

template <class T>
constexpr bool is_half = is_any_of<T, __half, __nv_bfloat16>;
template <class T>
constexpr bool is_float = is_half<T> || is_any_of<T, float, double>;

// Two floats rounded to T, in one register with `low` first.
template <class T>
__device__ __forceinline__ uint32_t pack(float low, float high) {
    static_assert(is_half<T>, "pack makes pairs of float16 or bfloat16");
    return ptx::narrow_pair<is_same<T, __nv_bfloat16>>(low, high);
}

// As a cast, but a float that an integer type cannot hold gives the nearest limit, and NaN gives 0.
template <class To, class From>
__device__ __forceinline__ To convert(From value) {
    if constexpr (is_same<To, From>) {
        return value;
    } else if constexpr (is_half<From>) {
        return convert<To>(float(value));
    } else if constexpr (is_integer<To> && is_float<From>) {
        constexpr To highest = To(~0ull >> (64 - 8 * sizeof(To) + (To(-1) < To(0))));
        constexpr To lowest = To(~highest);
        return value >= From(highest)  ? highest
               : value <= From(lowest) ? lowest
               : value == value        ? To(value)
                                       : To(0);
    } else {
        return To(value);
    }
}

} // namespace lt
