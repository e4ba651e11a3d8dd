// Twins of lib/ptx_sync.cuh.
#pragma once

namespace lt::ptx {

inline uint32_t shared_address(const void *pointer) { return SIM_CALL(shared_address, pointer); }
inline bool elect() { return __syncwarp(), sim::lane() == 0; }
inline void barrier_sync(int id, int threads) { SIM_CALL(barrier, id, threads, true, false, 0); }
inline void barrier_arrive(int id, int threads) { SIM_CALL(barrier, id, threads, false, false, 0); }

inline int cluster_rank() { return lt_sim_module.cluster_rank; }
inline int cluster_size() { return lt_sim_module.cluster_size; }
inline void cluster_sync() { SIM_CALL(cluster_barrier); }
inline void *in_block(void *pointer, int rank) { return SIM_CALL(in_block, pointer, rank); }

inline void mbarrier_init(uint64_t *barrier, int arrivals) {
    SIM_CALL(mbarrier_init, barrier, arrivals);
}
inline void mbarrier_expect(uint64_t *barrier, int bytes) {
    SIM_CALL(mbarrier_arrive, barrier, bytes);
}
inline void mbarrier_arrive(uint64_t *barrier) { mbarrier_expect(barrier, 0); }
inline void mbarrier_arrive_in(uint64_t *barrier, int rank) {
    mbarrier_arrive((uint64_t *)in_block(barrier, rank));
}
inline void mbarrier_wait(uint64_t *barrier, int parity) {
    SIM_CALL(mbarrier_wait, barrier, parity);
}

// Every write is visible at once, registers are not modelled, and launches never overlap.
inline void mbarrier_publish() {}
inline void fence_async_shared() {}
template <int Count>
void release_registers() {}
template <int Count>
void claim_registers() {}
inline void await_previous_launch() {}
inline void admit_next_launch() {}

} // namespace lt::ptx
