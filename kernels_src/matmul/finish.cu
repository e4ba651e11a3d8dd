// Adds up the parts of a product that was split along K, always in the same order. A warp takes a
// run of one row. The map's dimensions are those runs, the rows and the batch, and its operands
// the output, the parts, and the row's number.
#include "matmul/common.cuh"

extern "C" __global__ void matmul_finish(const float *__restrict__ parts, OUT *out,
                                         const BIAS_TYPE *bias, int splits, int64_t split_stride,
                                         int64_t runs, const __grid_constant__ matmul_output job,
                                         const __grid_constant__ index_map layout) {
    constexpr int COUNT = MATMUL_FINISH_COLUMNS / 32;
    int64_t run = (int64_t(blockIdx.x) * blockDim.x + threadIdx.x) / 32;
    auto at = locate<3>(layout, min(run, runs - 1));
    int row = at.offset[2], first = at.column * MATMUL_FINISH_COLUMNS + threadIdx.x % 32;
    parts += at.offset[1] + first;
    lt::ptx::await_previous_launch();
    if (run >= runs) return;
    float sums[COUNT] = {}, rest[COUNT] = {};
#pragma unroll 4
    for (int split = 0; split < splits; split++, parts += split_stride)
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            rest[i] += first + 32 * i < job.columns ? __ldcg(parts + 32 * i) : 0;
            carry_over(sums[i], rest[i]);
        }
    out += at.offset[0];
#pragma unroll
    for (int i = 0, column = first; i < COUNT; i++, column += 32)
        if (column < job.columns)
            out[row * job.stride[0] + column * job.stride[1]] =
                OUT(epilogue(sums[i], job, out, bias, row, column));
}
