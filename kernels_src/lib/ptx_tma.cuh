// The instructions of the tensor memory accelerator. Coordinates come fastest dimension first.
#pragma once

#include <lunatile/ptx_sync.cuh>

#ifdef LT_SIMULATOR
#include "sim/ptx_tma.cuh"
#else
namespace lt::ptx {

// Every rank gets the same operands, and its text names those that it uses.
#define LT_TMA(before, after)                                                                      \
    asm volatile("cp.async.bulk.tensor." before after ";" ::"r"(shared_address(box)), "l"(map),    \
                 "r"(barrier_address), "h"(blocks), "r"(at[0]), "r"(at[1]), "r"(at[2]),            \
                 "r"(at[3]), "r"(at[4])                                                            \
                 : "memory")
#define LT_TMA_RANKS(before, after)                                                                \
    if constexpr (Rank == 2) LT_TMA("2d" before "[%1, {%4, %5}]", after);                          \
    if constexpr (Rank == 3) LT_TMA("3d" before "[%1, {%4, %5, %6}]", after);                      \
    if constexpr (Rank == 4) LT_TMA("4d" before "[%1, {%4, %5, %6, %7}]", after);                  \
    if constexpr (Rank == 5) LT_TMA("5d" before "[%1, {%4, %5, %6, %7, %8}]", after)

// With `blocks` other than 0, to the same place in each block of the cluster that has a bit in it.
template <int Rank>
__device__ __forceinline__ void tma_load(void *box, const void *map, vec<int, 5> at,
                                         uint64_t *barrier, uint16_t blocks) {
    uint32_t barrier_address = shared_address(barrier);
#define LT_TO_SHARED ".shared::cluster.global.mbarrier::complete_tx::bytes"
    if (blocks) {
        LT_TMA_RANKS(LT_TO_SHARED ".multicast::cluster [%0], ", ", [%2], %3");
    } else {
        LT_TMA_RANKS(LT_TO_SHARED " [%0], ", ", [%2]");
    }
#undef LT_TO_SHARED
}

template <int Rank>
__device__ __forceinline__ void tma_store(const void *box, const void *map, vec<int, 5> at) {
    uint32_t barrier_address = 0;
    uint16_t blocks = 0;
    LT_TMA_RANKS(".global.shared::cta.bulk_group ", ", [%0]");
}
#undef LT_TMA_RANKS
#undef LT_TMA

__device__ __forceinline__ void tma_commit() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

template <int Pending>
__device__ __forceinline__ void tma_wait_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

__device__ __forceinline__ void tma_prefetch_map(const void *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

} // namespace lt::ptx
#endif
