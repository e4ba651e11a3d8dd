// The two passes that turn float32 operands into float16 planes: see scaling.cuh. One launch covers
// both operands. A warp takes a few lines of a block's tile, and a lane four elements of each.
#include "matmul/scaling.cuh"
#include "tensor/index_map.cuh"
#include <lunatile/ptx_sync.cuh>
#include <lunatile/vector.cuh>

constexpr int WARPS = MATMUL_SPLIT_THREADS / 32, LINES = MATMUL_SPLIT_LINES / WARPS;
static_assert(MATMUL_SPLIT_LENGTH == 4 * 32);

struct share {
    int64_t matrix;
    int line, position;
    matmul_range *ranges; // of the matrix
    lt::vec<float, 4> values[LINES];

    __device__ __forceinline__ share(const float *source, matmul_range *all,
                                     const matmul_split &job, unsigned block) {
        unsigned down = block / job.blocks_across;
        matrix = down / job.blocks_down;
        line = down % job.blocks_down * MATMUL_SPLIT_LINES + threadIdx.x / 32 * LINES;
        position = block % job.blocks_across * MATMUL_SPLIT_LENGTH + threadIdx.x % 32 * 4;
        ranges = all + matrix * (job.k_major ? job.lines : job.length);
        source += locate<1>(job.matrices, matrix).offset[0] + line * job.line_stride +
                  position * job.step;
#pragma unroll
        for (int i = 0; i < LINES; i++, source += job.line_stride) {
            int remaining = line + i < job.lines ? job.length - position : 0;
            if (ALIGNED) values[i] = lt::load<4, 16>(source, remaining);
#pragma unroll
            for (int j = 0; j < 4 && !ALIGNED; j++)
                values[i][j] = j < remaining ? source[j * job.step] : 0;
        }
    }
};

__device__ __forceinline__ unsigned magnitude(float x) { return __float_as_uint(x) & 0x7fffffff; }

__device__ __forceinline__ void measure(const share &mine, const matmul_split &job) {
    __shared__ unsigned of_warp[WARPS][MATMUL_SPLIT_LENGTH];
    int lane = threadIdx.x % 32, place = mine.line + lane;
    unsigned largest = 0;
    if (job.k_major) {
#pragma unroll
        for (int i = 0; i < LINES; i++) {
            unsigned in_line = 0;
#pragma unroll
            for (int j = 0; j < 4; j++) in_line = max(in_line, magnitude(mine.values[i][j]));
            in_line = __reduce_max_sync(lt::all_lanes, in_line);
            if (lane == i) largest = in_line;
        }
    } else {
#pragma unroll
        for (int j = 0; j < 4; j++) {
            unsigned across = 0;
#pragma unroll
            for (int i = 0; i < LINES; i++) across = max(across, magnitude(mine.values[i][j]));
            of_warp[threadIdx.x / 32][4 * lane + j] = across;
        }
        __syncthreads();
        place = mine.position - 4 * lane + threadIdx.x;
        for (int warp = 0; warp < WARPS && threadIdx.x < MATMUL_SPLIT_LENGTH; warp++)
            largest = max(largest, of_warp[warp][threadIdx.x]);
    }
    if (largest) atomicMax(&mine.ranges[place].largest, largest);
}

__device__ __forceinline__ void write_planes(const share &mine, __half *planes,
                                             const matmul_split &job) {
    if (mine.position >= job.length) return;
    planes += 2 * mine.matrix * job.plane + mine.line * job.pitch + mine.position;
    float scales[LINES];
#pragma unroll
    for (int i = 0; i < LINES; i++) {
        int place = job.k_major ? min(mine.line + i, job.lines - 1)
                                : min(mine.position + i % 4, job.length - 1);
        scales[i] = power_of_two(-scale_exponent({__ldcg(&mine.ranges[place].largest)}));
    }
    unsigned lost = 0; // a bit for each value
#pragma unroll
    for (int i = 0; i < LINES; i++, planes += job.pitch) {
        lt::vec<__half, 4> high, low;
#pragma unroll
        for (int j = 0; j < 4; j++) {
            float x = mine.values[i][j] * (job.k_major ? scales[i] : scales[j]);
            high[j] = x;
            low[j] = (x - float(high[j])) * LOW_SCALE;
            lost |= unsigned(fabsf(x) < SMALLEST_EXACT && mine.values[i][j] != 0) << (4 * i + j);
        }
        if (mine.line + i < job.lines)
            lt::store<8>(planes, high), lt::store<8>(planes + job.plane, low);
    }
    for (int i = 0; lost && i < (job.k_major ? LINES : 4); i++)
        if (int count = __popc(lost & (job.k_major ? 0xfu << 4 * i : 0x11111111u << i)))
            atomicAdd(&mine.ranges[(job.k_major ? mine.line : mine.position) + i].losses, count);
}

// Writing runs backwards, to start with what measuring has left in L2.
extern "C" __global__ void __launch_bounds__(MATMUL_SPLIT_THREADS)
    matmul_split_operands(const float *a, const float *b, matmul_range *a_ranges,
                          matmul_range *b_ranges, __half *a_planes, __half *b_planes,
                          const __grid_constant__ lt::vec<matmul_split, 2> jobs) {
    unsigned block = WRITES ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    bool second = block >= jobs[0].blocks;
    lt::ptx::admit_next_launch();
    share mine(second ? b : a, second ? b_ranges : a_ranges, jobs[second],
               block - second * jobs[0].blocks);
    lt::ptx::await_previous_launch();
    if (WRITES) write_planes(mine, second ? b_planes : a_planes, jobs[second]);
    else measure(mine, jobs[second]);
}
