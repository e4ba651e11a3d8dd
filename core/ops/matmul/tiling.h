/* The choice of tile, cluster and split of K. */
#pragma once

#include "lunatile.h"
#include "matmul/job.h"

typedef struct matmul_sizes {
    int64_t batch, m, n, k;
    int64_t element, out_element; /* bytes, as the kernel reads and writes them */
    int64_t planes;
    int64_t alignment[2];                  /* of the lines of a and of b, up to 128 bytes */
    int64_t strides[3][MATMUL_DIMENSIONS]; /* of a, b and the output, up to 128 bytes */
    int64_t most_partial_bytes;
} matmul_sizes;

typedef struct matmul_tiling {
    int rows, columns, cluster[2], splits;
    int64_t split_depth;
    double microseconds;
    struct {
        int rows, columns, unroll, blocks_at_once; /* a thread's sums, and its terms in flight */
        matmul_lanes lanes[MATMUL_DIMENSIONS];
    } direct;
} matmul_tiling;

/* It keeps to what `forced` has set. */
matmul_tiling tiling_for(lt_matmul_method method, const lt_device *device,
                         const matmul_sizes *sizes, const lt_matmul_options *forced);
