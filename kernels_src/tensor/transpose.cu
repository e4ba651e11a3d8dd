// A copy whose source runs along one dimension and whose target along another. A block turns a tile
// of the target's ROWS by COLUMNS in shared memory, so that both sides move 16 bytes at a time. If
// the target's rows are misaligned, each one's share of the tile starts up to PEEL bytes early.
#include "tensor/index_map.cuh"
#include <lunatile/vector.cuh>

constexpr int LOADED = 16 / sizeof(A), STORED = 16 / sizeof(OUT), EARLY = PEEL / sizeof(OUT);
constexpr int LINES = EARLY + COLUMNS, IN_LINE = ROWS / LOADED, IN_ROW = COLUMNS / STORED;
constexpr int LINE_STEP = THREADS / IN_LINE, ROW_STEP = THREADS / IN_ROW;
static_assert(ROW_STEP % lt::greatest(EARLY, 1) == 0, "a thread's rows must be misaligned alike");

// The tile's part of the target, which has no columns before `first`.
struct extent {
    int first, columns, rows;
};

__shared__ __align__(16) char tile[LINES * (ROWS * sizeof(A) + 32) + LINES / STORED * 16];

// A line for each of the target's columns, as misaligned as it is in the source. The skew spreads
// a row's chunks over the banks, unless an odd pitch already does.
struct lines {
    unsigned start, pitch, skew;

    __device__ __forceinline__ lines(const A *source, int64_t source_pitch)
        : start(uintptr_t(source - EARLY * source_pitch) % 16),
          pitch(ROWS * sizeof(A) + 16 + source_pitch * sizeof(A) % 16),
          skew(source_pitch % 2 ? 0 : 16) {}

    __device__ __forceinline__ unsigned offset(unsigned line) const {
        return start + line * pitch + line / STORED * skew;
    }
    __device__ __forceinline__ A *at(unsigned line) const { return (A *)(tile + offset(line)); }
};

__device__ __forceinline__ void fill_tile(lines layout, const A *source, int64_t pitch,
                                          extent part) {
    auto copy = [&](int line, int granule) {
        int column = line - EARLY, start = layout.offset(line), offset = 16 * granule - start % 16u;
        int present = min(part.rows * int(sizeof(A)) - offset, 16);
        if (column < part.first || column >= part.columns || present <= 0) return;
        const char *from = (const char *)(source + column * pitch);
        if (LT_EXACT_LOADS && offset < 0)
            for (int i = 0; i < offset + present; i++) tile[start + i] = from[i];
        else lt::ptx::copy_async<16>(tile + start + offset, from + offset, present);
    };
#pragma unroll
    for (unsigned line = 0; line < LINES; line += LINE_STEP)
        copy(line + threadIdx.x / IN_LINE, threadIdx.x % IN_LINE);
    if (INPUT_ALIGN < 16)
        for (unsigned line = threadIdx.x; line < LINES; line += THREADS) copy(line, IN_LINE);
    lt::ptx::copy_async_wait();
}

__device__ __forceinline__ void empty_tile(lines layout, OUT *target, int64_t pitch, extent part) {
    int first = threadIdx.x / IN_ROW;
    if (sizeof(OUT) == 1) first = first % 4 * 4 + first / 4 % 4 + first / 16 * 16; // in four banks
    int early = uintptr_t(target + first * pitch) % lt::greatest(PEEL, 1) / sizeof(OUT);
    int column = int(threadIdx.x % IN_ROW * STORED) - early;
#pragma unroll
    for (int passed = 0; passed < ROWS; passed += ROW_STEP) {
        int row = first + passed;
        OUT *start = target + row * pitch;
        lt::vec<OUT, STORED> values;
#pragma unroll
        for (int j = 0; j < STORED; j++)
            values[j] = lt::convert<OUT>((layout.at(EARLY + column + j) + first)[passed]);
        if (row >= part.rows) return;
        if (column >= part.first && column + STORED <= part.columns)
            lt::store<16>(start + column, values);
        else
#pragma unroll 1
            for (int j = max(column, part.first); j < min(column + STORED, part.columns); j++)
                start[j] = lt::convert<OUT>(layout.at(EARLY + j)[row]);
    }
}

// Blocks follow the target's rows, but turn back while L2 still has the sectors that tiles share.
// If the source's rows are short they turn soon, so as to read it in order.
__device__ __forceinline__ uint32_t in_bands(uint32_t block, uint32_t across, uint32_t down) {
    uint32_t band = down > 16 ? 1024 : 16;
    uint32_t place = block % (across * down), first = place / down & -band;
    uint32_t width = min(across - first, band), within = place - first * down;
    return block - place + within / width * across + first + within % width;
}

// `tiles` counts tiles: its first dimension is the target's rows, its second the source's.
extern "C" __global__ void __launch_bounds__(THREADS)
    transpose(OUT *out, const A *a, int64_t columns, int64_t rows,
              const __grid_constant__ index_map tiles) {
    const auto &across = tiles.dimension[0], &down = tiles.dimension[1];
    uint32_t index = in_bands(blockIdx.x, across.size, down.size);
    auto at = locate<2>(tiles, index);
    rows -= index / uint32_t(across.size) % uint32_t(down.size) * int64_t(ROWS);
    extent part = {at.column ? -EARLY : 0,
                   int(lt::least<int64_t>(columns - at.column * COLUMNS, COLUMNS)),
                   int(lt::least<int64_t>(rows, ROWS))};
    int64_t pitch = across.stride[1] / COLUMNS;
    lines layout(a + at.offset[1], pitch);
    fill_tile(layout, a + at.offset[1], pitch, part);
    __syncthreads();
    empty_tile(layout, out + at.offset[0], down.stride[0] / ROWS, part);
}
