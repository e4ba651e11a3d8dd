// CUDA's math functions and scalar intrinsics, on the host's libm.
#pragma once

#include "sim/language.cuh"

#define SIM_MATH(name, declared, passed)                                                           \
    extern "C" double name declared(double);                                                       \
    extern "C" float name##f declared(float);                                                      \
    inline float name declared(float) { return name##f passed; }
#define SIM_ONE(T) (T x)
#define SIM_TWO(T) (T x, T y)
#define SIM_THREE(T) (T x, T y, T z)
#define SIM_SCALED(T) (T x, int y)
#define SIM_UNARY(name) SIM_MATH(name, SIM_ONE, (x))
#define SIM_BINARY(name) SIM_MATH(name, SIM_TWO, (x, y))
#define SIM_FAST(name)                                                                             \
    inline float __##name##f(float x) { return name##f(x); }
// clang-format off
SIM_UNARY(sqrt) SIM_UNARY(cbrt) SIM_UNARY(exp) SIM_UNARY(exp2) SIM_UNARY(exp10) SIM_UNARY(expm1)
SIM_UNARY(log) SIM_UNARY(log2) SIM_UNARY(log10) SIM_UNARY(log1p) SIM_UNARY(sin) SIM_UNARY(cos)
SIM_UNARY(tan) SIM_UNARY(asin) SIM_UNARY(acos) SIM_UNARY(atan) SIM_UNARY(sinh) SIM_UNARY(cosh)
SIM_UNARY(tanh) SIM_UNARY(asinh) SIM_UNARY(acosh) SIM_UNARY(atanh) SIM_UNARY(erf) SIM_UNARY(erfc)
SIM_UNARY(lgamma) SIM_UNARY(tgamma) SIM_UNARY(fabs) SIM_UNARY(floor) SIM_UNARY(ceil)
SIM_UNARY(trunc) SIM_UNARY(round) SIM_UNARY(rint) SIM_UNARY(nearbyint)
SIM_BINARY(pow) SIM_BINARY(atan2) SIM_BINARY(hypot) SIM_BINARY(fmod) SIM_BINARY(remainder)
SIM_BINARY(fmin) SIM_BINARY(fmax) SIM_BINARY(fdim) SIM_BINARY(copysign) SIM_BINARY(nextafter)
SIM_MATH(fma, SIM_THREE, (x, y, z)) SIM_MATH(ldexp, SIM_SCALED, (x, y))
SIM_MATH(scalbn, SIM_SCALED, (x, y))
SIM_FAST(exp) SIM_FAST(exp10) SIM_FAST(log) SIM_FAST(log2) SIM_FAST(log10) SIM_FAST(sin)
SIM_FAST(cos) SIM_FAST(tan) SIM_FAST(tanh)
    // clang-format on

    extern "C" float frexpf(float, int *);
extern "C" double frexp(double, int *);
extern "C" long lroundf(float), lround(double), lrintf(float), lrint(double), clock();
inline long long clock64() { return clock(); }
inline double normcdf(double x) { return erfc(-x / sqrt(2.0)) / 2; }
inline float normcdff(float x) { return normcdf(x); }
inline float pow(float x, int y) { return powf(x, y); }
inline double pow(double x, int y) { return pow(x, double(y)); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(double(x)); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double sinpi(double x) { return sin(3.14159265358979323846 * remainder(x, 2.0)); }
inline double cospi(double x) { return sinpi(x + 0.5); }
inline float sinpif(float x) { return sinpi(x); }
inline float cospif(float x) { return cospi(x); }
inline void sincos(double x, double *s, double *c) { *s = sin(x), *c = cos(x); }
inline void sincosf(float x, float *s, float *c) { *s = sinf(x), *c = cosf(x); }
inline void __sincosf(float x, float *s, float *c) { sincosf(x, s, c); }
inline float __powf(float x, float y) { return powf(x, y); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
inline bool isnan(double x) { return x != x; }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool signbit(double x) { return __builtin_signbit(x); }

#define SIM_NEAREST(letter, T)                                                                     \
    inline T __##letter##add_rn(T x, T y) { return x + y; }                                        \
    inline T __##letter##sub_rn(T x, T y) { return x - y; }                                        \
    inline T __##letter##mul_rn(T x, T y) { return x * y; }                                        \
    inline T __##letter##div_rn(T x, T y) { return x / y; }                                        \
    inline T __##letter##rcp_rn(T x) { return 1 / x; }                                             \
    inline T __##letter##sqrt_rn(T x) { return sqrt(x); }
SIM_NEAREST(f, float)
SIM_NEAREST(d, double)

// Mixed arguments convert as in arithmetic, and a NaN loses.
template <class A, class B>
auto min(A a, B b) -> decltype(a + b) {
    decltype(a + b) x = a, y = b;
    return y < x || x != x ? y : x;
}
template <class A, class B>
auto max(A a, B b) -> decltype(a + b) {
    decltype(a + b) x = a, y = b;
    return y > x || x != x ? y : x;
}
template <class T>
auto abs(T x) -> decltype(+x) {
    return x > 0 ? +x : 0 - x;
}
inline long long llabs(long long x) { return abs(x); }
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }

#define SIM_REINTERPRET(name, To, From)                                                            \
    inline To name(From x) { return __builtin_bit_cast(To, x); }
SIM_REINTERPRET(__float_as_int, int, float)
SIM_REINTERPRET(__float_as_uint, unsigned, float)
SIM_REINTERPRET(__int_as_float, float, int)
SIM_REINTERPRET(__uint_as_float, float, unsigned)
SIM_REINTERPRET(__double_as_longlong, long long, double)
SIM_REINTERPRET(__longlong_as_double, double, long long)

namespace lt::sim {
inline long double clamp(long double x, long double low, long double high) {
    return x != x ? 0 : min(max(x, low), high);
}
inline float toward_zero(long double exact) {
    float nearest = exact;
    return abs((long double)nearest) > abs(exact) ? nextafterf(nearest, 0) : nearest;
}
} // namespace lt::sim

#define SIM_TO_INTEGER(name, To, low, high)                                                        \
    inline To name##_rn(double x) { return lt::sim::clamp(rint(x), low, high); }                   \
    inline To name##_rz(double x) { return lt::sim::clamp(trunc(x), low, high); }                  \
    inline To name##_rd(double x) { return lt::sim::clamp(floor(x), low, high); }                  \
    inline To name##_ru(double x) { return lt::sim::clamp(ceil(x), low, high); }
SIM_TO_INTEGER(__float2int, int, -0x1p31L, 0x1p31L - 1)
SIM_TO_INTEGER(__double2int, int, -0x1p31L, 0x1p31L - 1)
SIM_TO_INTEGER(__float2uint, unsigned, 0, 0x1p32L - 1)
SIM_TO_INTEGER(__float2ll, long long, -0x1p63L, 0x1p63L - 1)
SIM_TO_INTEGER(__float2ull, unsigned long long, 0, 0x1p64L - 1)

#define SIM_TO_FLOAT(name, From)                                                                   \
    inline float name##_rn(From x) { return x; }                                                   \
    inline float name##_rz(From x) { return lt::sim::toward_zero(x); }
SIM_TO_FLOAT(__int2float, int)
SIM_TO_FLOAT(__uint2float, unsigned)
SIM_TO_FLOAT(__ll2float, long long)
SIM_TO_FLOAT(__double2float, double)

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) >> shift % 32;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) << shift % 32 >> 32;
}

inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++) reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned picked = 0;
    for (int i = 0; i < 4; i++) picked |= (bytes >> 8 * (selectors >> 4 * i & 7) & 255) << 8 * i;
    return picked;
}

#define SIM_DOT_PRODUCT(T, Byte)                                                                   \
    inline T __dp4a(T a, T b, T sum) {                                                             \
        for (int shift = 0; shift < 32; shift += 8) sum += Byte(a >> shift) * Byte(b >> shift);    \
        return sum;                                                                                \
    }
SIM_DOT_PRODUCT(int, (signed char))
SIM_DOT_PRODUCT(unsigned, (unsigned char))
