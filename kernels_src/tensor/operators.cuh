// The scalar operators of elementwise arithmetic. Integers wrap, and NaN propagates.
#pragma once

namespace op {

template <class T>
using wrapping = lt::choose<lt::is_float<T>, T, lt::bits_of<sizeof(T) < 4 ? 4 : sizeof(T)>>;

#define DEFINE(name, parameters, ...)                                                              \
    template <class T>                                                                             \
    __device__ __forceinline__ auto name parameters {                                              \
        return __VA_ARGS__;                                                                        \
    }
DEFINE(copy, (T a), a)
DEFINE(neg, (T a), T(-wrapping<T>(a)))
DEFINE(abs, (T a), a > T(0) ? a : T(wrapping<T>(0) - wrapping<T>(a)))
DEFINE(exp, (T a), ::exp(a))
DEFINE(log, (T a), ::log(a))
DEFINE(sqrt, (T a), ::sqrt(a))
DEFINE(tanh, (T a), ::tanh(a))
DEFINE(add, (T a, T b), T(wrapping<T>(a) + wrapping<T>(b)))
DEFINE(sub, (T a, T b), T(wrapping<T>(a) - wrapping<T>(b)))
DEFINE(mul, (T a, T b), T(wrapping<T>(a) * wrapping<T>(b)))
DEFINE(div, (T a, T b), a / b)
DEFINE(minimum, (T a, T b), a < b || a != a ? a : b)
DEFINE(maximum, (T a, T b), a > b || a != a ? a : b)
DEFINE(eq, (T a, T b), a == b)
DEFINE(ne, (T a, T b), a != b)
DEFINE(less, (T a, T b), a < b)
DEFINE(le, (T a, T b), a <= b)
DEFINE(gt, (T a, T b), a > b)
DEFINE(ge, (T a, T b), a >= b)
DEFINE(where, (bool condition, T a, T b), condition ? a : b)
#undef DEFINE

// The exponential never overflows, so that tiny results keep their digits.
template <class T>
__device__ __forceinline__ T sigmoid(T a) {
    T small = ::exp(-::fabs(a));
    return (a < 0 ? small : T(1)) / (1 + small);
}

// A negative integer power truncates toward zero.
template <class T>
__device__ __forceinline__ T pow(T a, T b) {
    if constexpr (lt::is_float<T>) {
        return ::pow(a, b);
    } else {
        if (b < T(0) && a != T(1) && a != T(-1)) return 0;
        wrapping<T> result = 1, base = a;
        for (wrapping<T> exponent = b; exponent; exponent >>= 1, base *= base)
            if (exponent & 1) result *= base;
        return T(result);
    }
}

} // namespace op
