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

/* What one TMA instruction moves. */
typedef struct sim_box {
    tensor_map_fields map;
    char *shared;
    void *barrier;
    int at[TENSOR_MAP_RANK];
} sim_box;

typedef struct sim_task {
    void (*perform)(sim_run *run, const struct sim_task *task);
    int64_t group;
    union {
        sim_product product;
        sim_box box;
        struct {
            char *target;
            const char *source;
            int bytes, present;
        } copy;
    };
} sim_task;

typedef struct sim_queue {
    text waiting; /* of sim_task */
    int64_t committed;
} sim_queue;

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
    sim_queue queues[SIM_QUEUES];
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
    int cluster_arrivals;
    text loads; /* of sim_box, on their way */

    address_range recent_allocations[2];
    int64_t accesses, idle_accesses;
};

lt_status sim_launch(sim_machine *machine, sim_function *function, const lt_launch_shape *shape,
                     void **arguments);

/* For the running thread. */
PRINTF_LIKE(2) [[noreturn]] void sim_fault(sim_run *run, const char *format, ...);
void sim_yield(sim_run *run);
/* Yields now and then. */
void sim_offer_turn(sim_run *run);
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

/* cluster.c */
/* The block whose shared memory holds the address, or NULL. */
const sim_block *sim_block_of(const sim_run *run, const void *address);
unsigned sim_shared_address(sim_run *run, const void *pointer);
void *sim_in_block(sim_run *run, void *pointer, int rank);
void sim_cluster_barrier(sim_run *run);
/* Opens the barrier if every thread that is left has come. */
bool sim_cluster_release(sim_run *run);

/* mbarrier.c */
void sim_mbarrier_init(sim_run *run, void *address, int arrivals);
void sim_mbarrier_arrive(sim_run *run, void *address, int bytes);
void sim_mbarrier_wait(sim_run *run, void *address, int parity);
/* Counts arrivals, and bytes: those expected are positive, and those that came negative. */
void sim_mbarrier_update(sim_run *run, void *address, int arrivals, int bytes);

/* deferred.c */
void sim_defer(sim_run *run, int queue, sim_task task);
void sim_commit(sim_run *run, int queue);
void sim_drain(sim_run *run, int queue, int pending);
void sim_check_drained(sim_run *run);
void sim_copy_async(sim_run *run, void *target, const void *source, int bytes, int present);

/* tma.c */
void sim_tma_load(sim_run *run, void *shared, const void *map, const int *at, void *barrier,
                  unsigned blocks);
void sim_tma_store(sim_run *run, const void *shared, const void *map, const int *at);
/* Completes one load that signals the barrier, if there is one. */
bool sim_tma_land(sim_run *run, const void *barrier);

/* wgmma.c */
void sim_warp_mma(float *sums, const unsigned (*words)[2][4], int lane, sim_format format);
void sim_wgmma(sim_run *run, const sim_product *product);

/* The hardware swizzles by the bits of the address, whatever tile lies there. */
static inline uintptr_t sim_swizzle(uintptr_t address, unsigned width) {
    return address ^ (address >> 7 & (width / 16 - 1)) << 4;
}
