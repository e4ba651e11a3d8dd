/* One launch on the simulator. Clusters run one after another, and within one the threads take
 * turns in a seeded order. Without clusters, each block is a cluster of one. */
#pragma once

#include "backend/sim/fiber.h"
#include "backend/sim/heap.h"

enum { WARP_LANES = 32, MAX_WARPS = 32, BARRIERS = 16 };

/* What outlasts a launch. */
typedef struct sim_machine {
    sim_heap heap;
    fiber_pool fibers;
    uint64_t seed;
} sim_machine;

typedef struct sim_barrier {
    int arrived, expected, line;
    unsigned votes;
} sim_barrier;

typedef struct sim_warp {
    unsigned live, arrived; /* lanes */
} sim_warp;

typedef struct sim_block {
    module_copy *copy;
    char *shared;
    struct sim_thread *threads;
    int live;
    sim_barrier barriers[BARRIERS];
    sim_warp warps[MAX_WARPS];
} sim_block;

typedef struct sim_thread {
    sim_block *block;
    int number; /* within its block */
    sim_index index;
    fiber *fiber;
    bool finished;

    const void *awaited; /* NULL while it can run */
    const char *waiting_in;
    unsigned answer;
    struct {
        unsigned mask;
        const void *mine;
        size_t size;
        char *all;
    } exchange;
    const void *recent_reads[2];
} sim_thread;

struct sim_run {
    sim_machine *machine;
    sim_function *function;
    const lt_launch_shape *shape;
    void **arguments;
    uint64_t random;
    lt_status status;

    sim_block blocks[SIM_MAX_CLUSTER];
    int block_count, block_threads;
    sim_thread *threads, *current, **ready;
    int ready_count;

    address_range recent_allocations[2];
    int64_t accesses, idle_accesses;
};

lt_status sim_launch(sim_machine *machine, sim_function *function, const lt_launch_shape *shape,
                     void **arguments);

/* For the running thread. */
_Noreturn void sim_fault(sim_run *run, const char *format, ...) PRINTF_LIKE(2);
void sim_yield(sim_run *run);
/* Sleeps until another thread wakes it, and returns that thread's answer. */
unsigned sim_sleep(sim_run *run, const void *awaited, const char *operation);
void sim_wake(sim_run *run, sim_thread *sleeper, unsigned answer);
void sim_wake_all(sim_run *run, const void *awaited, unsigned answer);

/* access.c */
void sim_access(sim_run *run, const void *address, size_t size, bool writes);

/* collectives.c */
unsigned sim_barrier_arrive(sim_run *run, int id, int threads, bool waits, bool vote, int line);
unsigned sim_exchange(sim_run *run, const char *operation, unsigned mask, const void *mine,
                      size_t size, void *all);
/* Those who were waiting only for a thread that has ended go on. */
void sim_collectives_leave(sim_run *run, sim_thread *ended);
