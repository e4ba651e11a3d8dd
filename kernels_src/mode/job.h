/* What the mode planner tells its kernels. */
#pragma once

#include "tensor/index_map.h"

enum {
    MODE_CHUNK_BYTES = 16,
    MODE_BINS = 256,
    MODE_PARTITION_THREADS = 512,
    MODE_MAX_BUCKET_BITS = 8,
    MODE_MAX_PIECE_BITS = 10,
    MODE_CANDIDATE_BYTES = 16
};

typedef struct mode_job {
    index_map rows; /* of x, then of the mask */
    long long row_count, length, x_step, mask_step;
    long long splits, segment; /* blocks that share each row, and the elements that each takes */
    int row_bits;              /* log2 of the rows in a block */
    int slots;                 /* of the hash table that a row tries first */

    /* For rows that outgrow that table. */
    long long pitch; /* between rows' keys */
    int tiles, tile_keys;
    int bucket_bits, bucket_slots;
    int team_bits;       /* log2 of the threads that read a bucket's run in one tile */
    int piece_bits;      /* 0 where buckets are too short to need pieces */
    unsigned piece_keys; /* the room for each piece */
} mode_job;

/* Starts as zeros. `listed` is not the row's own: it is an entry in the list of overflowed rows. */
typedef struct mode_row_state {
    unsigned finished_splits, overflowed, has_heavy_keys, finished_buckets, listed;
} mode_row_state;
