/* What the host tells the matmul kernels. Strides are in elements: between rows, then columns. */
#pragma once

#include "tensor/index_map.h"

/* The operands of a job's index maps. Behind a tensor map, an offset is a coordinate. */
enum { MATMUL_A, MATMUL_B, MATMUL_OUT, MATMUL_OUT_COORDINATE };
enum { MATMUL_M, MATMUL_N, MATMUL_K, MATMUL_DIMENSIONS };
/* Where a bias runs. Computing the transposed product turns it. */
enum { MATMUL_NO_BIAS, MATMUL_BIAS_BY_COLUMN, MATMUL_BIAS_BY_ROW };
/* How much of the output TMA can store. It writes 16 bytes at a time, so not a ragged end. */
enum { MATMUL_NOT_MAPPED, MATMUL_MOST_MAPPED, MATMUL_ALL_MAPPED };

enum {
    MATMUL_PORTABLE_THREADS = 256,
    MATMUL_PORTABLE_DEPTH = 32,
    MATMUL_PORTABLE_UNROLL = 8,
    MATMUL_PORTABLE_AT_ONCE = 3, /* blocks on a multiprocessor, if their tiles are square */
    MATMUL_DIRECT_LANE_BITS = 8,
    MATMUL_SPLIT_THREADS = 256,
    MATMUL_SPLIT_LINES = 64,
    MATMUL_SPLIT_LENGTH = 128,
    /* The part of a float32 product that one flag hands back to the portable kernel. */
    MATMUL_REDO_ROWS = 16,
    MATMUL_REDO_COLUMNS = 32
};

typedef struct matmul_output {
    int rows, columns;
    float alpha, beta;
    long long stride[2], bias_stride;
} matmul_output;

/* A division instruction's latency would show in a small product. */
typedef struct matmul_divisor {
    unsigned value, reciprocal; /* (2^32 - 1) / value */
} matmul_divisor;

/* An item is one tile of one layer, and a layer is one part of K for one matrix of the batch. */
typedef struct matmul_job {
    unsigned items, tiles_across;
    /* Tiles are taken in bands of rows, which share L2. The last band may be lower. */
    matmul_divisor layer_tiles, band_tiles, band_height, last_height, splits;
    unsigned whole_bands;
    int depth, split_depth;
    matmul_output out;
    long long a_stride[2], b_stride[2];
    index_map layers;
} matmul_job;

/* The bits of a thread's number that give its place along one dimension. */
typedef struct matmul_lanes {
    int shift, bits;
} matmul_lanes;

/* What the split learns of a row of A or a column of B. */
typedef struct matmul_range {
    unsigned largest; /* the bits of the largest magnitude */
    unsigned losses;  /* elements too small beside it to keep all their bits */
} matmul_range;

/* A float32 operand as lines along its major order, and the float16 planes that it becomes. */
typedef struct matmul_split {
    int lines, length, k_major;
    unsigned blocks_down, blocks_across, blocks;
    long long line_stride, step, pitch, plane;
    index_map matrices;
} matmul_split;
