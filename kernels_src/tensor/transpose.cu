// A copy whose source runs along one dimension and whose target along another. A block turns one
// TILE by TILE square in shared memory, so that both sides move 16 bytes at a time. If the target's
// rows are misaligned (PEELS), each one's share of the square starts up to 16 bytes early.
#include "tensor/index_map.cuh"
#include <lunatile/vector.cuh>

constexpr int STORED = 16 / sizeof(OUT), EARLY = PEELS ? STORED : 0, LINES = EARLY + TILE;
constexpr int LINE_BYTES = TILE * sizeof(A), IN_LINE = LINE_BYTES / 16, IN_ROW = TILE / STORED;
// It spreads a row's chunks over the banks, as an odd pitch does by itself.
constexpr int SKEW = SKEWS ? 16 : 0;

__shared__ __align__(16) char square[LINES * (LINE_BYTES + 32) + LINES / STORED * SKEW];

// A line for each of the target's columns. It is misaligned as its source is, so that whole
// granules can be copied without passing through registers.
struct lines {
    unsigned start, pitch;

    __device__ __forceinline__ lines(const A *source, int64_t source_pitch)
        : start(uintptr_t(source - EARLY * source_pitch) % 16),
          pitch(LINE_BYTES + 16 + source_pitch * sizeof(A) % 16) {}

    __device__ __forceinline__ unsigned at(unsigned line) const {
        return start + line * pitch + line / STORED * SKEW;
    }
};

// The square's part of the target, which has no columns before `first`.
struct extent {
    int first, columns, rows;
};

__device__ __forceinline__ void fill_square(lines layout, const A *source, int64_t pitch,
                                            extent part) {
    auto copy = [&](int line, int granule) {
        int column = line - EARLY, start = layout.at(line), offset = 16 * granule - start % 16u;
        int present = min(part.rows * int(sizeof(A)) - offset, 16);
        if (column >= part.first && column < part.columns && present > 0)
            lt::ptx::copy_async<16>(square + start + offset,
                                    (const char *)(source + column * pitch) + offset, present);
    };
#pragma unroll 4
    for (unsigned index = threadIdx.x; index < LINES * IN_LINE; index += THREADS)
        copy(index / IN_LINE, index % IN_LINE);
    copy(threadIdx.x, IN_LINE); // the end of a misaligned line
    lt::ptx::copy_async_wait();
}

__device__ __forceinline__ void empty_square(lines layout, OUT *target, int64_t pitch,
                                             extent part) {
#pragma unroll 2
    for (unsigned index = threadIdx.x; index < TILE * IN_ROW; index += THREADS) {
        int row = index / IN_ROW;
        if (sizeof(OUT) == 1) row = row % 4 * 4 + row / 4 % 4 + row / 16 * 16; // in four banks
        OUT *start = target + row * pitch;
        int column = index % IN_ROW * STORED - (PEELS ? uintptr_t(start) % 16 / sizeof(OUT) : 0);
        lt::vec<OUT, STORED> values;
#pragma unroll
        for (int j = 0; j < STORED; j++)
            values[j] =
                lt::convert<OUT>(((const A *)(square + layout.at(EARLY + column + j)))[row]);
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
    int64_t pitch = across.stride[1] / TILE;
    lines layout(a + at.offset[1], pitch);
    fill_square(layout, a + at.offset[1], pitch, part);
    __syncthreads();
    empty_square(layout, out + at.offset[0], down.stride[0] / TILE, part);
}
