// The warpgroup's matrix instruction, at every width.
#pragma once

#include <lunatile/ptx_matrix.cuh>

#ifdef LT_SIMULATOR
#include "sim/ptx_wgmma.cuh"
#else
namespace lt::ptx {

__device__ __forceinline__ void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
__device__ __forceinline__ void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving a register's uses across this point.
__device__ __forceinline__ void pin(float &value) { asm volatile("" : "+f"(value)::"memory"); }

// An asm statement numbers its operands, so each width needs its list of accumulators written out,
// and the numbers that follow them.
// clang-format off
#define LT_D8(F, S) F(0) S(1) S(2) S(3)
#define LT_D16(F, S) LT_D8(F, S) S(4) S(5) S(6) S(7)
#define LT_D24(F, S) LT_D16(F, S) S(8) S(9) S(10) S(11)
#define LT_D32(F, S) LT_D24(F, S) S(12) S(13) S(14) S(15)
#define LT_D40(F, S) LT_D32(F, S) S(16) S(17) S(18) S(19)
#define LT_D48(F, S) LT_D40(F, S) S(20) S(21) S(22) S(23)
#define LT_D56(F, S) LT_D48(F, S) S(24) S(25) S(26) S(27)
#define LT_D64(F, S) LT_D56(F, S) S(28) S(29) S(30) S(31)
#define LT_D72(F, S) LT_D64(F, S) S(32) S(33) S(34) S(35)
#define LT_D80(F, S) LT_D72(F, S) S(36) S(37) S(38) S(39)
#define LT_D88(F, S) LT_D80(F, S) S(40) S(41) S(42) S(43)
#define LT_D96(F, S) LT_D88(F, S) S(44) S(45) S(46) S(47)
#define LT_D104(F, S) LT_D96(F, S) S(48) S(49) S(50) S(51)
#define LT_D112(F, S) LT_D104(F, S) S(52) S(53) S(54) S(55)
#define LT_D120(F, S) LT_D112(F, S) S(56) S(57) S(58) S(59)
#define LT_D128(F, S) LT_D120(F, S) S(60) S(61) S(62) S(63)
#define LT_D136(F, S) LT_D128(F, S) S(64) S(65) S(66) S(67)
#define LT_D144(F, S) LT_D136(F, S) S(68) S(69) S(70) S(71)
#define LT_D152(F, S) LT_D144(F, S) S(72) S(73) S(74) S(75)
#define LT_D160(F, S) LT_D152(F, S) S(76) S(77) S(78) S(79)
#define LT_D168(F, S) LT_D160(F, S) S(80) S(81) S(82) S(83)
#define LT_D176(F, S) LT_D168(F, S) S(84) S(85) S(86) S(87)
#define LT_D184(F, S) LT_D176(F, S) S(88) S(89) S(90) S(91)
#define LT_D192(F, S) LT_D184(F, S) S(92) S(93) S(94) S(95)
#define LT_D200(F, S) LT_D192(F, S) S(96) S(97) S(98) S(99)
#define LT_D208(F, S) LT_D200(F, S) S(100) S(101) S(102) S(103)
#define LT_D216(F, S) LT_D208(F, S) S(104) S(105) S(106) S(107)
#define LT_D224(F, S) LT_D216(F, S) S(108) S(109) S(110) S(111)
#define LT_D232(F, S) LT_D224(F, S) S(112) S(113) S(114) S(115)
#define LT_D240(F, S) LT_D232(F, S) S(116) S(117) S(118) S(119)
#define LT_D248(F, S) LT_D240(F, S) S(120) S(121) S(122) S(123)
#define LT_D256(F, S) LT_D248(F, S) S(124) S(125) S(126) S(127)
#define LT_FIRST_NAME(i) "%" #i
#define LT_NEXT_NAME(i) ", %" #i
#define LT_FIRST_OPERAND(i) "+f"(d[i])
#define LT_NEXT_OPERAND(i) , "+f"(d[i])

#define LT_WGMMA(n, shape, add, operands, ...)                                                     \
    asm volatile("{.reg .pred add; setp.ne.b32 add, %" #add ", 0;"                                 \
                 "wgmma.mma_async.sync.aligned.m64n" #n shape                                      \
                 " {" LT_D##n(LT_FIRST_NAME, LT_NEXT_NAME) "}, " operands ";}"                     \
                 : LT_D##n(LT_FIRST_OPERAND, LT_NEXT_OPERAND)                                      \
                 : "r"(int(accumulate)), "l"(b), "n"(int(TransposeA)), "n"(int(TransposeB)),       \
                   __VA_ARGS__)
#define LT_TYPES(n, add, operands, transposes, ...)                                                \
    if constexpr (is_same<T, tf32>) LT_WGMMA(n, "k8.f32.tf32.tf32", add, operands, __VA_ARGS__);   \
    else if constexpr (is_same<T, __half>)                                                         \
        LT_WGMMA(n, "k16.f32.f16.f16", add, operands transposes, __VA_ARGS__);                     \
    else LT_WGMMA(n, "k16.f32.bf16.bf16", add, operands transposes, __VA_ARGS__)
#define LT_WIDTH(n, add, ib, ta, tb, a0, a1, a2, a3)                                               \
    template <class T, bool TransposeA, bool TransposeB>                                           \
    __device__ __forceinline__ void wgmma(float (&d)[n / 2], uint64_t a, uint64_t b,               \
                                          bool accumulate) {                                       \
        LT_TYPES(n, add, "%" #a0 ", %" #ib ", add, 1, 1", ", %" #ta ", %" #tb, "l"(a));            \
    }                                                                                              \
    template <class T, bool TransposeA, bool TransposeB>                                           \
    __device__ __forceinline__ void wgmma(float (&d)[n / 2], const uint32_t *a, uint64_t b,        \
                                          bool accumulate) {                                       \
        LT_TYPES(n, add, "{%" #a0 ", %" #a1 ", %" #a2 ", %" #a3 "}, %" #ib ", add, 1, 1",          \
                 ", %" #tb, "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));                           \
    }
LT_WIDTH(8, 4, 5, 6, 7, 8, 9, 10, 11)
LT_WIDTH(16, 8, 9, 10, 11, 12, 13, 14, 15)
LT_WIDTH(24, 12, 13, 14, 15, 16, 17, 18, 19)
LT_WIDTH(32, 16, 17, 18, 19, 20, 21, 22, 23)
LT_WIDTH(40, 20, 21, 22, 23, 24, 25, 26, 27)
LT_WIDTH(48, 24, 25, 26, 27, 28, 29, 30, 31)
LT_WIDTH(56, 28, 29, 30, 31, 32, 33, 34, 35)
LT_WIDTH(64, 32, 33, 34, 35, 36, 37, 38, 39)
LT_WIDTH(72, 36, 37, 38, 39, 40, 41, 42, 43)
LT_WIDTH(80, 40, 41, 42, 43, 44, 45, 46, 47)
LT_WIDTH(88, 44, 45, 46, 47, 48, 49, 50, 51)
LT_WIDTH(96, 48, 49, 50, 51, 52, 53, 54, 55)
LT_WIDTH(104, 52, 53, 54, 55, 56, 57, 58, 59)
LT_WIDTH(112, 56, 57, 58, 59, 60, 61, 62, 63)
LT_WIDTH(120, 60, 61, 62, 63, 64, 65, 66, 67)
LT_WIDTH(128, 64, 65, 66, 67, 68, 69, 70, 71)
LT_WIDTH(136, 68, 69, 70, 71, 72, 73, 74, 75)
LT_WIDTH(144, 72, 73, 74, 75, 76, 77, 78, 79)
LT_WIDTH(152, 76, 77, 78, 79, 80, 81, 82, 83)
LT_WIDTH(160, 80, 81, 82, 83, 84, 85, 86, 87)
LT_WIDTH(168, 84, 85, 86, 87, 88, 89, 90, 91)
LT_WIDTH(176, 88, 89, 90, 91, 92, 93, 94, 95)
LT_WIDTH(184, 92, 93, 94, 95, 96, 97, 98, 99)
LT_WIDTH(192, 96, 97, 98, 99, 100, 101, 102, 103)
LT_WIDTH(200, 100, 101, 102, 103, 104, 105, 106, 107)
LT_WIDTH(208, 104, 105, 106, 107, 108, 109, 110, 111)
LT_WIDTH(216, 108, 109, 110, 111, 112, 113, 114, 115)
LT_WIDTH(224, 112, 113, 114, 115, 116, 117, 118, 119)
LT_WIDTH(232, 116, 117, 118, 119, 120, 121, 122, 123)
LT_WIDTH(240, 120, 121, 122, 123, 124, 125, 126, 127)
LT_WIDTH(248, 124, 125, 126, 127, 128, 129, 130, 131)
LT_WIDTH(256, 128, 129, 130, 131, 132, 133, 134, 135)
// clang-format on

} // namespace lt::ptx
#endif
