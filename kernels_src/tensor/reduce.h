#pragma once

#include "tensor/index_map.h"

enum { REDUCE_THREADS = 256, REDUCE_PARTIAL_BYTES = 16 };

typedef struct reduce_job {
    index_map rows; /* in the input and in the output, counted in bundles */
    long long bundles, outputs;
    long long abreast; /* rows in the fastest of their dimensions */
    long long length, step;
    double divisor;  /* of a sum */
    int splits;      /* blocks that share each row */
    unsigned groups; /* blocks in each of those splits */
    int lanes;       /* threads of a block that share each row: a power of two */
    int lanes_adjacent;
} reduce_job;
