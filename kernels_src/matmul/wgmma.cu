// Matmul on Hopper's tensor cores. Blocks stay resident and take tile after tile. One thread keeps
// a ring of stages full by TMA, and each consumer warpgroup multiplies 64 of the tile's rows. The
// blocks of a cluster take neighbouring tiles, and share the loading of what they both need.
//
// With two PLANES the operands are split float32 (scaling.cuh), and three products make the sum.
#include "matmul/wgmma_load.cuh"
#include "matmul/wgmma_store.cuh"
#include "matmul/wgmma_unscale.cuh"
#include <lunatile/wgmma.cuh>

constexpr int CONSUMERS = TILE_M / 64, CLUSTER = CLUSTER_M * CLUSTER_N;
constexpr int PRODUCER_REGISTERS = 40, CONSUMER_REGISTERS = 232;

using left = operand<TILE_M, A_K_MAJOR, CLUSTER_N>;
using right = operand<TILE_N, B_K_MAJOR, CLUSTER_M>;

struct stage {
    left::tile a[PLANES];
    right::tile b[PLANES];
};
using ring = lt::pipeline<stage, STAGES, CLUSTER>;
using sums_type = lt::accumulator<TILE_N>;

struct shared_memory {
    chunk_tile chunks[4 * CONSUMERS][BUFFERS];
    ring pipe;
};

__device__ __forceinline__ work_item block_item(const matmul_job &job, unsigned index) {
    work_item item = find_item(job, index, CLUSTER_M * TILE_M, CLUSTER_N * TILE_N);
    item.row += blockIdx.x % CLUSTER_M * TILE_M;
    item.column += blockIdx.x / CLUSTER_M % CLUSTER_N * TILE_N;
    return item;
}

// Finding the first item hides behind the end of the previous launch.
template <class Visit>
__device__ __forceinline__ void each_item(const matmul_job &job, Visit visit) {
    unsigned first = blockIdx.x / CLUSTER;
#pragma unroll 1
    for (unsigned index = first; index < job.items; index += gridDim.x / CLUSTER) {
        work_item item = block_item(job, index);
        if (index == first) lt::ptx::await_previous_launch();
        visit(item);
    }
}

__device__ __forceinline__ void produce(ring &pipe, const left::map &a, const left::map &a_edge,
                                        const right::map &b, const right::map &b_edge,
                                        const matmul_job &job) {
    int down = blockIdx.x % CLUSTER_M, across = blockIdx.x / CLUSTER_M % CLUSTER_N;
    ring::cursor at;
    each_item(job, [&](const work_item &item) {
        left of_a(a, a_edge, item.at.offset[MATMUL_A], item.row, job.out.rows, across,
                  (1 | 1 << CLUSTER_M) << down);
        right of_b(b, b_edge, item.at.offset[MATMUL_B], item.column, job.out.columns, down,
                   3 << CLUSTER_M * across);
#pragma unroll 1
        for (int k = item.first_k; k < item.end_k; k += DEPTH)
            pipe.produce(
                at,
                [&](stage &tiles, lt::mbarrier &arrived) {
#pragma unroll
                    for (int plane = 0; plane < PLANES; plane++) {
                        of_a.load(tiles.a[plane], plane, k, arrived);
                        of_b.load(tiles.b[plane], plane, k, arrived);
                    }
                },
                PLANES * (of_a.bytes() + of_b.bytes()));
    });
    if (CLUSTER > 1) pipe.drain(at);
}

