// A float32 128 x K by K x 128 product, taken in sub-tiles along K, with the next sub-tile's
// product issued before the last one has finished. Two warpgroups take 64 rows each.
#include <lunatile/tma.cuh>
#include <lunatile/wgmma.cuh>

using a_tile = lt::tile<lt::tf32, 128, K, lt::row_major, SWIZZLE>;
using b_tile = lt::tile<lt::tf32, K, 128, lt::column_major, SWIZZLE>;

struct shared_memory {
    a_tile a;
    b_tile b;
    lt::mbarrier arrived;
};

template <int Sub>
__device__ void multiply(lt::accumulator<128> &sums, shared_memory &tiles, int half) {
    for (int i = 0; i < K / Sub; i++) {
        lt::mma(sums, tiles.a.sub<64, Sub>(half, i), tiles.b.sub<Sub, 128>(i, 0));
        lt::mma_wait<1>();
    }
}

// The mistake: it finds the start as if the tile's rows were dense, which holds only while a row is
// one swizzle wide.
template <class View>
__device__ uint64_t dense_descriptor(View whole, int row, int k) {
    return lt::descriptor(whole, 0) + ((row * K + k) * sizeof(float) >> 4);
}

__global__ void subtiles(const __grid_constant__ lt::tensor_map<a_tile> a,
                         const __grid_constant__ lt::tensor_map<b_tile> b, float *c, int sub,
                         bool dense) {
    auto &tiles = lt::dynamic_shared<shared_memory>();
    if (threadIdx.x == 0) {
        tiles.arrived.init(1);
        tiles.arrived.arrive_expecting(sizeof tiles.a + sizeof tiles.b);
        lt::tma_load(tiles.a, a, {0, 0}, tiles.arrived);
        lt::tma_load(tiles.b, b, {0, 0}, tiles.arrived);
    }
    __syncthreads();
    tiles.arrived.wait(0);

    int half = lt::warp_index() / 4;
    lt::accumulator<128> sums = {};
    if (dense) {
        for (int k = 0; k < K; k += 8) {
            lt::ptx::wgmma_fence();
            lt::ptx::wgmma<lt::tf32, false, false>(
                sums.value, dense_descriptor(tiles.a.view(), 64 * half, k),
                dense_descriptor(tiles.b.transposed(), 0, k), true);
            lt::ptx::wgmma_commit();
        }
    } else if (sub == 8) multiply<8>(sums, tiles, half);
    else if (sub == 16) multiply<16>(sums, tiles, half);
    else multiply<32>(sums, tiles, half);
    lt::mma_wait(sums);
    sums.each([&](float sum, int row, int column) { c[(64 * half + row) * 128 + column] = sum; });
}
