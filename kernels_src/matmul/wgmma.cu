// Matmul on Hopper's tensor cores. Blocks stay resident and take tile after tile. One thread keeps
// a ring of stages full by TMA, and each consumer warpgroup multiplies 64 of the tile's rows. The
// blocks of a cluster take tiles one below the other, and each loads its share of B for all of
// them.
//
// With two PLANES the operands are split float32 (scaling.cuh), and three products make the sum.
#include "matmul/scaling.cuh"
#include "matmul/wgmma_store.cuh"
#include <lunatile/wgmma.cuh>

constexpr int DEPTH = 128 / sizeof(IN), CONSUMERS = TILE_M / 64;
constexpr int PRODUCER_REGISTERS = 40, CONSUMER_REGISTERS = 232;

using a_tile = lt::tile<IN, TILE_M, DEPTH, A_K_MAJOR ? lt::row_major : lt::column_major>;
using b_tile = lt::tile<IN, DEPTH, TILE_N, B_K_MAJOR ? lt::column_major : lt::row_major>;
constexpr int SHARE_K = B_K_MAJOR ? DEPTH : DEPTH / CLUSTER;
constexpr int SHARE_N = B_K_MAJOR ? TILE_N / CLUSTER : TILE_N;
using a_map = lt::tensor_map<a_tile, 3>;
using b_map = lt::tensor_map<lt::tile<IN, SHARE_K, SHARE_N, b_tile::view_type::order>, 3>;

struct stage {
    a_tile a[PLANES];
    b_tile b[PLANES];
};
using ring = lt::pipeline<stage, STAGES, CLUSTER>;
using sums_type = lt::accumulator<TILE_N>;

struct shared_memory {
    chunk_tile chunks[4 * CONSUMERS][BUFFERS];
    ring pipe;
};

template <class Visit>
__device__ __forceinline__ void each_item(const matmul_job &job, Visit visit) {
    for (unsigned index = blockIdx.x / CLUSTER; index < job.items; index += gridDim.x / CLUSTER) {
        work_item item = find_item(job, index, CLUSTER * TILE_M, TILE_N);
        item.row += blockIdx.x % CLUSTER * TILE_M;
        visit(item);
    }
}

