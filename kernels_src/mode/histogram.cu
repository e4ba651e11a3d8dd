// Mode of 8-bit rows: a team of threads counts each row into 256 shared bins.
//
// With COLUMNS 1 a team is adjacent warps and has one histogram. With COLUMNS 32 each lane has a
// column of bins in its own bank, so no values collide; rows then go to adjacent lanes, which suits
// strided rows that lie side by side. Blocks that share a row add up their bins in global memory.
#include "mode/row.cuh"

extern __shared__ __align__(16) uint32_t bins[];
constexpr uint32_t bin_pitch = COLUMNS * sizeof(uint32_t); // in bytes, which saves a multiply

// Elements that do not count go to bin 0, which is cheaper than a branch. Returns how many.
__device__ __forceinline__ int count_chunk(const chunk &loaded, uint32_t *column) {
    auto words = lt::bit_cast<lt::vec<uint32_t, 4>>(loaded.x);
    live_flags live = loaded.live();
    uint32_t gathered = 0;
#pragma unroll
    for (int w = 0; w < 4; w++) {
        uint32_t word = words[w] & (live.word[w] >> 7) * 0xff;
        gathered |= live.word[w] >> w;
#pragma unroll
        for (int byte = 0; byte < 4; byte++)
            atomicAdd(
                (uint32_t *)((char *)column + __byte_perm(word, 0, 0x4440 + byte) * bin_pitch), 1u);
    }
    return chunk_size - __popc(gathered);
}

__device__ __forceinline__ uint32_t &bin_of(int row, int bin) {
    return bins[COLUMNS == 1 ? row * MODE_BINS + bin : bin * COLUMNS + row];
}

// Leaves each row's total in its first column. Each lane starts in a bank of its own.
__device__ __forceinline__ void fold_columns(int row_bits) {
    int rows = 1 << row_bits;
    for (int task = threadIdx.x; task < MODE_BINS << row_bits; task += blockDim.x) {
        int row = task & (rows - 1), bin = task >> row_bits;
        uint32_t total = 0;
        for (int i = 0; i < COLUMNS; i += rows) total += bin_of((task + i) % COLUMNS, bin);
        bin_of(row, bin) = total;
    }
    __syncthreads();
}

// A warp for each row.
template <class CountOf>
__device__ __forceinline__ void choose_winners(const mode_job &job, int64_t first_row, results out,
                                               CountOf count_of) {
    int lane = threadIdx.x % 32,
        rows = lt::least<int64_t>(1 << job.row_bits, job.row_count - first_row);
    for (int row = threadIdx.x / 32; row < rows; row += blockDim.x / 32) {
        candidate best = {};
#pragma unroll
        for (int i = 0; i < MODE_BINS; i += 32) {
            count_t count = count_of(row, from_key(i + lane));
            if (count > best.count) best = {count, key_t(i + lane)};
        }
        best = warp_best(best);
        if (lane == 0) out.write(first_row + row, best);
    }
}

// `totals` and `finished` start as zeros, and are used only when rows are split.
extern "C" __global__ void __launch_bounds__(1024)
    mode_histogram(MODE_PARAMETERS, count_t *totals, unsigned *finished) {
    int rows = 1 << job.row_bits, team = blockDim.x >> job.row_bits;
    int own_row = COLUMNS == 1 ? threadIdx.x >> (__ffs(team) - 1) : threadIdx.x & (rows - 1);
    int member = COLUMNS == 1 ? threadIdx.x & (team - 1) : threadIdx.x >> job.row_bits;
    int64_t first_row = int64_t(blockIdx.x) << job.row_bits;
    segment share(x, mask, job, first_row + own_row, blockIdx.y * job.segment, job.segment);

    for (int i = threadIdx.x; i < MODE_BINS / 4 * (COLUMNS == 1 ? rows : COLUMNS); i += blockDim.x)
        ((uint4 *)bins)[i] = uint4();
    __syncthreads();
    uint32_t *column = &bin_of(COLUMNS == 1 ? own_row : threadIdx.x % COLUMNS, 0);
    int uncounted = 0;
    constexpr bool peels = X_ALIGN == 1 && COLUMNS > 1; // short rows would not repay it
    if (peels)
        if (chunk head = share.peel(); member == 0) uncounted = count_chunk(head, column);
    for (int number = member; number < share.chunks(); number += in_flight * team)
        share.visit<in_flight, false, peels ? 16 : X_ALIGN>(
            number, team, [&](auto &loaded) { uncounted += count_chunk(loaded, column); });
    if (COLUMNS == 1) uncounted = __reduce_add_sync(lt::all_lanes, uncounted);
    if (COLUMNS > 1 || threadIdx.x % 32 == 0) atomicSub(column, uint32_t(uncounted));
    __syncthreads();
    if (COLUMNS > 1 && rows < COLUMNS) fold_columns(job.row_bits);
    if (job.splits == 1) return choose_winners(job, first_row, {values, counts}, bin_of);

    totals += first_row * MODE_BINS;
    for (int task = threadIdx.x; task < rows * MODE_BINS; task += blockDim.x)
        if (uint32_t count = bin_of(task / MODE_BINS, task % MODE_BINS))
            atomicAdd(totals + task, count_t(count));
    if (finishes_last(finished + blockIdx.x, job.splits))
        choose_winners(job, first_row, {values, counts},
                       [&](int row, int bin) { return __ldcg(totals + row * MODE_BINS + bin); });
}
