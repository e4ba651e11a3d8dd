/* The check on every access that leaves a thread's own stack. */
#include <string.h>

#include "backend/sim/run.h"

/* A thread that polls memory must let others run, and must not be left to poll for ever. */
enum { ACCESSES_PER_TURN = 2048, MAX_IDLE_ACCESSES = 30000000, NEAR_BYTES = 1 << 20 };

static const char *verb(bool writes) { return writes ? "write" : "read"; }

static void check_shared(sim_run *run, size_t offset, size_t size, bool writes) {
    const sim_function *function = run->function;
    if (offset < function->dynamic_offset) {
        if (offset + size > function->dynamic_offset ||
            memchr(function->is_static + offset, 0, size))
            sim_fault(run, "out of bounds: a %s of %zu bytes falls outside its __shared__ variable",
                      verb(writes), size);
    } else if (offset - function->dynamic_offset + size > (size_t)run->shape->shared) {
        sim_fault(run,
                  "out of bounds: a %s of %zu bytes at byte %zu of dynamic shared memory, "
                  "of which the launch asked for %lld",
                  verb(writes), size, offset - function->dynamic_offset,
                  (long long)run->shape->shared);
    }
}

static void check_global(sim_run *run, const void *address, size_t size, bool writes) {
    address_range nearest = heap_nearest(&run->machine->heap, address);
    if (range_holds(nearest, address, size)) {
        run->recent_allocations[1] = run->recent_allocations[0];
        run->recent_allocations[0] = nearest;
        return;
    }
    long long offset = (intptr_t)address - (intptr_t)nearest.start;
    if (nearest.size && offset > -NEAR_BYTES && offset < (long long)nearest.size + NEAR_BYTES)
        sim_fault(run,
                  "out of bounds: a %s of %zu bytes at byte %lld of an allocation of %zu bytes",
                  verb(writes), size, offset, nearest.size);
    sim_fault(run, "out of bounds: a %s of %zu bytes at %p, which is outside every allocation",
              verb(writes), size, address);
}

static void watch_progress(sim_run *run, const void *address, bool writes) {
    const void **recent = run->current->recent_reads;
    if (writes || (address != recent[0] && address != recent[1])) {
        recent[1] = recent[0];
        recent[0] = address;
        run->idle_accesses = 0;
    } else if (++run->idle_accesses > MAX_IDLE_ACCESSES) {
        sim_fault(run, "deadlock: it polls memory that no running thread changes "
                       "(blocks of different clusters never run together here)");
    }
    /* Never between a write's check and the write, or an atomic would be split. */
    if (!writes && ++run->accesses % ACCESSES_PER_TURN == 0) sim_yield(run);
}

void sim_access(sim_run *run, const void *address, size_t size, bool writes) {
    const sim_block *block = run->current->block;
    address_range built_in = {(const char *)block->copy->module, sizeof(sim_module)};
    if (size == 0 || range_holds(built_in, address, size)) return;
    const sim_block *owner = sim_block_of(run, address);
    if (owner && owner->live == 0)
        sim_fault(run, "a %s of the shared memory of a block that has ended", verb(writes));
    if (owner) check_shared(run, (const char *)address - owner->shared, size, writes);
    else if (!range_holds(run->recent_allocations[0], address, size) &&
             !range_holds(run->recent_allocations[1], address, size) &&
             !range_holds(block->copy->image, address, size))
        check_global(run, address, size, writes);
    watch_progress(run, address, writes);
}
