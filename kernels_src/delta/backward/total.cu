// Adds up a gradient's parts, in a fixed order. LANES lanes take one token and head. With L2NORM
// the parts are those of x / |x|, and this gives the gradient of x.
#include "delta/job.h"
#include <lunatile/reduce.cuh>

constexpr int EACH = (LENGTH + LANES - 1) / LANES;

extern "C" __global__ void __launch_bounds__(DELTA_TOTAL_THREADS)
    delta_backward_total(const float *parts, int count, OUT *out, int64_t rows, const OUT *x,
                         const delta_strides strides, int tokens, int heads) {
    int64_t wanted = (int64_t(blockIdx.x) * blockDim.x + threadIdx.x) / LANES,
            row = lt::least(wanted, rows - 1);
    int lane = threadIdx.x % LANES;
    auto across = [](float part) {
        return lt::warp_reduce(part, [](float a, float b) { return a + b; }, LANES);
    };
    auto exists = [&](int i) { return lane + i * LANES < LENGTH; };
    float sums[EACH] = {};
    parts += row * count * LENGTH + lane;
    if (LENGTH == 1) { // the lanes share the parts
        for (int part = 0; part + lane < count; part += LANES) sums[0] += parts[part];
        sums[0] = across(sums[0]);
    } else {
        for (int part = 0; part < count; part++)
#pragma unroll
            for (int i = 0; i < EACH; i++)
                sums[i] += exists(i) ? parts[part * LENGTH + i * LANES] : 0;
    }
    if (L2NORM) {
        x += row / heads / tokens * strides.batch + row / heads % tokens * strides.token +
             row % heads * strides.head + lane;
        float values[EACH], squares = 0, along = 0;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            values[i] = exists(i) ? float(x[i * LANES]) : 0;
            squares += values[i] * values[i], along += values[i] * sums[i];
        }
        float factor = rsqrtf(across(squares) + DELTA_NORM_EPSILON);
        along = across(along) * factor * factor;
#pragma unroll
        for (int i = 0; i < EACH; i++) sums[i] = (sums[i] - along * values[i]) * factor;
    }
#pragma unroll
    for (int i = 0; i < EACH; i++)
        if (exists(i) && wanted < rows) out[row * LENGTH + lane + i * LANES] = OUT(sums[i]);
}
