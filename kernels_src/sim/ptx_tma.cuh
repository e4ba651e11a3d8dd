// Twins of lib/ptx_tma.cuh.
#pragma once

namespace lt::ptx {

template <int Rank>
void tma_load(void *box, const void *map, vec<int, 5> at, uint64_t *barrier, uint16_t blocks) {
    SIM_CALL(tma_load, box, map, at.element, barrier, blocks);
}

template <int Rank>
void tma_store(const void *box, const void *map, vec<int, 5> at) {
    SIM_CALL(tma_store, box, map, at.element);
}

inline void tma_commit() { SIM_CALL(commit, SIM_STORES); }

template <int Pending>
void tma_wait_read() {
    SIM_CALL(drain, SIM_STORES, Pending);
}

inline void tma_prefetch_map(const void *) {}

} // namespace lt::ptx
