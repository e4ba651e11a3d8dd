// A warp's instructions on 8 x 8 matrices of 16-bit elements, and the tensor cores' tf32.
#pragma once

#include <lunatile/ptx_sync.cuh>

#ifdef LT_SIMULATOR
#include "sim/ptx_matrix.cuh"
#else
namespace lt::ptx {

// To nearest even, as TMA does.
__device__ __forceinline__ uint32_t round_to_tf32(float value) {
    uint32_t bits;
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return bits;
}

// Four matrices. Lanes 8i to 8i + 7 give the rows of the i-th, and words[i] holds a pair of it.
template <bool Transpose>
__device__ __forceinline__ void load_matrices(uint32_t *words, const void *row) {
#define LT_LDMATRIX(option)                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0, %1, %2, %3}, [%4];"      \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])                  \
                 : "r"(shared_address(row))                                                        \
                 : "memory")
    if constexpr (Transpose) LT_LDMATRIX(".trans");
    else LT_LDMATRIX("");
#undef LT_LDMATRIX
}

template <bool Transpose>
__device__ __forceinline__ void store_matrices(void *row, const uint32_t *words) {
#define LT_STMATRIX(option)                                                                        \
    asm volatile("stmatrix.sync.aligned.m8n8.x4" option ".shared.b16 [%0], {%1, %2, %3, %4};"      \
                 :                                                                                 \
                 : "r"(shared_address(row)), "r"(words[0]), "r"(words[1]), "r"(words[2]),          \
                   "r"(words[3])                                                                   \
                 : "memory")
    if constexpr (Transpose) LT_STMATRIX(".trans");
    else LT_STMATRIX("");
#undef LT_STMATRIX
}

// sums += a b', all three 16 x 16.
template <class T>
__device__ __forceinline__ void mma(float *sums, const uint32_t *a, const uint32_t *b) {
#define LT_MMA(types)                                                                              \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." types                                             \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                     \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[half]), "r"(b[half + 2]))
#pragma unroll
    for (int half = 0; half < 2; half++, sums += 4) {
        if constexpr (is_same<T, __half>) LT_MMA("f16.f16");
        else LT_MMA("bf16.bf16");
    }
#undef LT_MMA
}

} // namespace lt::ptx
#endif

namespace lt {

// A float32 rounded to the 11 bits that the tensor cores read. They would truncate it.
struct tf32 {
    uint32_t bits;
    tf32() = default;
    __device__ __forceinline__ tf32(float value) : bits(ptx::round_to_tf32(value)) {}
    __device__ __forceinline__ operator float() const { return __uint_as_float(bits); }
};

} // namespace lt
