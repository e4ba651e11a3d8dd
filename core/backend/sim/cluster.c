/* The blocks of a cluster: each other's shared memory, and their common barrier. */
#include "backend/sim/run.h"

const sim_block *sim_block_of(const sim_run *run, const void *address) {
    for (const sim_block *block = run->blocks; block < run->blocks + run->block_count; block++)
        if ((uintptr_t)address - (uintptr_t)block->shared <
            run->function->dynamic_offset + SIM_SHARED_BYTES)
            return block;
    return nullptr;
}

unsigned sim_shared_address(sim_run *run, const void *pointer) {
    const sim_block *block = run->current->block;
    if (!block || sim_block_of(run, pointer) != block)
        sim_fault(run, "%p is not in this block's shared memory", pointer);
    return (const char *)pointer - block->shared;
}

void *sim_in_block(sim_run *run, void *pointer, int rank) {
    if (rank < 0 || rank >= run->block_count)
        sim_fault(run, "there is no rank %d in a cluster of %d", rank, run->block_count);
    return run->blocks[rank].shared + sim_shared_address(run, pointer);
}

bool sim_cluster_release(sim_run *run) {
    int live = 0;
    for (int rank = 0; rank < run->block_count; rank++) live += run->blocks[rank].live;
    if (run->cluster_arrivals == 0 || run->cluster_arrivals < live) return false;
    run->cluster_arrivals = 0;
    sim_wake_all(run, &run->cluster_arrivals, 0);
    return true;
}

void sim_cluster_barrier(sim_run *run) {
    run->cluster_arrivals++;
    if (sim_cluster_release(run)) sim_yield(run);
    else sim_sleep(run, &run->cluster_arrivals, "cluster_sync");
}
