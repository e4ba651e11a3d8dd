// Accesses that plain C++ cannot express.
#pragma once

#ifdef LT_SIMULATOR
#include "sim/ptx_memory.cuh"
#else
namespace lt::ptx {

// An aligned 16 bytes of global memory that the kernel does not write. Only one of them need belong
// to a tensor: allocations start and end on such a boundary.
__device__ __forceinline__ uint4 load_granule(const void *address) {
    return __ldg((const uint4 *)address);
}

// In one instruction. The compiler splits some plain stores to global memory into four.
__device__ __forceinline__ void store_granule(uint4 *address, uint4 value) {
    if (__isGlobal(address))
        asm volatile(
            "st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(address)),
            "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w)
            : "memory");
    else *address = value;
}

// Starts to bring whole granules into L2. Only Hopper acts on it.
__device__ __forceinline__ void prefetch(const void *address, int bytes) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
#endif
}

// Read anew each time, so that addresses made from it are not kept in registers across a loop.
__device__ __forceinline__ unsigned fresh_lane() {
    unsigned lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

// Copies `present` bytes from global to shared memory, and zeros for the rest of 4, 8 or 16.
template <int Bytes>
__device__ __forceinline__ void copy_async(void *target, const void *source, int present) {
    uint32_t address = uint32_t(__cvta_generic_to_shared(target));
    if constexpr (Bytes == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source),
                     "r"(present)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(source),
                     "n"(Bytes), "r"(present)
                     : "memory");
}

__device__ __forceinline__ void copy_async_wait() {
    asm volatile("cp.async.wait_all;" ::: "memory");
}

} // namespace lt::ptx
#endif
