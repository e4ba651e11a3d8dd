/* mbarriers, with their state in their own eight bytes of shared memory. */
#include <stdlib.h>

#include "backend/sim/run.h"

enum { MOST_ARRIVALS = 16383, MOST_BYTES = (1 << 20) - 1, INITIALISED = 0x55 };

typedef struct mbarrier {
    uint64_t arrivals : 14, pending : 14, parity : 1, mark : 7;
    int64_t bytes : 28;
} mbarrier;

static mbarrier *located(sim_run *run, void *address, bool writes) {
    sim_access(run, address, sizeof(mbarrier), writes);
    if (!sim_block_of(run, address) || (uintptr_t)address % sizeof(mbarrier))
        sim_fault(run, "an mbarrier must be in shared memory, aligned to 8 bytes");
    return address;
}

static mbarrier *opened(sim_run *run, void *address, bool writes) {
    mbarrier *barrier = located(run, address, writes);
    if (barrier->mark != INITIALISED) sim_fault(run, "an mbarrier is used before its init");
    return barrier;
}

void sim_mbarrier_init(sim_run *run, void *address, int arrivals) {
    if (arrivals < 1 || arrivals > MOST_ARRIVALS)
        sim_fault(run, "an mbarrier needs 1 to %d arrivals, got %d", MOST_ARRIVALS, arrivals);
    *located(run, address, true) = (mbarrier){arrivals, arrivals, 0, INITIALISED, 0};
}

void sim_mbarrier_update(sim_run *run, void *address, int arrivals, int bytes) {
    mbarrier *barrier = opened(run, address, true);
    if (barrier->pending < arrivals)
        sim_fault(run, "an mbarrier gets more than its %d arrivals in one phase",
                  (int)barrier->arrivals);
    if (llabs((long long)barrier->bytes + bytes) > MOST_BYTES)
        sim_fault(run, "an mbarrier can count at most %d bytes in one phase", MOST_BYTES);
    barrier->pending -= arrivals;
    barrier->bytes += bytes;
    if (barrier->pending || barrier->bytes) return;
    barrier->pending = barrier->arrivals;
    barrier->parity ^= 1;
    sim_wake_all(run, barrier, 0);
}

void sim_mbarrier_arrive(sim_run *run, void *address, int bytes) {
    sim_mbarrier_update(run, address, 1, bytes);
    sim_offer_turn(run);
}

void sim_mbarrier_wait(sim_run *run, void *address, int parity) {
    const mbarrier *barrier = opened(run, address, false);
    while (barrier->parity == parity)
        if (!sim_tma_land(run, address)) sim_sleep(run, barrier, "an mbarrier");
}