#if PLANES == 2
// The tensor cores round toward zero, so the large product is added up outside them at each step.
__device__ __forceinline__ void multiply(sums_type &sums, ring &pipe, ring::cursor &at, int group,
                                         int steps) {
    sums_type large, small;
    sums = {};
    for (int step = 0; step < steps; step++, ++at) {
        stage &tiles = pipe.wait(at);
        lt::mma(large, tiles.a[0].sub<64, DEPTH>(group, 0), tiles.b[0].transposed(), false);
        lt::mma(small, tiles.a[0].sub<64, DEPTH>(group, 0), tiles.b[1].transposed(), step > 0);
        lt::mma(small, tiles.a[1].sub<64, DEPTH>(group, 0), tiles.b[0].transposed());
        lt::mma_wait<2>(large);
#pragma unroll
        for (int i = 0; i < sums.count; i++) sums[i] += large[i];
        lt::mma_wait(small);
        pipe.release(at);
    }
#pragma unroll
    for (int i = 0; i < sums.count; i++) sums[i] += small[i] * (1 / LOW_SCALE);
}
#elif TF32 && !A_K_MAJOR
// The tensor cores cannot turn tf32, so A goes through registers.
__device__ __forceinline__ void multiply(sums_type &sums, ring &pipe, ring::cursor &at, int group,
                                         int steps) {
    for (int step = 0; step < steps; step++, ++at) {
        stage &tiles = pipe.wait(at);
        auto a = lt::load_fragment(tiles.a[0].sub<64, DEPTH>(group, 0));
        lt::mma(sums, a, tiles.b[0].transposed(), step > 0);
        lt::mma_wait(sums);
        pipe.release(at);
    }
}
#else
__device__
__forceinline__ void multiply(sums_type &sums, ring &pipe, ring::cursor &at, int group, int steps) {
    ring::cursor previous = at;
#pragma unroll 1
    for (int step = 0; step < steps; step++, previous = at, ++at) {
        stage &tiles = pipe.wait(at);
        lt::mma(sums, tiles.a[0].sub<64, DEPTH>(group, 0), tiles.b[0].transposed(), step > 0);
        lt::mma_wait<1>();
        if (step > 0) pipe.release(previous);
    }
    lt::mma_wait(sums);
    pipe.release(previous);
}
#endif

__device__
__forceinline__ void consume(ring &pipe, warp_output output, const split_facts &facts, int warp) {
    const matmul_job &job = output.job;
    ring::cursor at;
    sums_type sums;
    each_item(job, [&](const work_item &item) {
        int row = item.row + 16 * warp;
        tile_ranges ranges;
        if (PLANES > 1) ranges.load(facts, job.out, item, row);
        multiply(sums, pipe, at, warp / 4, (item.end_k - item.first_k + DEPTH - 1) / DEPTH);
#pragma unroll
        for (int j = 0; j < TILE_N / CHUNK; j++) {
            int column = item.column + j * CHUNK;
            if (row >= job.out.rows || column >= job.out.columns) break;
            lt::accumulator<CHUNK> chunk = sums.columns<CHUNK>(j);
            if (PLANES == 1 ||
                ranges.unscale(chunk, j, job.out.rows - row, job.out.columns - column))
                output.store(chunk, item, row, column);
            else facts.redo[0] = facts.redo[redo_index(job.out, item.layer, row, column)] = true;
        }
    });
    lt::tma_store_wait();
}

extern "C" __global__ void __launch_bounds__(128 * (CONSUMERS + 1), 1)
    matmul_wgmma(const __grid_constant__ left::map a, const __grid_constant__ left::map a_edge,
                 const __grid_constant__ right::map b, const __grid_constant__ right::map b_edge,
                 const __grid_constant__ chunk_map out_map, OUT *out, const BIAS_TYPE *bias,
                 const matmul_range *a_ranges, const matmul_range *b_ranges, bool *redo,
                 const __grid_constant__ matmul_job job) {
    auto &shared = lt::dynamic_shared<shared_memory>();
    int warp = lt::warp_index();
    if (warp == 1 && lt::elect()) {
        a.prefetch(), b.prefetch();
        if (A_K_MAJOR) a_edge.prefetch();
        if (B_K_MAJOR) b_edge.prefetch();
        if (MAPPED) out_map.prefetch();
    }
    shared.pipe.init(4 * CONSUMERS);
    lt::ptx::admit_next_launch();
    if (__builtin_expect(warp < 4, true)) { // first in the code, as its start is the most urgent
        if constexpr (CONSUMERS > 1) lt::release_registers<PRODUCER_REGISTERS>();
        if (warp == 0 && lt::elect()) produce(shared.pipe, a, a_edge, b, b_edge, job);
    } else {
        if constexpr (CONSUMERS > 1) lt::claim_registers<CONSUMER_REGISTERS>();
        consume(shared.pipe, {job, out_map, out, bias, shared.chunks[warp - 4]},
                {a_ranges, b_ranges, redo}, warp - 4);
    }
}
