/* Turns a flat index into an offset in each of several strided tensors of one shape. */
#pragma once

enum { INDEX_MAP_RANK = 8, INDEX_MAP_OPERANDS = 4 };

/* The fastest dimension comes first. There is always at least one. */
typedef struct index_map {
    long long rank;
    struct index_dimension {
        long long size;
        unsigned long long reciprocal; /* (2^64 - 1) / size */
        long long stride[INDEX_MAP_OPERANDS];
    } dimension[INDEX_MAP_RANK];
} index_map;
