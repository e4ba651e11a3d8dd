/* How a batch of matrices reaches TMA: as it is, or through a copy. */
#pragma once

#include "ops/matmul/problem.h"

/* Whether a matrix's elements lie closer together along `axis` than across it. */
bool runs_along(const lt_tensor *matrices, int axis);
/* Whether TMA can walk the matrices with `axis` as the fastest dimension. */
bool tma_reaches(const lt_tensor *matrices, int axis);
/* The batch as the one dimension of a tensor map, in steps of `unit` elements. Every matrix lies a
 * whole number of steps from the first, so one map serves any batch, broadcast or not. */
int64_t batch_unit(const lt_tensor *matrices);
lt_tensor tma_view(const lt_tensor *matrices, int64_t unit, int planes);
/* The first element of each matrix, with strides in such steps. */
lt_tensor batch_coordinates(const lt_tensor *matrices, int64_t unit);

/* Without the repeats that broadcasting made. */
lt_tensor distinct_matrices(lt_tensor matrices);

/* Aligned matrices of the same shape and repeats, without storage. Each has `planes` copies. */
typedef struct packed_layout {
    lt_tensor matrices;
    int64_t plane, bytes;
} packed_layout;
packed_layout packed_like(const lt_tensor *matrices, int axis, lt_dtype dtype, int planes);
