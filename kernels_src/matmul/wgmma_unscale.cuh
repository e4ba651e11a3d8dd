// Undoes the scaling of a split float32 product, and finds the sums that cannot be trusted.
#pragma once

#include "matmul/common.cuh"
#include "matmul/scaling.cuh"
#include <lunatile/fragment.cuh>

static_assert(PLANES == 1 || CHUNK == MATMUL_REDO_COLUMNS);

struct split_facts {
    const matmul_range *a_ranges, *b_ranges;
    bool *redo;
};

// A warp loads these ahead of the products. A lane has its two rows, and one column of each chunk.
struct tile_ranges {
    matmul_range rows[2], columns[TILE_N / 32];

    __device__ __forceinline__ void load(const split_facts &facts, const matmul_output &out,
                                         const work_item &item, int row) {
        const matmul_range *of_a = facts.a_ranges + item.at.offset[MATMUL_A] / 2 * out.rows;
        const matmul_range *of_b = facts.b_ranges + item.at.offset[MATMUL_B] / 2 * out.columns;
        int lane = lt::lane_index();
#pragma unroll
        for (int i = 0; i < 2; i++) rows[i] = of_a[min(row + lane / 4 + 8 * i, out.rows - 1)];
#pragma unroll
        for (int j = 0; j < TILE_N / 32; j++)
            columns[j] = of_b[min(item.column + 32 * j + lane, out.columns - 1)];
    }

    // Of the j-th chunk, of which `height` x `width` lie inside the matrix. Says whether it stands.
    __device__ __forceinline__ bool unscale(lt::accumulator<CHUNK> &sums, int j, int height,
                                            int width) const {
        line_scale down[] = {scale_of(rows[0]), scale_of(rows[1])}, mine = scale_of(columns[j]);
        bool trusted = true;
#pragma unroll
        for (int pair = 0; pair < sums.count / 2; pair++) {
            int first = pair / 2 * 4 + pair % 2, column = sums.column(first);
            auto of_column = [&](float value) { return __shfl_sync(lt::all_lanes, value, column); };
            line_scale b = {of_column(mine.least), of_column(mine.filled), of_column(mine.half),
                            of_column(mine.rest)};
#pragma unroll
            for (int i = 0; i < 2; i++) {
                float &sum = sums[first + 2 * i];
                const line_scale &a = down[i];
                trusted &= (fabsf(sum) >= a.least * b.filled + b.least * a.filled) |
                           (sums.row_in_warp(2 * i) >= height) | (column >= width);
                sum = sum * (a.half * b.half) * (a.rest * b.rest);
            }
        }
        return __all_sync(lt::all_lanes, trusted);
    }
};
