// Matmul for small or thin products, where staging the operands would cost more than it saves. The
// threads of a block are spread over rows, columns and K. Each reads its operands in place, at any
// strides, and keeps EACH_M x EACH_N float32 sums.
#include "matmul/common.cuh"

constexpr int THREADS = 1 << MATMUL_DIRECT_LANE_BITS, SUMS = EACH_M * EACH_N;

// A thread's place along one dimension, and its block's size there.
struct lanes {
    int own, count, apart;

    __device__ __forceinline__ lanes(matmul_lanes spread)
        : own(threadIdx.x >> spread.shift & (1 << spread.bits) - 1), count(1 << spread.bits),
          apart(1 << spread.shift) {}
};

// A thread's rows of A, or its columns of B. Those past the edge repeat the last one.
template <int Count>
struct lines {
    const IN *next[Count];
    int64_t step;

    __device__ __forceinline__ lines(const IN *matrix, int64_t stride, int64_t k_stride, int first,
                                     int between, int size, int k, int k_between)
        : step(k_between * k_stride) {
#pragma unroll
        for (int i = 0; i < Count; i++)
            next[i] = matrix + min(first + i * between, size - 1) * stride + k * k_stride;
    }

    __device__ __forceinline__ lt::vec<IN, Count> read(bool present) {
        lt::vec<IN, Count> values;
#pragma unroll
        for (int i = 0; i < Count; next[i++] += step) values[i] = present ? *next[i] : IN();
        return values;
    }
};

// Into the threads that are first along K.
__device__ __forceinline__ void add_along_k(float (&sums)[SUMS], lanes depth) {
    __shared__ float of_thread[SUMS][THREADS];
    int end = depth.apart * depth.count, distance = depth.apart;
#pragma unroll 1
    for (; distance < min(end, 32); distance *= 2)
#pragma unroll
        for (float &sum : sums) sum += __shfl_xor_sync(lt::all_lanes, sum, distance);
    if (distance == end) return;
#pragma unroll
    for (int i = 0; i < SUMS; i++) of_thread[i][threadIdx.x] = sums[i];
    __syncthreads();
#pragma unroll 1
    for (int other = distance; other < end && depth.own == 0; other += distance)
#pragma unroll
        for (int i = 0; i < SUMS; i++) sums[i] += of_thread[i][threadIdx.x + other];
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    matmul_direct(const IN *a, const IN *b, OUT *out, const BIAS_TYPE *bias,
                  const __grid_constant__ lt::vec<matmul_lanes, MATMUL_DIMENSIONS> spread,
                  const __grid_constant__ matmul_job job) {
    lt::ptx::admit_next_launch();
    lanes down = spread[MATMUL_M], across = spread[MATMUL_N], depth = spread[MATMUL_K];
    work_item item = find_item(job, blockIdx.x, EACH_M * down.count, EACH_N * across.count);
    int top = item.row + down.own, left = item.column + across.own, k = item.first_k + depth.own;
    lines<EACH_M> rows(a + item.at.offset[MATMUL_A], job.a_stride[0], job.a_stride[1], top,
                       down.count, job.out.rows, k, depth.count);
    lines<EACH_N> columns(b + item.at.offset[MATMUL_B], job.b_stride[1], job.b_stride[0], left,
                          across.count, job.out.columns, k, depth.count);

    float sums[SUMS] = {}, parts[SUMS] = {};
#pragma unroll 1
    while (k < item.end_k) {
        lt::vec<IN, EACH_M> x[UNROLL];
        lt::vec<IN, EACH_N> y[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++, k += depth.count)
            x[u] = rows.read(k < item.end_k), y[u] = columns.read(k < item.end_k);
#pragma unroll
        for (int i = 0; i < SUMS; i++) {
#pragma unroll
            for (int u = 0; u < UNROLL; u++)
                parts[i] += float(x[u][i / EACH_N]) * float(y[u][i % EACH_N]);
            carry_over(sums[i], parts[i]);
        }
    }
    add_along_k(sums, depth);

    out += item.at.offset[MATMUL_OUT];
#pragma unroll
    for (int i = 0; i < SUMS; i++) {
        int row = top + i / EACH_N * down.count, column = left + i % EACH_N * across.count;
        if (depth.own == 0 && row < job.out.rows && column < job.out.columns)
            out[row * job.out.stride[0] + column * job.out.stride[1]] =
                OUT(epilogue(sums[i], job.out, out, bias, row, column));
    }
}
