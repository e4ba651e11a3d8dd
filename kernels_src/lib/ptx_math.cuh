// Arithmetic that CUDA's functions would surround with checks.
#pragma once

namespace lt::ptx {

// Within 2 units in the last place. A result below float32's normal range is 0.
__device__ __forceinline__ float exp2(float x) {
#ifdef LT_SIMULATOR
    return x < -126 ? 0 : exp2f(x);
#else
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#endif
}

// The larger, or with Least the smaller. A NaN wins, where fmaxf would drop it.
template <bool Least>
__device__ __forceinline__ float extreme(float a, float b) {
#ifdef LT_SIMULATOR
    return a != a || (Least ? a < b : a > b) ? a : b;
#else
    if constexpr (Least) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    else asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#endif
}

} // namespace lt::ptx
