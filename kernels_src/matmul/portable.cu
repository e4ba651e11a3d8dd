// Matmul in plain float32 arithmetic, for any GPU and any strides. A block takes a tile, and a
// thread 4 x 4 of it. With REDO, it computes only what the split float32 product has flagged.
#include "matmul/common.cuh"

constexpr int THREADS = MATMUL_PORTABLE_THREADS, DEPTH = MATMUL_PORTABLE_DEPTH,
              UNROLL = MATMUL_PORTABLE_UNROLL;
static_assert(TILE_M * TILE_N == 16 * THREADS);

// One step of an operand, on its way from global memory through registers to shared memory.
template <int Width, bool KMajor>
struct panel {
    static constexpr int count = Width * DEPTH / THREADS;
    using shared_type = float[DEPTH][Width + 4];
    IN held[count];

    // Along K, a warp takes 8 x 4 elements, which fall in 32 different banks.
    __device__ __forceinline__ static int2 place(int i) {
        int t = threadIdx.x;
        return KMajor ? make_int2(t / 8 % 4 + t / 128 * 4 + 8 * i, t % 8 + t / 32 % 4 * 8)
                      : make_int2(t % Width, t / Width + THREADS / Width * i);
    }

    __device__ __forceinline__ void load(const IN *corner, int64_t stride, int64_t k_stride,
                                         int width, int depth) {
        corner += place(0).x * stride + place(0).y * k_stride;
        int64_t step = KMajor ? 8 * stride : THREADS / Width * k_stride;
#pragma unroll
        for (int i = 0; i < count; i++, corner += step)
            held[i] = place(i).x < width && place(i).y < depth ? *corner : IN();
    }

    __device__ __forceinline__ void store(shared_type &tile) const {
#pragma unroll
        for (int i = 0; i < count; i++) tile[place(i).y][place(i).x] = held[i];
    }
};

__device__ __forceinline__ void multiply(float (&sums)[4][4], const IN *a, const IN *b,
                                         const matmul_job &job, const work_item &item, int row,
                                         int column) {
    panel<TILE_M, A_K_MAJOR> left;
    panel<TILE_N, B_K_MAJOR> right;
    __shared__ __align__(16) decltype(left)::shared_type left_tile;
    __shared__ __align__(16) decltype(right)::shared_type right_tile;
    a += item.at.offset[MATMUL_A] + item.row * job.a_stride[0];
    b += item.at.offset[MATMUL_B] + item.column * job.b_stride[1];
    auto load = [&](int k) {
        left.load(a + k * job.a_stride[1], job.a_stride[0], job.a_stride[1],
                  job.out.rows - item.row, item.end_k - k);
        right.load(b + k * job.b_stride[0], job.b_stride[1], job.b_stride[0],
                   job.out.columns - item.column, item.end_k - k);
    };
    float parts[4][4] = {};
    load(item.first_k);
    for (int k = item.first_k; k < item.end_k; k += DEPTH) {
        __syncthreads();
        left.store(left_tile), right.store(right_tile);
        __syncthreads();
        if (k + DEPTH < item.end_k) load(k + DEPTH);
        if (item.row + row >= job.out.rows || item.column + column >= job.out.columns) continue;
#pragma unroll 1
        for (int first = 0; first < min(item.end_k - k, DEPTH); first += UNROLL)
#pragma unroll
            for (int step = first; step < first + UNROLL; step++) {
                auto x = lt::load<4, 16>(&left_tile[step][row]),
                     y = lt::load<4, 16>(&right_tile[step][column]);
#pragma unroll
                for (int i = 0; i < 16; i++) parts[i / 4][i % 4] += x[i / 4] * y[i % 4];
            }
#pragma unroll
        for (int i = 0; i < 16; i++) carry_over(sums[i / 4][i % 4], parts[i / 4][i % 4]);
    }
}

extern "C" __global__ void
__launch_bounds__(THREADS, TILE_M == TILE_N && !REDO ? MATMUL_PORTABLE_AT_ONCE : 2)
    matmul_portable(const IN *a, const IN *b, OUT *out, const BIAS_TYPE *bias, const bool *redo,
                    const __grid_constant__ matmul_job job) {
    int row = threadIdx.x / (TILE_N / 4) * 4, column = threadIdx.x % (TILE_N / 4) * 4;
    lt::ptx::admit_next_launch();
    lt::ptx::await_previous_launch();
    if (REDO && !redo[0]) return;
    for (unsigned index = blockIdx.x; index < job.items; index += gridDim.x) {
        work_item item = find_item(job, index, TILE_M, TILE_N);
        int top = item.row + row, left = item.column + column;
        bool wanted = top < job.out.rows && left < job.out.columns &&
                      (!REDO || redo[redo_index(job.out, item.layer, top, left)]);
        if (REDO && !__syncthreads_or(wanted)) continue;
        float sums[4][4] = {};
        multiply(sums, a, b, job, item, row, column);
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (wanted && top + i < job.out.rows)
                store_four(sums[i], job.out, out + item.at.offset[MATMUL_OUT], bias, top + i, left);
    }
}
