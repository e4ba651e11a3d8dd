// What the matmul kernels share: the order of their work, and what becomes of a finished sum.
#pragma once

#include "matmul/job.h"
#include "tensor/index_map.cuh"
#include <lunatile/ptx_sync.cuh>
#include <lunatile/vector.cuh>

struct work_item {
    unsigned layer;
    int row, column, first_k, end_k;
    place<INDEX_MAP_OPERANDS> at;
};

// Returns the quotient, and leaves the remainder. The estimate is at most one too small.
__device__ __forceinline__ unsigned divide(unsigned &number, matmul_divisor divisor) {
    unsigned quotient = __umulhi(number, divisor.reciprocal);
    quotient += number - quotient * divisor.value >= divisor.value;
    number -= quotient * divisor.value;
    return quotient;
}

// Each band is swept the opposite way to the one before, which has just left B's end in L2.
__device__ __forceinline__ work_item find_item(const matmul_job &job, unsigned item, int tile_rows,
                                               int tile_columns) {
    unsigned layer = divide(item, job.layer_tiles), band = divide(item, job.band_tiles);
    unsigned across = divide(item, band < job.whole_bands ? job.band_height : job.last_height);
    if (band % 2) across = job.tiles_across - 1 - across;
    unsigned split = layer;
    divide(split, job.splits);
    int first_k = split * job.split_depth;
    return {layer,
            int(band * job.band_height.value + item) * tile_rows,
            int(across) * tile_columns,
            first_k,
            first_k + min(job.split_depth, job.depth - first_k),
            locate<INDEX_MAP_OPERANDS>(job.layers, layer)};
}

// The flag before all of these says whether any is set.
__device__ __forceinline__ int64_t redo_index(const matmul_output &out, unsigned layer, int row,
                                              int column) {
    int64_t down = (out.rows + MATMUL_REDO_ROWS - 1) / MATMUL_REDO_ROWS;
    int64_t across = (out.columns + MATMUL_REDO_COLUMNS - 1) / MATMUL_REDO_COLUMNS;
    return 1 + (layer * down + row / MATMUL_REDO_ROWS) * across + column / MATMUL_REDO_COLUMNS;
}

// Moves `part` into `total`, and leaves in `part` what rounding would have lost.
__device__ __forceinline__ void carry_over(float &total, float &part) {
    float sum = total + part;
    part = fabsf(sum) < INFINITY ? total - sum + part : 0;
    total = sum;
}

namespace activation {
// The clamps give the limit, 0, at minus infinity. A NaN survives in the other factor.
__device__ __forceinline__ float none(float x) { return x; }
__device__ __forceinline__ float relu(float x) { return x < 0 ? 0 : x; }
__device__ __forceinline__ float gelu(float x) {
    return fmaxf(x, -1e30f) * 0.5f * erfcf(x * -0.70710678f);
}
__device__ __forceinline__ float silu(float x) {
    return __fdividef(fmaxf(x, -1e30f), 1 + __expf(-x));
}
} // namespace activation

// Past the matrix's edge the result is arbitrary, and nothing outside it is read.
__device__ __forceinline__ float epilogue(float sum, const matmul_output &out, const OUT *matrix,
                                          const BIAS_TYPE *bias, int row, int column) {
    row = min(row, out.rows - 1), column = min(column, out.columns - 1);
    float value = out.alpha * sum;
    if (BETA) value += out.beta * float(matrix[row * out.stride[0] + column * out.stride[1]]);
    if (BIAS) value += float(bias[(BIAS == MATMUL_BIAS_BY_ROW ? row : column) * out.bias_stride]);
    return activation::ACTIVATION(value);
}

// Finishes four adjacent sums of a row, of which at least the first is in the matrix.
__device__ __forceinline__ void store_four(const float (&sums)[4], const matmul_output &out,
                                           OUT *matrix, const BIAS_TYPE *bias, int row,
                                           int column) {
    OUT *target = matrix + row * out.stride[0] + column * out.stride[1];
    lt::vec<OUT, 4> results;
#pragma unroll
    for (int i = 0; i < 4; i++)
        results[i] = OUT(epilogue(sums[i], out, matrix, bias, row, column + i));
    if (out.stride[1] == 1 && uintptr_t(target) % sizeof results == 0 && column + 4 <= out.columns)
        return lt::store<sizeof results>(target, results);
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (column + i < out.columns) target[i * out.stride[1]] = results[i];
}
