// A warp's 16 rows of a finished tile go out through shared memory, a chunk of columns at a time.
// TMA stores the chunks that the output's map covers, and the warp's own lanes store the others.
#pragma once

#include "matmul/common.cuh"
#include <lunatile/fragment.cuh>
#include <lunatile/tma.cuh>

using chunk_tile = lt::tile<OUT, 16, CHUNK>;
using chunk_map = lt::output_map<chunk_tile, 3>;

// Lanes run along the output's unit stride.
__device__ __forceinline__ void store_by_lanes(const chunk_tile &chunk, OUT *corner,
                                               const matmul_output &out, int rows, int columns) {
    constexpr int LINES = LANES_DOWN ? CHUNK / 2 : 16, RUNS = LANES_DOWN ? 1 : CHUNK / 32;
    int lane = lt::lane_index(), row = LANES_DOWN ? lane % 16 : 0,
        column = LANES_DOWN ? lane / 16 : lane;
    int lines = LANES_DOWN ? (row < rows ? (columns - column + 1) / 2 : 0) : rows;
    int64_t step = LANES_DOWN ? 2 * out.stride[1] : out.stride[0];
#pragma unroll
    for (int run = 0; run < RUNS; run++, column += 32) {
        OUT values[LINES], *target = corner + row * out.stride[0] + column * out.stride[1];
#pragma unroll
        for (int i = 0; i < LINES; i++)
            values[i] = LANES_DOWN ? chunk(row, column + 2 * i) : chunk(i, column);
        if (column >= columns) lines = 0;
#pragma unroll
        for (int i = 0; i < LINES; i++, target += step)
            if (i < lines) *target = values[i];
    }
}

struct warp_output {
    const matmul_job &job;
    const chunk_map &map;
    OUT *out;
    const BIAS_TYPE *bias;
    chunk_tile *buffers;
    int next = 0;

    __device__ __forceinline__ void store(lt::accumulator<CHUNK> sums, const work_item &item,
                                          int row, int column) {
        OUT *matrix = out + item.at.offset[MATMUL_OUT];
#pragma unroll
        for (int i = 0; i < sums.count; i++)
            sums[i] = epilogue(sums[i], job.out, matrix, bias, row + sums.row_in_warp(i),
                               column + sums.column(i));
        bool mapped = MAPPED == MATMUL_ALL_MAPPED ||
                      (MAPPED == MATMUL_MOST_MAPPED && column + CHUNK <= job.out.columns);
        chunk_tile &chunk = buffers[next];
        next = mapped ? (next + 1) % BUFFERS : next;
        lt::tma_store_wait<BUFFERS - 1>();
        __syncwarp();
        lt::store_tile(chunk, sums);
        if (mapped) lt::publish_tiles();
        __syncwarp();
        if (!mapped)
            store_by_lanes(chunk, matrix + row * job.out.stride[0] + column * job.out.stride[1],
                           job.out, job.out.rows - row, job.out.columns - column);
        else if (lt::elect())
            lt::tma_store(map, {int(item.at.offset[MATMUL_OUT_COORDINATE]), row, column}, chunk);
    }
};
