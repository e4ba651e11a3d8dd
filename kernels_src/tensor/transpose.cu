// A copy whose source runs along one dimension and whose target along another. A block turns one
// TILE by TILE square in shared memory, so that both sides are read and written in rows.
#include "tensor/index_map.cuh"

// `tiles` counts squares: its first dimension is the target's rows, its second the source's.
extern "C" __global__ void transpose(OUT *out, const A *a, int64_t columns, int64_t rows,
                                     const __grid_constant__ index_map tiles) {
    // The odd pitch, in words, spreads a column over the banks.
    __shared__ OUT square[TILE][TILE + lt::greatest<int>(1, 4 / sizeof(OUT))];
    constexpr int rows_at_once = THREADS / TILE;
    auto at = locate<2>(tiles, blockIdx.x);
    const auto &across = tiles.dimension[0], &down = tiles.dimension[1];
    columns -= at.column * TILE;
    rows -= blockIdx.x / uint32_t(across.size) % uint32_t(down.size) * int64_t(TILE);
    int fast = threadIdx.x % TILE, first = threadIdx.x / TILE;
#pragma unroll
    for (int i = 0; i < TILE; i += rows_at_once)
        if (first + i < columns && fast < rows)
            square[first + i][fast] =
                lt::convert<OUT>(a[at.offset[1] + (first + i) * (across.stride[1] / TILE) + fast]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE; i += rows_at_once)
        if (first + i < rows && fast < columns)
            out[at.offset[0] + (first + i) * (down.stride[0] / TILE) + fast] =
                square[fast][first + i];
}
