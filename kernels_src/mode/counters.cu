// Mode of many 8-bit rows of at most 255 elements: a thread for each row, with a byte for each
// value in a bank of its own. A count is seen as it rises, so nothing is scanned afterwards.
#include "mode/row.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) mode_counters(MODE_PARAMETERS) {
    __shared__ __align__(16) uint32_t counters[MODE_BINS / 4][THREADS];
    int64_t row = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    segment whole(x, mask, job, row, 0, job.length);
#pragma unroll
    for (int i = 0; i < MODE_BINS / 16; i++)
        ((uint4 *)counters)[i * THREADS + threadIdx.x] = uint4();
    __syncthreads();

    // The count before this element, then the inverted key, so that the largest wins.
    int best = -1;
    auto count_chunk = [&](const chunk &loaded) {
        auto words = lt::bit_cast<lt::vec<uint32_t, 4>>(loaded.x);
        live_flags live = loaded.live();
#pragma unroll
        for (int i = 0; i < chunk_size; i++) {
            uint32_t inverted =
                __byte_perm(words[i / 4] ^ (is_signed ? ~top_bits : ~0u), 0, 0x4440 + i % 4);
            uint32_t shift = inverted * 8, rise = __funnelshift_l(0, live[i], shift);
            uint32_t before = atomicAdd(&counters[inverted / 4][threadIdx.x], rise);
            int score = __byte_perm(inverted, __funnelshift_r(before, 0, shift), 0x1140);
            if (live[i]) best = max(best, score);
        }
    };
    for (int number = 0; number < whole.chunks(); number += in_flight)
        whole.visit<in_flight>(number, 1, count_chunk);
    if (row < job.row_count)
        results{values, counts}.write(row, {count_t((best >> 8) + 1), ~best & 0xffu});
}
