// c = a b in bfloat16, pipelined: one thread loads tiles by TMA while two warpgroups multiply.
#include <lunatile/tma.cuh>
#include <lunatile/wgmma.cuh>

constexpr int M = 128, N = 128, K = 64, STAGES = 3, CONSUMER_WARPS = 8;

using a_tile = lt::tile<__nv_bfloat16, M, K>;
using b_tile = lt::tile<__nv_bfloat16, K, N>;
using c_tile = lt::tile<__nv_bfloat16, M, N>;

struct stage {
    a_tile a;
    b_tile b;
};
using ring = lt::pipeline<stage, STAGES>;

// A block for each tile of c, with 288 threads and sizeof(ring) bytes of shared memory.
__global__ void gemm(const __grid_constant__ lt::tensor_map<a_tile> a,
                     const __grid_constant__ lt::tensor_map<b_tile> b,
                     const __grid_constant__ lt::output_map<c_tile> c, int depth) {
    ring &pipe = lt::dynamic_shared<ring>();
    pipe.init(CONSUMER_WARPS);
    ring::cursor at;
    int row = blockIdx.x * M, column = blockIdx.y * N, warp = lt::warp_index();

    if (warp == CONSUMER_WARPS) {
        if (!lt::elect()) return;
        for (int k = 0; k < depth; k += K)
            pipe.produce(at, [&](stage &tiles, lt::mbarrier &arrived) {
                lt::tma_load(tiles.a, a, {row, k}, arrived);
                lt::tma_load(tiles.b, b, {k, column}, arrived);
            });
        return;
    }

    lt::accumulator<N> sums = {};
    for (int k = 0; k < depth; k += K, ++at) {
        stage &tiles = pipe.wait(at);
        lt::mma(sums, tiles.a.sub<64, K>(warp / 4, 0), tiles.b);
        lt::mma_wait(sums);
        pipe.release(at);
    }

    // Once both warpgroups are done with the stages, the first one holds the result.
    c_tile &result = (c_tile &)pipe.stages[0];
    lt::barrier_sync(1, 32 * CONSUMER_WARPS);
    lt::store_tile(result.sub<64, N>(warp / 4, 0), sums);
    lt::publish_tiles();
    lt::barrier_sync(1, 32 * CONSUMER_WARPS);
    if (warp == 0 && lt::elect()) {
        lt::tma_store(c, {row, column}, result);
        lt::tma_store_wait();
    }
}
