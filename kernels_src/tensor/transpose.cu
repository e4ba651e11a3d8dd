// A copy whose source runs along one dimension and whose target along another. A block turns one
// TILE by TILE square in shared memory, so that both sides move 16 bytes at a time. If the target's
// rows are misaligned (PEELS), each one's share of the square starts up to 16 bytes early.
#include "tensor/index_map.cuh"
#include <lunatile/vector.cuh>

constexpr int LOADED = 16 / sizeof(A), STORED = 16 / sizeof(OUT), EARLY = PEELS ? STORED : 0;
constexpr int LINES = EARLY + TILE, IN_LINE = TILE / LOADED, IN_ROW = TILE / STORED;

// A line for each of the target's columns. The skew spreads a row's chunks over the banks.
__shared__ __align__(16) OUT square[LINES * TILE + LINES];
__device__ __forceinline__ OUT *line_at(unsigned line) {
    return square + line * TILE + line / STORED * STORED;
}

// The square's part of the target, which has no columns before `first`.
struct extent {
    int first, columns, rows;
};

__device__ __forceinline__ void fill_square(const A *source, int64_t pitch, extent part) {
    constexpr int LOADS = (LINES * IN_LINE + THREADS - 1) / THREADS;
    constexpr int AT_ONCE = LOADS <= 5 ? LOADS : LOADS % 3 == 0 ? 3 : 4;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < LINES * IN_LINE; first += AT_ONCE * THREADS) {
        lt::started_load<LOADED, INPUT_ALIGN, A> loads[AT_ONCE];
#pragma unroll
        for (unsigned i = 0, index = first; i < AT_ONCE; i++, index += THREADS)
            if (int column = index / IN_LINE - EARLY, row = index % IN_LINE * LOADED;
                column >= part.first && column < part.columns)
                loads[i].start(source + column * pitch + row, part.rows - row);
#pragma unroll
        for (unsigned i = 0, index = first; i < AT_ONCE; i++, index += THREADS) {
            lt::vec<A, LOADED> values = loads[i].values();
            lt::vec<OUT, LOADED> converted;
#pragma unroll
            for (int j = 0; j < LOADED; j++) converted[j] = lt::convert<OUT>(values[j]);
            if (index < LINES * IN_LINE)
                lt::store<16>(line_at(index / IN_LINE) + index % IN_LINE * LOADED, converted);
        }
    }
}

__device__ __forceinline__ void empty_square(OUT *target, int64_t pitch, extent part) {
#pragma unroll 2
    for (unsigned index = threadIdx.x; index < TILE * IN_ROW; index += THREADS) {
        int row = index / IN_ROW;
        if (sizeof(OUT) == 1) row = row % 4 * 4 + row / 4 % 4 + row / 16 * 16; // in four banks
        OUT *start = target + row * pitch;
        int column = index % IN_ROW * STORED - (PEELS ? uintptr_t(start) % 16 / sizeof(OUT) : 0);
        lt::vec<OUT, STORED> values;
#pragma unroll
        for (int j = 0; j < STORED; j++) values[j] = line_at(EARLY + column + j)[row];
        if (row >= part.rows) continue;
        if (column >= part.first) lt::store<16>(start + column, values, part.columns - column);
        else
#pragma unroll
            for (int j = 0; j < STORED; j++)
                if (column + j >= 0 && column + j < part.columns) start[column + j] = values[j];
    }
}

// Blocks that run together take a patch of squares, so that both tensors are met in long runs.
__device__ __forceinline__ uint32_t in_bands(uint32_t block, uint32_t across, uint32_t down) {
    constexpr uint32_t BAND = 16;
    uint32_t place = block % (across * down), first = place / down / BAND * BAND;
    uint32_t width = min(across - first, BAND), within = place - first * down;
    return block - place + within / width * across + first + within % width;
}

// `tiles` counts squares: its first dimension is the target's rows, its second the source's.
extern "C" __global__ void __launch_bounds__(THREADS)
    transpose(OUT *out, const A *a, int64_t columns, int64_t rows,
              const __grid_constant__ index_map tiles) {
    const auto &across = tiles.dimension[0], &down = tiles.dimension[1];
    uint32_t index = in_bands(blockIdx.x, across.size, down.size);
    auto at = locate<2>(tiles, index);
    rows -= index / uint32_t(across.size) % uint32_t(down.size) * int64_t(TILE);
    extent part = {at.column ? -EARLY : 0,
                   int(lt::least<int64_t>(columns - at.column * TILE, TILE)),
                   int(lt::least<int64_t>(rows, TILE))};
    fill_square(a + at.offset[1], across.stride[1] / TILE, part);
    __syncthreads();
    empty_square(out + at.offset[0], down.stride[0] / TILE, part);
}
