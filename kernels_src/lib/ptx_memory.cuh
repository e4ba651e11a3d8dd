// Reads that plain C++ cannot express.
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

} // namespace lt::ptx
#endif
