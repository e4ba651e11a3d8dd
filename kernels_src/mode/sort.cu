// Mode of short rows: LANES adjacent lanes hold a row, KEYS keys each, sort it in registers with a
// bitonic network, and find the longest run. What does not count sorts to the end.
#include "mode/row.cuh"

using lane_keys = lt::vec<key_t, KEYS>;

__device__ __forceinline__ int load_keys(const segment &whole, int lane, lane_keys &keys) {
    constexpr int chunks = (KEYS + chunk_size - 1) / chunk_size;
    chunk loaded[chunks];
#pragma unroll
    for (int c = 0; c < chunks; c++) loaded[c] = whole.read(c * LANES + lane);
    int counted = 0;
#pragma unroll
    for (int c = 0; c < chunks; c++) {
        live_flags live = loaded[c].live();
#pragma unroll
        for (int i = 0; i < lt::least(chunk_size, KEYS); i++) {
            keys[c * chunk_size + i] = live[i] ? loaded[c].key(i) : largest_key;
            counted += live[i];
        }
    }
    return lt::warp_reduce(counted, [](int a, int b) { return a + b; }, LANES);
}

// Orders each position of the row with the one whose number differs by the bits of `Flip`.
template <int Flip>
__device__ __forceinline__ void exchange(lane_keys &keys, int lane) {
    constexpr int lane_flip = Flip / KEYS, key_flip = Flip % KEYS;
    lane_keys before = keys;
#pragma unroll
    for (int i = 0; i < KEYS; i++) {
        key_t other = before[i ^ key_flip];
        if (lane_flip) other = __shfl_xor_sync(lt::all_lanes, other, lane_flip);
        bool first = lane_flip ? lane < (lane ^ lane_flip) : i < (i ^ key_flip);
        keys[i] = first ? min(before[i], other) : max(before[i], other);
    }
}

template <int Distance>
__device__ __forceinline__ void merge(lane_keys &keys, int lane) {
    if constexpr (Distance > 0) {
        exchange<Distance>(keys, lane);
        merge<Distance / 2>(keys, lane);
    }
}

template <int Size>
__device__ __forceinline__ void sort(lane_keys &keys, int lane) {
    if constexpr (Size > 1) {
        sort<Size / 2>(keys, lane);
        exchange<Size - 1>(keys, lane);
        merge<Size / 4>(keys, lane);
    }
}

// How many of the keys before this lane's equal its first.
__device__ __forceinline__ int run_before(const lane_keys &keys, int lane) {
    if (LANES == 1) return 0;
    int start = lane * KEYS; // of the run that this lane ends with, as far as it can see
#pragma unroll
    for (int i = 1; i < KEYS; i++)
        if (keys[i] != keys[i - 1]) start = lane * KEYS + i;
    bool continues = __shfl_up_sync(lt::all_lanes, keys[KEYS - 1], 1, LANES) == keys[0] && lane > 0;
    if (continues && keys[0] == keys[KEYS - 1]) start = 0;
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2)
        start = max(start, __shfl_up_sync(lt::all_lanes, start, distance, LANES));
    start = __shfl_up_sync(lt::all_lanes, start, 1, LANES);
    return continues ? lane * KEYS - start : 0;
}

extern "C" __global__ void mode_sort(MODE_PARAMETERS) {
    int lane = threadIdx.x % LANES;
    int64_t row = (int64_t(blockIdx.x) * blockDim.x + threadIdx.x) / LANES;
    lane_keys keys;
    int counted = load_keys(segment(x, mask, job, row, 0, job.length), lane, keys) - lane * KEYS;
    sort<LANES * KEYS>(keys, lane);

    candidate best = {};
    count_t run = run_before(keys, lane);
#pragma unroll
    for (int i = 0; i < KEYS; i++) {
        run = i == 0 || keys[i] == keys[i - (i > 0)] ? run + 1 : 1;
        if (run > best.count && i < counted) best = {run, keys[i]};
    }
    best = lt::warp_reduce(best, better, LANES);
    if (lane == 0 && row < job.row_count) results{values, counts}.write(row, best);
}
