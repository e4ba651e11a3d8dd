// Adds up the parts of a product that was split along K, always in the same order. A thread takes
// four columns. The map's dimensions are those fours, the rows and the batch, and its operands the
// output's matrix, the parts, and the row's number.
#include "matmul/common.cuh"

extern "C" __global__ void matmul_finish(const float *parts, OUT *out, const BIAS_TYPE *bias,
                                         int splits, int64_t split_stride, int64_t count,
                                         const __grid_constant__ matmul_output job,
                                         const __grid_constant__ index_map layout) {
    constexpr int IN_FLIGHT = 12;
    int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    auto at = locate<3>(layout, min(index, count - 1));
    int row = at.offset[2], column = 4 * at.column;
    parts += at.offset[1], out += at.offset[0];
    lt::ptx::await_previous_launch();
    if (index >= count) return;
    float sums[4] = {}, rest[4] = {};
#pragma unroll 1
    for (int first = 0; first < splits; first += IN_FLIGHT) {
        float4 values[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++, parts += split_stride)
            values[i] = first + i < splits ? __ldcg((const float4 *)parts) : float4{};
#pragma unroll
        for (float4 value : values)
            rest[0] += value.x, rest[1] += value.y, rest[2] += value.z, rest[3] += value.w;
#pragma unroll
        for (int i = 0; i < 4; i++) carry_over(sums[i], rest[i]);
    }
    store_four(sums, job, out, bias, row, column);
}
