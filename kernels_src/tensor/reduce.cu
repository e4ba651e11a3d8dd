// Every reduction of the rows of a tensor.
//
// A load has WIDTH elements of one row, or (ACROSS) one of each of a bundle of adjacent rows. Where
// blocks share a row they leave partial results, and a second launch reduces those. The order of
// the additions depends only on the plan and the alignment, so the bits are the same on every run.
#include "tensor/fold.cuh"
#include "tensor/index_map.cuh"
#include <lunatile/ptx_sync.cuh>
#include <lunatile/reduce.cuh>
#include <lunatile/vector.cuh>

constexpr int BUNDLE = ACROSS ? WIDTH : 1, RUN = ACROSS ? 1 : WIDTH;
constexpr int MERGED_AT_ONCE = lt::least(BUNDLE, 4);

// Reads `count` of UNROLL loads that lie `jump` apart. Along a row they are aligned.
__device__ __forceinline__ void read_loads(partial (&totals)[BUNDLE], const ELEMENT *first,
                                           int64_t step, int rows, int64_t index, int64_t jump,
                                           int count) {
    lt::started_load<WIDTH, ACROSS ? INPUT_ALIGN : 16, ELEMENT> started[UNROLL];
    loaded loads[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (u < count) started[u].start(first + u * step, ACROSS ? rows : WIDTH);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) loads[u] = started[u].values();
#pragma unroll
    for (int j = 0; j < BUNDLE; j++) {
        number all = neutral();
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (u < count) all = fold_load<RUN>(all, loads[u], j);
            if (POSITIONS || u == UNROLL - 1)
                add(totals[j], all, index + u * jump), all = neutral();
        }
    }
}

// `lane` counts among the `lanes` threads of all blocks that share the row. The elements outside
// whole aligned loads are its edges.
__device__ __forceinline__ void read_row(partial (&totals)[BUNDLE], const ELEMENT *row, int rows,
                                         const reduce_job &job, int lane, int lanes) {
    int head = RUN > 1 && INPUT_ALIGN < 16 ? -uintptr_t(row) % 16 / sizeof(ELEMENT) : 0;
    head = lt::least<int64_t>(head, job.length);
    int edges = head + uint32_t(job.length - head) % RUN;
    int64_t end = job.length + head - edges, index = head + int64_t(lane) * RUN;
    int64_t jump = int64_t(lanes) * RUN, step = jump * (RUN > 1 ? 1 : job.step);
    auto edge_at = [&](int i) { return i < head ? i : end - head + i; };
    ELEMENT edge = lane < edges ? row[edge_at(lane)] : ELEMENT();
    const ELEMENT *next = row + index * (RUN > 1 ? 1 : job.step);
#pragma unroll 1
    for (; index + (UNROLL - 1) * jump < end; index += UNROLL * jump, next += UNROLL * step)
        read_loads(totals, next, step, rows, index, jump, UNROLL);
    int left = 0;
#pragma unroll
    for (int u = 0; u < UNROLL - 1; u++) left += index + u * jump < end;
    if (left > 0) read_loads(totals, next, step, rows, index, jump, left);
#pragma unroll 1
    for (int i = lane; i < edges; i += lanes) {
        if (i > lane) edge = row[edge_at(i)];
        totals[0] = merge(totals[0], {decltype(partial::value)(number_of(edge)), edge_at(i)});
    }
}

// An extreme is known only by the start of its load.
__device__ __forceinline__ int64_t exact_index(partial best, const ELEMENT *row, int64_t length) {
    int present = lt::least<int64_t>(length - best.index, WIDTH), first = 0;
    loaded near = lt::load_shifted<WIDTH, 1>(row + best.index, present);
#pragma unroll
    for (int i = WIDTH - 1; i >= 0; i--)
        first = i < present && !beats(best.value, number_of(near[i])) ? i : first;
    return best.index + first;
}

__shared__ partial handed[MERGED_AT_ONCE][REDUCE_THREADS];

// Over groups of adjacent threads, into the first of each.
__device__ __forceinline__ partial merge_adjacent(partial total, int lanes) {
    total = lt::warp_reduce(total, merge, lanes);
    if (lanes <= 32) return total;
    if (threadIdx.x % 32 == 0) handed[0][threadIdx.x / 32] = total;
    __syncthreads();
    for (int warp = 1; warp < lanes / 32 && (threadIdx.x & lanes - 1) == 0; warp++)
        total = merge(total, handed[0][threadIdx.x / 32 + warp]);
    return total;
}

