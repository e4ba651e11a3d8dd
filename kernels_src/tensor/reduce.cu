// Every reduction: a sum (DIRECTION 0), a maximum (1) or a minimum (-1) of each row.
//
// A load has WIDTH elements of one row, or (ACROSS) one of each of a bundle of adjacent rows. Where
// blocks share a row they leave partial results, and a second launch reduces those. The order of
// the additions depends only on the plan, so the bits are the same on every run.
#include "tensor/index_map.cuh"
#include "tensor/reduce.h"
#include <lunatile/ptx_sync.cuh>
#include <lunatile/vector.cuh>

constexpr int UNROLL = 4, BUNDLE = ACROSS ? WIDTH : 1, RUN = ACROSS ? 1 : WIDTH;
using wide = lt::choose<lt::is_float<ELEMENT>, double, int64_t>;
using compared =
    lt::choose<(sizeof(ELEMENT) > 4), wide, lt::choose<lt::is_float<ELEMENT>, float, int>>;
using summed = lt::choose<sizeof(ELEMENT) <= 2 && !lt::is_float<ELEMENT>, int, ACCUMULATOR>;
// What one batch of loads is reduced in.
using number = lt::choose<DIRECTION == 0, summed, compared>;

struct partial {
    lt::choose<DIRECTION == 0, ACCUMULATOR, compared> value;
    int64_t index;
};
static_assert(sizeof(partial) == REDUCE_PARTIAL_BYTES);

__device__ __forceinline__ number neutral() {
    return lt::convert<number>(DIRECTION == 0 ? 0 : -DIRECTION * INFINITY);
}

// NaN beats every number.
__device__ __forceinline__ bool beats(number a, number b) {
    return (b == b) & !(DIRECTION > 0 ? a <= b : a >= b);
}

__device__ __forceinline__ partial merge(partial a, partial b) {
    if (DIRECTION == 0) return {a.value + b.value, 0};
    bool first = POSITIONS && !beats(b.value, a.value) && a.index < b.index;
    return beats(a.value, b.value) || first ? a : b;
}

// A thread meets its elements in order, so the first of equals stays.
__device__ __forceinline__ void add_batch(partial &total, const number (&batch)[UNROLL * RUN],
                                          int64_t index, int64_t jump) {
    number all = batch[0];
#pragma unroll
    for (int i = 1; i < UNROLL * RUN; i++)
        all = DIRECTION == 0 ? all + batch[i] : beats(batch[i], all) ? batch[i] : all;
    if (DIRECTION == 0) total.value += all;
    if (DIRECTION == 0 || !beats(all, total.value)) return;
    unsigned first = 0;
#pragma unroll
    for (int i = UNROLL * RUN - 1; POSITIONS && i >= 0; i--)
        first = beats(all, batch[i]) ? first : i;
    total = {all, POSITIONS ? index + first / RUN * jump + first % RUN : 0};
}

// Without `Whole`, the row may end within the batch.
template <bool Whole>
__device__ __forceinline__ void read_batch(partial (&totals)[BUNDLE], const ELEMENT *row, int rows,
                                           const reduce_job &job, int64_t index, int64_t jump) {
    lt::started_load<WIDTH, INPUT_ALIGN, ELEMENT> loads[UNROLL];
    int left[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        int64_t place = index + u * jump;
        left[u] =
            Whole ? RUN : lt::greatest<int64_t>(lt::least<int64_t>(job.length - place, RUN), 0);
        loads[u].start(row + place * (RUN > 1 ? 1 : job.step), ACROSS ? left[u] * rows : left[u]);
    }
    lt::vec<ELEMENT, WIDTH> chunks[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) chunks[u] = loads[u].values();
#pragma unroll
    for (int j = 0; j < BUNDLE; j++) {
        number batch[UNROLL * RUN];
#pragma unroll
        for (int i = 0; i < UNROLL * RUN; i++)
            batch[i] = i % RUN < left[i / RUN] ? lt::convert<number>(chunks[i / RUN][j + i % RUN])
                                               : neutral();
        add_batch(totals[j], batch, index, jump);
    }
}

// Over the threads of the block that share a row, into the first of them.
__device__ __forceinline__ partial merge_lanes(partial total, int lane, int lanes, int spacing) {
    __shared__ partial of_thread[REDUCE_THREADS];
#pragma unroll 1
    for (int half = lanes / 2; half > 0; half /= 2) {
        if (lane >= half && lane < 2 * half) of_thread[threadIdx.x] = total;
        __syncthreads();
        if (lane < half) total = merge(total, of_thread[threadIdx.x + half * spacing]);
    }
    if (BUNDLE > 1) __syncthreads();
    return total;
}

// Reads `x` or else `earlier`, and writes `later` or else `out`.
extern "C" __global__ void __launch_bounds__(REDUCE_THREADS)
    reduce(const ELEMENT *x, const partial *earlier, partial *later, OUT *out,
           const __grid_constant__ reduce_job job) {
    int in_block = REDUCE_THREADS / job.lanes, spacing = job.lanes_adjacent ? 1 : in_block;
    int lane = threadIdx.x / spacing % job.lanes;
    uint32_t groups = gridDim.x / uint32_t(job.splits), split = blockIdx.x / groups;
    int64_t bundle = int64_t(blockIdx.x % groups) * in_block +
                     (job.lanes_adjacent ? threadIdx.x / job.lanes : threadIdx.x % in_block);
    auto at = locate<2>(job.rows, bundle);
    int rows =
        bundle < job.bundles ? lt::least<int64_t>(job.abreast - at.column * BUNDLE, BUNDLE) : 0;
    int64_t index = (int64_t(split) * job.lanes + lane) * RUN, jump = job.splits * job.lanes * RUN;
    int64_t out_step = job.rows.dimension[0].stride[1] / BUNDLE;

    partial totals[BUNDLE];
#pragma unroll
    for (int j = 0; j < BUNDLE; j++) totals[j] = {neutral(), earlier ? int64_t(~0ull >> 1) : index};
    if (rows > 0 && !earlier) {
        for (; index + (UNROLL - 1) * jump + RUN <= job.length; index += UNROLL * jump)
            read_batch<true>(totals, x + at.offset[0], rows, job, index, jump);
        if (index < job.length) read_batch<false>(totals, x + at.offset[0], rows, job, index, jump);
    }
    if (later) lt::ptx::admit_next_launch();
    if (earlier) lt::ptx::await_previous_launch();
    for (int64_t i = lane; earlier && i < job.length; i += job.lanes)
#pragma unroll
        for (int j = 0; j < BUNDLE; j++)
            if (j < rows)
                totals[j] =
                    merge(totals[j], earlier[i * job.outputs + at.offset[1] + j * out_step]);
#pragma unroll
    for (int j = 0; j < BUNDLE; j++) {
        partial total = merge_lanes(totals[j], lane, job.lanes, spacing);
        int64_t place = at.offset[1] + j * out_step;
        if (lane != 0 || j >= rows) continue;
        if (later) later[split * job.outputs + place] = total;
        else if (POSITIONS) out[place] = lt::convert<OUT>(total.index);
        else if (job.divisor == 1) out[place] = lt::convert<OUT>(total.value);
        else out[place] = lt::convert<OUT>(total.value / job.divisor);
    }
}
