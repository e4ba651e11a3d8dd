// Every reduction: a sum (DIRECTION 0), a maximum (1) or a minimum (-1) of each row.
//
// Where blocks share a row they leave partial results, and a second launch reduces those. The order
// of the additions depends only on the plan, so the bits are the same on every run.
#include "tensor/index_map.cuh"
#include "tensor/reduce.h"
#include <lunatile/vector.cuh>

constexpr int unroll = 4;
using wide = lt::choose<lt::is_float<ELEMENT>, double, int64_t>;
using compared =
    lt::choose<(sizeof(ELEMENT) > 4), wide, lt::choose<lt::is_float<ELEMENT>, float, int>>;

struct partial {
    lt::choose<DIRECTION == 0, ACCUMULATOR, compared> value;
    int64_t index; // -1 while it is empty
};
static_assert(sizeof(partial) == REDUCE_PARTIAL_BYTES);

// NaN beats every number.
template <class T>
__device__ __forceinline__ bool beats(T a, T b) {
    return b == b && !(DIRECTION > 0 ? a <= b : a >= b);
}

__device__ __forceinline__ partial merge(partial a, partial b) {
    if (DIRECTION == 0) return {a.value + b.value, 0};
    if (a.index < 0 || b.index < 0) return a.index < 0 ? b : a;
    return beats(a.value, b.value) || (!beats(b.value, a.value) && a.index < b.index) ? a : b;
}

// A thread meets its elements in order, so the first of equals stays.
__device__ __forceinline__ void add(partial &total, ELEMENT element, int64_t index) {
    auto value = lt::convert<decltype(total.value)>(element);
    if (DIRECTION == 0) total.value += value;
    else if (total.index < 0 || beats(value, total.value)) total = {value, index};
}

__device__ __forceinline__ partial reduce_share(const ELEMENT *row, const reduce_job &job,
                                                int64_t member, int64_t team) {
    partial total = {0, -1};
    int64_t index = member * WIDTH, jump = team * WIDTH, step = WIDTH > 1 ? 1 : job.step;
    for (; index + (unroll - 1) * jump + WIDTH <= job.length; index += unroll * jump) {
        lt::vec<ELEMENT, WIDTH> chunk[unroll];
#pragma unroll
        for (int u = 0; u < unroll; u++)
            chunk[u] = lt::load_shifted<WIDTH, INPUT_ALIGN>(row + (index + u * jump) * step);
#pragma unroll
        for (int i = 0; i < unroll * WIDTH; i++)
            add(total, chunk[i / WIDTH][i % WIDTH], index + i / WIDTH * jump + i % WIDTH);
    }
    for (; index < job.length; index += jump) {
        int remaining = lt::least<int64_t>(job.length - index, WIDTH);
        auto chunk = lt::load_shifted<WIDTH, INPUT_ALIGN>(row + index * step, remaining);
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            if (i < remaining) add(total, chunk[i], index + i);
    }
    return total;
}

// Reads `x` or else `earlier`, and writes whichever of `later`, `values` and `indices` is not null.
extern "C" __global__ void reduce(const ELEMENT *x, const partial *earlier, partial *later,
                                  OUT *values, int64_t *indices,
                                  const __grid_constant__ reduce_job job) {
    __shared__ partial of_thread[REDUCE_THREADS];
    int rows = REDUCE_THREADS / job.lanes, spacing = job.lanes_adjacent ? 1 : rows;
    int lane = threadIdx.x / spacing % job.lanes;
    uint32_t groups = gridDim.x / uint32_t(job.splits), split = blockIdx.x / groups;
    int64_t row = int64_t(blockIdx.x % groups) * rows +
                  (job.lanes_adjacent ? threadIdx.x / job.lanes : threadIdx.x % rows);
    partial total = {0, -1};
    if (row < job.row_count && !earlier)
        total = reduce_share(x + locate<1>(job.rows, row).offset[0], job,
                             int64_t(split) * job.lanes + lane, job.splits * job.lanes);
    for (int64_t i = lane; row < job.row_count && earlier && i < job.length; i += job.lanes)
        total = merge(total, earlier[row * job.length + i]);

    for (int half = job.lanes / 2; half > 0; half /= 2) {
        if (lane >= half && lane < 2 * half) of_thread[threadIdx.x] = total;
        __syncthreads();
        if (lane < half) total = merge(total, of_thread[threadIdx.x + half * spacing]);
    }
    if (lane != 0 || row >= job.row_count) return;
    if (later) later[row * job.splits + split] = total;
    if (indices) indices[row] = total.index;
    if (values)
        values[row] = job.divisor == 1 ? lt::convert<OUT>(total.value)
                                       : lt::convert<OUT>(total.value / job.divisor);
}
