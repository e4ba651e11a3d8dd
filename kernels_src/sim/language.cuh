// CUDA's keywords, built-in variables and vector types, for the host compiler.
#pragma once

#include "sim/hooks.cuh"

#define __host__
#define __device__
#define __global__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __shared__ thread_local
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __maxnreg__(count)
// The bound becomes that many no-op instructions at the kernel's entry, where they can be counted.
// The sum makes g++ fold a named constant, on which it would otherwise crash.
#define __launch_bounds__(threads, ...) __attribute__((patchable_function_entry((threads) + 0)))
#define __cluster_dims__(...)                                                                      \
    _Pragma("GCC error \"give the cluster in the launch's table instead\"")
#define NULL 0
#define offsetof __builtin_offsetof

namespace lt::sim {
template <size_t Bytes>
constexpr size_t alignment_of() {
    return Bytes;
}
template <class T>
constexpr size_t alignment_of() {
    return alignof(T);
}
} // namespace lt::sim
// CUDA lets alignas follow __shared__, where only an attribute can stand for g++.
#define alignas(...) __align__((::lt::sim::alignment_of<__VA_ARGS__>()))

#define SIM_VECTORS(name, T)                                                                       \
    struct name##1 { T x; };                                                                       \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                           \
    struct name##3 { T x, y, z; };                                                                 \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                \
    inline name##1 make_##name##1(T x) { return {x}; }                                             \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                     \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                             \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIM_VECTORS(char, signed char)
SIM_VECTORS(uchar, unsigned char)
SIM_VECTORS(short, short)
SIM_VECTORS(ushort, unsigned short)
SIM_VECTORS(int, int)
SIM_VECTORS(uint, unsigned)
SIM_VECTORS(longlong, long long)
SIM_VECTORS(ulonglong, unsigned long long)
SIM_VECTORS(float, float)
SIM_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 index) : dim3(index.x, index.y, index.z) {}
};

#define threadIdx ((const uint3 &)lt_sim_module.thread)
#define blockIdx ((const uint3 &)lt_sim_module.block)
#define blockDim ((const dim3 &)lt_sim_module.block_size)
#define gridDim ((const dim3 &)lt_sim_module.grid_size)
constexpr int warpSize = 32;

extern "C" int printf(const char *format, ...);

SIM_UNCHECKED inline void *memcpy(void *to, const void *from, size_t size) {
    lt::sim::access(from, size, false);
    lt::sim::access(to, size, true);
    return __builtin_memmove(to, from, size);
}

SIM_UNCHECKED inline void *memset(void *to, int byte, size_t size) {
    lt::sim::access(to, size, true);
    return __builtin_memset(to, byte, size);
}

#define assert(condition)                                                                          \
    ((condition) ? void()                                                                          \
                 : SIM_FAULT("assertion failed at %s:%d: %s", __FILE__, __LINE__, #condition))
#define __builtin_assume(condition) assert(condition)
#define __assume(condition) assert(condition)
[[noreturn]] inline void __trap() { SIM_FAULT("the kernel called __trap()"); }

namespace lt::sim {
inline void *check_hint(const void *address, size_t bytes, size_t offset = 0) {
    require_alignment((const char *)address - offset, bytes, "a false alignment hint");
    return (void *)address;
}
} // namespace lt::sim
#define __builtin_assume_aligned ::lt::sim::check_hint

#define SIM_LOAD(name)                                                                             \
    template <class T>                                                                             \
    T name(const T *address) {                                                                     \
        return *address;                                                                           \
    }
#define SIM_STORE(name)                                                                            \
    template <class T>                                                                             \
    void name(T *address, __typeof__(*address) value) {                                            \
        *address = value;                                                                          \
    }
// clang-format off
SIM_LOAD(__ldg) SIM_LOAD(__ldca) SIM_LOAD(__ldcg) SIM_LOAD(__ldcs) SIM_LOAD(__ldcv) SIM_LOAD(__ldlu)
SIM_STORE(__stwb) SIM_STORE(__stcg) SIM_STORE(__stcs) SIM_STORE(__stwt)
    // clang-format on
