// The instructions behind the 16-bit floats. `Brain` chooses bfloat16 over float16.
#pragma once

#include <lunatile/types.cuh>

#ifdef LT_SIMULATOR
#include "sim/ptx_half.cuh"
#else
namespace lt::ptx {

template <bool Brain>
__device__ __forceinline__ float widen(uint16_t bits) {
    float value = __uint_as_float(uint32_t(bits) << 16);
    if constexpr (!Brain) asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

template <bool Brain>
__device__ __forceinline__ uint16_t narrow(float value) {
    uint16_t bits;
    if constexpr (Brain) asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    else asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

template <bool Brain>
__device__ __forceinline__ uint32_t narrow_pair(float low, float high) {
    uint32_t bits;
    if constexpr (Brain) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

template <bool Brain>
__device__ __forceinline__ uint32_t fma_pair(uint32_t a, uint32_t b, uint32_t c) {
    if constexpr (Brain) asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    else asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
}

} // namespace lt::ptx
#endif
