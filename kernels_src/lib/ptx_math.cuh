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

} // namespace lt::ptx
