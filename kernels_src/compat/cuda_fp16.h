// Arithmetic and named conversions for float16 and bfloat16. The prelude has the types.
#pragma once

using half = __half;
using half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

namespace lt::detail {

template <class Pair>
constexpr bool is_pair = is_any_of<Pair, __half2, __nv_bfloat162>;

template <bool Allowed, class Result>
struct only_if {};
template <class Result>
struct only_if<true, Result> {
    using type = Result;
};
template <class T, class Result = T>
using if_half = typename only_if<is_half<T>, Result>::type;
template <class T, class Result = T>
using if_pair = typename only_if<is_pair<T>, Result>::type;
template <class T, class Result = T>
using if_either = typename only_if<is_half<T> || is_pair<T>, Result>::type;

} // namespace lt::detail

#define LT_GENERIC(kind, ...)                                                                      \
    template <class T>                                                                             \
    __device__ __forceinline__ lt::detail::kind<T, __VA_ARGS__>

#define LT_CONVERSIONS(name, Half, Pair)                                                           \
    __device__ inline Half __float2##name(float x) { return x; }                                   \
    __device__ inline Half __float2##name##_rn(float x) { return x; }                              \
    __device__ inline Half __double2##name(double x) { return x; }                                 \
    __device__ inline Half __int2##name##_rn(int x) { return x; }                                  \
    __device__ inline float __##name##2##float(Half x) { return x; }                               \
    __device__ inline int __##name##2##int_rn(Half x) { return __float2int_rn(x); }                \
    __device__ inline Pair __floats2##name##2_rn(float x, float y) {                               \
        return lt::bit_cast<Pair>(lt::pack<Half>(x, y));                                           \
    }                                                                                              \
    __device__ inline Pair __float2##name##2_rn(float x) { return __floats2##name##2_rn(x, x); }   \
    __device__ inline Pair __float22##name##2_rn(float2 v) {                                       \
        return __floats2##name##2_rn(v.x, v.y);                                                    \
    }                                                                                              \
    __device__ inline float2 __##name##22##float2(Pair v) { return make_float2(v.x, v.y); }        \
    __device__ inline Pair make_##name##2(Half x, Half y) { return {x, y}; }                       \
    __device__ inline Pair __halves2##name##2(Half x, Half y) { return {x, y}; }                   \
    __device__ inline Pair __##name##2##name##2(Half x) { return {x, x}; }                         \
    __device__ inline Half __low2##name(Pair v) { return v.x; }                                    \
    __device__ inline Half __high2##name(Pair v) { return v.y; }                                   \
    __device__ inline float __low2float(Pair v) { return v.x; }                                    \
    __device__ inline float __high2float(Pair v) { return v.y; }                                   \
    __device__ inline uint16_t __##name##_as_ushort(Half x) { return x.bits; }                     \
    __device__ inline Half __ushort_as_##name(uint16_t bits) { return lt::bit_cast<Half>(bits); }
LT_CONVERSIONS(half, __half, __half2)
LT_CONVERSIONS(bfloat16, __nv_bfloat16, __nv_bfloat162)
#undef LT_CONVERSIONS

LT_GENERIC(if_pair, T) __hfma2(T a, T b, T c) {
    using lt::bit_cast;
    return bit_cast<T>(lt::ptx::fma_pair<lt::is_same<T, __nv_bfloat162>>(
        bit_cast<uint32_t>(a), bit_cast<uint32_t>(b), bit_cast<uint32_t>(c)));
}
LT_GENERIC(if_half, T) __hfma(T a, T b, T c) {
    return lt::bit_cast<T>(
        uint16_t(lt::ptx::fma_pair<lt::is_same<T, __nv_bfloat16>>(a.bits, b.bits, c.bits)));
}
LT_GENERIC(if_pair, T) __hadd2(T a, T b) { return __hfma2(a, T{1.0f, 1.0f}, b); }
LT_GENERIC(if_pair, T) __hsub2(T a, T b) { return __hfma2(b, T{-1.0f, -1.0f}, a); }
LT_GENERIC(if_pair, T) __hmul2(T a, T b) { return __hfma2(a, b, T{-0.0f, -0.0f}); }
LT_GENERIC(if_pair, T) __h2div(T a, T b) { return {a.x / float(b.x), a.y / float(b.y)}; }
LT_GENERIC(if_pair, T) __hneg2(T a) { return {-float(a.x), -float(a.y)}; }
LT_GENERIC(if_pair, T) __hmax2(T a, T b) { return {fmaxf(a.x, b.x), fmaxf(a.y, b.y)}; }
LT_GENERIC(if_pair, T) __hmin2(T a, T b) { return {fminf(a.x, b.x), fminf(a.y, b.y)}; }

// float has over twice the precision, so rounding its result again is still correct rounding.
#define LT_ARITHMETIC(op, name, pair_name)                                                         \
    LT_GENERIC(if_half, T) name(T a, T b) { return float(a) op float(b); }                         \
    LT_GENERIC(if_half, T) operator op(T a, T b) { return name(a, b); }                            \
    LT_GENERIC(if_pair, T) operator op(T a, T b) { return pair_name(a, b); }                       \
    LT_GENERIC(if_either, T &) operator op## = (T & a, lt::choose<true, T, T> b) {                 \
        return a = a op b;                                                                         \
    }
LT_ARITHMETIC(+, __hadd, __hadd2)
LT_ARITHMETIC(-, __hsub, __hsub2)
LT_ARITHMETIC(*, __hmul, __hmul2)
LT_ARITHMETIC(/, __hdiv, __h2div)
#undef LT_ARITHMETIC

LT_GENERIC(if_half, T) __hneg(T a) { return -float(a); }
LT_GENERIC(if_half, T) operator-(T a) { return __hneg(a); }
LT_GENERIC(if_half, T) __habs(T a) { return fabsf(a); }
LT_GENERIC(if_half, T) __hmax(T a, T b) { return fmaxf(a, b); }
LT_GENERIC(if_half, T) __hmin(T a, T b) { return fminf(a, b); }
LT_GENERIC(if_half, T) hexp(T a) { return expf(a); }
LT_GENERIC(if_half, T) hlog(T a) { return logf(a); }
LT_GENERIC(if_half, T) hsqrt(T a) { return sqrtf(a); }
LT_GENERIC(if_half, T) hrsqrt(T a) { return rsqrtf(a); }
LT_GENERIC(if_half, bool) __heq(T a, T b) { return a == b; }
LT_GENERIC(if_half, bool) __hne(T a, T b) { return a < b || a > b; }
LT_GENERIC(if_half, bool) __hlt(T a, T b) { return a < b; }
LT_GENERIC(if_half, bool) __hle(T a, T b) { return a <= b; }
LT_GENERIC(if_half, bool) __hgt(T a, T b) { return a > b; }
LT_GENERIC(if_half, bool) __hge(T a, T b) { return a >= b; }
LT_GENERIC(if_half, bool) __hisnan(T a) { return a != a; }
LT_GENERIC(if_either, T) atomicAdd(T *address, lt::choose<true, T, T> value) {
    using bits = lt::bits_of<sizeof(T)>;
    for (bits expected = 0;;) {
        bits sum = lt::bit_cast<bits>(lt::bit_cast<T>(expected) + value);
        bits found = atomicCAS((bits *)address, expected, sum);
        if (found == expected) return lt::bit_cast<T>(found);
        expected = found;
    }
}
#undef LT_GENERIC
