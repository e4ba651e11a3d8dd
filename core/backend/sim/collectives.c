/* Block barriers and exchanges within a warp. As on the hardware, threads that have ended are not
 * waited for, unless a barrier counts them. */
#include <string.h>

#include "backend/sim/run.h"

static bool release_if_complete(sim_run *run, const sim_block *block, sim_barrier *barrier,
                                unsigned *votes) {
    if (barrier->arrived == 0 || barrier->arrived < (barrier->expected ?: block->live))
        return false;
    *votes = barrier->votes;
    *barrier = (sim_barrier){};
    sim_wake_all(run, barrier, *votes);
    return true;
}

unsigned sim_barrier_arrive(sim_run *run, int id, int threads, bool waits, bool vote, int line) {
    if (id < 0 || id >= BARRIERS || threads < 0 || threads % WARP_LANES)
        sim_fault(run,
                  "a barrier needs a number from 0 to %d and whole warps, got %d and %d threads",
                  BARRIERS - 1, id, threads);
    sim_block *block = run->current->block;
    sim_barrier *barrier = &block->barriers[id];
    if (barrier->arrived && barrier->expected != threads)
        sim_fault(run, "threads disagree on how many barrier %d waits for", id);
    if (barrier->arrived && barrier->line != line)
        sim_fault(run,
                  "deadlock: it waits in __syncthreads at line %d and others at line %d, "
                  "so the barrier can never complete",
                  line, barrier->line);
    *barrier = (sim_barrier){barrier->arrived + 1, threads, line, barrier->votes + vote};
    unsigned votes = 0;
    if (!release_if_complete(run, block, barrier, &votes) && waits)
        return sim_sleep(run, barrier, threads ? "a named barrier" : "__syncthreads");
    sim_yield(run);
    return votes;
}

/* Completes the exchange that `member` has joined, if all of its lanes have. Returns those lanes.
 */
static unsigned try_exchange(sim_run *run, sim_thread *member) {
    sim_warp *warp = &member->block->warps[member->number / WARP_LANES];
    sim_thread *lanes = member - member->number % WARP_LANES;
    unsigned present = member->exchange.mask & warp->live;
    size_t size = member->exchange.size;
    if (present & ~warp->arrived) return 0;
    for (unsigned left = present; left; left &= left - 1) {
        const sim_thread *lane = &lanes[__builtin_ctz(left)];
        if ((lane->exchange.mask & warp->live) != present || lane->exchange.size != size ||
            lane->waiting_in != member->waiting_in)
            return 0;
    }
    char *all = member->exchange.all;
    for (int lane = 0; lane < WARP_LANES; lane++)
        if (present >> lane & 1) memcpy(all + lane * size, lanes[lane].exchange.mine, size);
        else poison(all + lane * size, size);
    warp->arrived &= ~present;
    for (unsigned left = present; left; left &= left - 1) {
        sim_thread *lane = &lanes[__builtin_ctz(left)];
        if (lane != member) memcpy(lane->exchange.all, all, WARP_LANES * size);
        if (lane != run->current) sim_wake(run, lane, present);
    }
    return present;
}

unsigned sim_exchange(sim_run *run, const char *operation, unsigned mask, const void *mine,
                      size_t size, void *all) {
    sim_thread *self = run->current;
    sim_warp *warp = &self->block->warps[self->number / WARP_LANES];
    unsigned bit = 1u << self->number % WARP_LANES;
    if (!(mask & bit)) sim_fault(run, "%s: the mask 0x%08x leaves out this lane", operation, mask);
    self->exchange = (typeof(self->exchange)){mask, mine, size, all};
    self->waiting_in = operation;
    warp->arrived |= bit;
    return try_exchange(run, self) ?: sim_sleep(run, warp, operation);
}

void sim_collectives_leave(sim_run *run, sim_thread *ended) {
    sim_block *block = ended->block;
    sim_warp *warp = &block->warps[ended->number / WARP_LANES];
    sim_thread *lanes = ended - ended->number % WARP_LANES;
    warp->live &= ~(1u << ended->number % WARP_LANES);
    for (unsigned left = warp->arrived; left; left &= (left - 1) & warp->arrived)
        try_exchange(run, &lanes[__builtin_ctz(left)]);
    block->live--;
    unsigned votes;
    release_if_complete(run, block, &block->barriers[0], &votes);
}