__device__ __forceinline__ void produce(ring &pipe, const a_map &a, const b_map &b,
                                        const matmul_job &job) {
    int rank = blockIdx.x % CLUSTER, down = B_K_MAJOR ? 0 : rank, across = B_K_MAJOR ? rank : 0;
    ring::cursor at;
    each_item(job, [&](const work_item &item) {
        int a_matrix = item.at.offset[MATMUL_A], b_matrix = item.at.offset[MATMUL_B];
        for (int k = item.first_k; k < item.end_k; k += DEPTH)
            pipe.produce(at, [&](stage &tiles, lt::mbarrier &arrived) {
#pragma unroll
                for (int plane = 0; plane < PLANES; plane++) {
                    lt::tma_load(tiles.a[plane], a, {a_matrix + plane, item.row, k}, arrived);
                    lt::tma_load(
                        tiles.b[plane].sub<SHARE_K, SHARE_N>(down, across), b,
                        {b_matrix + plane, k + down * SHARE_K, item.column + across * SHARE_N},
                        arrived, CLUSTER > 1 ? (1 << CLUSTER) - 1 : 0);
                }
            });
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
        lt::mma(large, tiles.a[0].sub<64, DEPTH>(group, 0), tiles.b[0], false);
        lt::mma(small, tiles.a[0].sub<64, DEPTH>(group, 0), tiles.b[1], step > 0);
        lt::mma(small, tiles.a[1].sub<64, DEPTH>(group, 0), tiles.b[0]);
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
        lt::mma(sums, a, tiles.b[0], step > 0);
        lt::mma_wait(sums);
        pipe.release(at);
    }
}
#else
__device__ __forceinline__ void multiply(sums_type &sums, ring &pipe, ring::cursor &at, int group,
                                         int steps) {
    ring::cursor previous = at;
    for (int step = 0; step < steps; step++, previous = at, ++at) {
        stage &tiles = pipe.wait(at);
        lt::mma(sums, tiles.a[0].sub<64, DEPTH>(group, 0), tiles.b[0], step > 0);
        lt::mma_wait<1>();
        if (step > 0) pipe.release(previous);
    }
    lt::mma_wait(sums);
    pipe.release(previous);
}
#endif

struct split_facts {
    const matmul_range *a_ranges, *b_ranges;
    bool *redo;
};

// Undoes the scaling of a chunk. If any of its sums is in doubt, the portable kernel gets it.
__device__ __forceinline__ bool unscale(lt::accumulator<CHUNK> &sums, const split_facts &facts,
                                        const matmul_output &out, const work_item &item, int row,
                                        int column) {
    static_assert(PLANES == 1 || CHUNK == MATMUL_REDO_COLUMNS);
    const matmul_range *of_rows = facts.a_ranges + item.at.offset[MATMUL_A] / 2 * out.rows;
    const matmul_range *of_columns = facts.b_ranges + item.at.offset[MATMUL_B] / 2 * out.columns;
    bool trusted = true;
#pragma unroll
    for (int i = 0; i < sums.count; i++) {
        int r = row + sums.row_in_warp(i), c = column + sums.column(i);
        matmul_range a = of_rows[min(r, out.rows - 1)], b = of_columns[min(c, out.columns - 1)];
        // A line of zeros gives an exact zero, unless the other line is not finite.
        float least = (least_trusted(a) + least_trusted(b)) * float(a.largest && b.largest);
        trusted &= fabsf(sums[i]) >= least || r >= out.rows || c >= out.columns;
        sums[i] = unscaled(sums[i], scale_exponent(a) + scale_exponent(b));
    }
    trusted = __all_sync(lt::all_lanes, trusted);
    if (lt::lane_index() == 0) facts.redo[redo_index(out, item.layer, row, column)] = !trusted;
    return trusted;
}

__device__ __forceinline__ void consume(ring &pipe, warp_output output, const split_facts &facts,
                                        int warp) {
    const matmul_job &job = output.job;
    ring::cursor at;
    sums_type sums;
    each_item(job, [&](const work_item &item) {
        multiply(sums, pipe, at, warp / 4, (item.end_k - item.first_k + DEPTH - 1) / DEPTH);
        int row = item.row + 16 * warp;
#pragma unroll
        for (int j = 0; j < TILE_N / CHUNK; j++) {
            int column = item.column + j * CHUNK;
            if (row >= job.out.rows || column >= job.out.columns) break;
            lt::accumulator<CHUNK> chunk = sums.columns<CHUNK>(j);
            if (PLANES == 1 || unscale(chunk, facts, job.out, item, row, column))
                output.store(chunk, item, row, column);
        }
    });
    lt::tma_store_wait();
}

extern "C" __global__ void __launch_bounds__(128 * (CONSUMERS + 1), 1)
    matmul_wgmma(const __grid_constant__ a_map a, const __grid_constant__ b_map b,
                 const __grid_constant__ chunk_map out_map, OUT *out, const BIAS_TYPE *bias,
                 const matmul_range *a_ranges, const matmul_range *b_ranges, bool *redo,
                 const __grid_constant__ matmul_job job) {
    auto &shared = lt::dynamic_shared<shared_memory>();
    int warp = lt::warp_index();
    if (warp == 1 && lt::elect()) {
        a.prefetch(), b.prefetch();
        if (MAPPED) out_map.prefetch();
    }
    shared.pipe.init(4 * CONSUMERS);
    lt::ptx::admit_next_launch();
    lt::ptx::await_previous_launch();
    if (warp >= 4 * CONSUMERS) {
        if constexpr (CONSUMERS > 1) lt::release_registers<PRODUCER_REGISTERS>();
        if (warp == 4 * CONSUMERS && lt::elect()) produce(shared.pipe, a, b, job);
    } else {
        if constexpr (CONSUMERS > 1) lt::claim_registers<CONSUMER_REGISTERS>();
        consume(shared.pipe, {job, out_map, out, bias, shared.chunks[warp]},
                {a_ranges, b_ranges, redo}, warp);
    }
}