// Over threads that are `spacing` apart. They share the bundle's rows, and call finish(j, total).
template <class Finish>
__device__ __forceinline__ void merge_spaced(partial (&totals)[BUNDLE], int lane, int lanes,
                                             int spacing, Finish finish) {
    int apart = spacing;
#pragma unroll 1
    for (; apart < 32; apart *= 2)
#pragma unroll
        for (partial &total : totals) total = merge(total, lt::shuffle_xor(total, apart));
#pragma unroll
    for (int first = 0; first < BUNDLE; first += MERGED_AT_ONCE) {
        if (first > 0) __syncthreads();
#pragma unroll
        for (int j = 0; j < MERGED_AT_ONCE; j++) handed[j][threadIdx.x] = totals[first + j];
        __syncthreads();
#pragma unroll 1
        for (int j = lane; j < MERGED_AT_ONCE; j += lanes) {
            const partial *parts = &handed[j][threadIdx.x & spacing - 1];
            partial total = *parts;
#pragma unroll 1
            for (int other = apart; other < REDUCE_THREADS; other += apart)
                total = merge(total, parts[other]);
            finish(first + j, total);
        }
    }
}

__device__ __forceinline__ void reduce_partials(const partial *earlier, OUT *out,
                                                const reduce_job &job) {
    int lane = threadIdx.x & job.lanes - 1;
    int64_t place = (int64_t(blockIdx.x) * REDUCE_THREADS + threadIdx.x) / job.lanes;
    partial total = {neutral(), 0};
    lt::ptx::await_previous_launch();
#pragma unroll 4
    for (int i = lane; i < job.splits && place < job.outputs; i += job.lanes)
        total = merge(total, earlier[place * job.splits + i]);
    total = merge_adjacent(total, job.lanes);
    if (lane == 0 && place < job.outputs) out[place] = result_of(total, job.divisor);
}

// Reads `x` or else `earlier`, and writes `later` or else `out`.
extern "C" __global__ void __launch_bounds__(REDUCE_THREADS, BLOCKS_AT_ONCE)
    reduce(const ELEMENT *x, const partial *earlier, partial *later, OUT *out,
           const __grid_constant__ reduce_job job) {
    if (earlier) return reduce_partials(earlier, out, job);
    if (later) lt::ptx::admit_next_launch();
    int lane_bits = __ffs(job.lanes) - 1, in_block = REDUCE_THREADS >> lane_bits;
    bool adjacent = !ACROSS && job.lanes_adjacent;
    int lane = adjacent ? threadIdx.x & job.lanes - 1 : threadIdx.x * job.lanes / REDUCE_THREADS;
    uint32_t split = job.splits > 1 ? blockIdx.x / job.groups : 0;
    int64_t bundle = int64_t(blockIdx.x - split * job.groups) * in_block +
                     (adjacent ? threadIdx.x >> lane_bits : threadIdx.x & in_block - 1);
    auto at = locate<2>(job.rows, bundle);
    int rows =
        bundle < job.bundles ? lt::least<int64_t>(job.abreast - at.column * BUNDLE, BUNDLE) : 0;
    x += at.offset[0];

    partial totals[BUNDLE];
#pragma unroll
    for (int j = 0; j < BUNDLE; j++) totals[j] = {neutral(), 0};
    if (rows > 0) read_row(totals, x, rows, job, split * job.lanes + lane, job.splits * job.lanes);
    auto finish = [&](int j, partial total) {
        if (j >= rows) return;
        if (POSITIONS && RUN > 1) total.index = exact_index(total, x, job.length);
        int64_t place = at.offset[1] + j * (job.rows.dimension[0].stride[1] / BUNDLE);
        if (later) later[place * job.splits + split] = total;
        else out[place] = result_of(total, job.divisor);
    };
    if (!adjacent) return merge_spaced(totals, lane, job.lanes, in_block, finish);
    if (partial total = merge_adjacent(totals[0], job.lanes); lane == 0) finish(0, total);
}
