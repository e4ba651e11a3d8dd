// Twins of lib/ptx_memory.cuh.
#pragma once

namespace lt::ptx {

SIM_UNCHECKED inline uint4 load_granule(const void *address) {
    sim::require_alignment(address, 16, "load_granule");
    sim::access(address, 1, false);
    return *(const uint4 *)address;
}

inline void store_granule(uint4 *address, uint4 value) { *address = value; }

inline void prefetch(const void *address, int bytes) {
    load_granule(address), load_granule((const char *)address + bytes - 16);
}

inline unsigned fresh_lane() { return sim::lane(); }

template <int Bytes>
void copy_async(void *target, const void *source, int present) {
    sim::require_alignment(target, Bytes, "cp.async");
    if (present) sim::require_alignment(source, Bytes, "cp.async");
    SIM_CALL(copy_async, target, source, Bytes, present);
}

inline void copy_async_wait() { SIM_CALL(commit, SIM_COPIES), SIM_CALL(drain, SIM_COPIES, 0); }

} // namespace lt::ptx
