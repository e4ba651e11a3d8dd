// Twins of lib/ptx_memory.cuh.
#pragma once

namespace lt::ptx {

SIM_UNCHECKED inline uint4 load_granule(const void *address) {
    sim::require_alignment(address, 16, "load_granule");
    sim::access(address, 1, false);
    return *(const uint4 *)address;
}

} // namespace lt::ptx
