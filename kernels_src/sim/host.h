/* What a kernel compiled for the simulator and the simulator itself know of each other. */
#pragma once

typedef struct sim_run sim_run;

typedef struct sim_index {
    unsigned x, y, z;
} sim_index;

/* Each call that takes a run acts for the thread that is running. */
typedef struct sim_host {
    void (*access)(sim_run *run, const void *address, size_t size, bool writes);
    /* Ends the launch, and does not return. */
    void (*fault)(sim_run *run, const char *format, ...);
    /* May let another thread run. */
    void (*offer_turn)(sim_run *run);
    /* Waits for `threads` arrivals, or with 0 for all that are left of the block, and returns the
     * number of true votes. The block's threads must all come from one `line`. */
    unsigned (*barrier)(sim_run *run, int id, int threads, bool waits, bool vote, int line);
    /* Waits for the lanes of `mask`, gives each `size` bytes of every lane in `all`, and returns
     * the lanes that took part. */
    unsigned (*exchange)(sim_run *run, const char *operation, unsigned mask, const void *mine,
                         size_t size, void *all);
    float (*widen)(unsigned short bits, bool brain);
    unsigned short (*narrow)(long double value, bool brain);
} sim_host;

typedef struct sim_module {
    /* The kernel's side fills these in. */
    void (*call)(void **arguments);
    char *(*dynamic_shared)(void);
    int (*launch_bound)(void); /* 0 without __launch_bounds__ */

    sim_host host;
    sim_run *run;
    const char *stack;
    size_t stack_bytes;
    sim_index thread, block, block_size, grid_size;
} sim_module;

#define SIM_MODULE_SYMBOL "lt_sim_module"
/* Named so that the linker sorts it after all static shared memory. */
#define SIM_DYNAMIC_SYMBOL "zzz_dynamic_shared"
enum { SIM_SHARED_BYTES = 227 * 1024 };
