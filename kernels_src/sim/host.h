/* What a kernel compiled for the simulator and the simulator itself know of each other. */
#pragma once

typedef struct sim_run sim_run;

typedef struct sim_index {
    unsigned x, y, z;
} sim_index;

typedef enum sim_format { SIM_FLOAT16, SIM_BFLOAT16, SIM_TF32 } sim_format;

/* One thread's share of a wgmma. */
typedef struct sim_product {
    float *sums;
    int columns;
    sim_format format;
    bool accumulate, transposed[2];
    unsigned long long descriptors[2]; /* of A and B */
    const unsigned *registers;         /* A's instead, or NULL */
    unsigned quad[4][4];               /* what they held, in the four lanes that share two rows */
} sim_product;

/* The queues of a thread's asynchronous work. */
enum { SIM_PRODUCTS, SIM_STORES, SIM_COPIES, SIM_QUEUES };

static inline unsigned sim_round_to_tf32(unsigned bits) {
    bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return (is_nan ? 0x7fffffff : bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu;
}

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

    unsigned (*shared_address)(sim_run *run, const void *pointer);
    void *(*in_block)(sim_run *run, void *pointer, int rank);
    void (*cluster_barrier)(sim_run *run);
    void (*mbarrier_init)(sim_run *run, void *barrier, int arrivals);
    void (*mbarrier_arrive)(sim_run *run, void *barrier, int expected_bytes);
    void (*mbarrier_wait)(sim_run *run, void *barrier, int parity);
    void (*tma_load)(sim_run *run, void *box, const void *map, const int *at, void *barrier,
                     unsigned blocks);
    void (*tma_store)(sim_run *run, const void *box, const void *map, const int *at);
    void (*copy_async)(sim_run *run, void *target, const void *source, int bytes, int present);
    /* Adds a b' to a lane's sums, from every lane's words of the 16 x 16 operands. */
    void (*warp_mma)(float *sums, const unsigned (*words)[2][4], int lane, sim_format format);
    void (*wgmma)(sim_run *run, const sim_product *product);
    /* Close a queue's group, and carry out all but its latest `pending` groups. */
    void (*commit)(sim_run *run, int queue);
    void (*drain)(sim_run *run, int queue, int pending);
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
    int cluster_rank, cluster_size;
} sim_module;

#define SIM_MODULE_SYMBOL "lt_sim_module"
/* Named so that the linker sorts it after all static shared memory. */
#define SIM_DYNAMIC_SYMBOL "zzz_dynamic_shared"
enum { SIM_SHARED_BYTES = 227 * 1024 };
