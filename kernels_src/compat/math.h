// The functions are built in; this adds the constants and the names in std.
#pragma once

#define HUGE_VALF INFINITY
#define HUGE_VAL double(INFINITY)
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

namespace std {
using ::abs, ::ceil, ::copysign, ::cos, ::erf, ::exp, ::exp2, ::expm1, ::fabs, ::floor, ::fma;
using ::fmax, ::fmin, ::fmod, ::isfinite, ::isinf, ::isnan, ::log, ::log1p, ::log2, ::pow;
using ::round, ::sin, ::sqrt, ::tan, ::tanh, ::trunc;
} // namespace std
