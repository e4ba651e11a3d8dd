// Gets a row's top k into the list, from a cut-off that is found without reading the row again.
#pragma once

#include "sampling/segments.cuh"
#include <lunatile/pipeline.cuh>

constexpr int PROBES = SAMPLE_PROBES_EACH * THREADS;

struct listed_keys {
    int size;

    template <class Visit>
    __device__ __forceinline__ void operator()(key_type, Visit visit) const {
        for (int i = threadIdx.x; i < size; i += THREADS) visit(list[i]);
    }
};

struct row_keys {
    const segmented_row &row;

    template <class Visit>
    __device__ __forceinline__ void operator()(key_type least, Visit visit) const {
        row.each_key(least, visit);
    }
};

// A key with k keys from it up, and fewer than `slack` more; or range.least, if there are too few.
template <class Keys>
__device__ __forceinline__ key_type kth_key(Keys keys, int k, key_range range, int slack = 1) {
    return max(range.least, select(
                                keys, [](key_type) { return weight_type(1); },
                                [k](weight_type) { return weight_type(k); }, range, slack));
}

// One warp bisects, as a few keys are not worth the whole block's instructions.
__device__ __forceinline__ key_type bisect_list(int size, int k, key_range range, int slack) {
    key_type low = ~0ull, high = range.most;
    int above = 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < size; i += 32)
        if (list[i] >= range.least) low = min(low, list[i]), above++;
    low = ~warp_highest(~low), above = __reduce_add_sync(lt::all_lanes, above);
    if (above < k) return range.least;
    while (above >= k + slack && low < high) {
        key_type middle = high - (high - low) / 2;
        int count = 0;
#pragma unroll 8
        for (int i = threadIdx.x; i < size; i += 32) count += list[i] >= middle;
        count = __reduce_add_sync(lt::all_lanes, count);
        if (count >= k) low = middle, above = count;
        else high = middle - 1;
    }
    return low;
}

// As kth_key, of the list.
__device__ __forceinline__ key_type kth_listed(int size, int k, key_range range, int slack = 1) {
    constexpr int MOST_BISECTED = 1024;
    if (size > MOST_BISECTED) return kth_key(listed_keys{size}, k, range, slack);
    __syncthreads();
    return from_owner(threadIdx.x == 0, threadIdx.x < 32 ? bisect_list(size, k, range, slack) : 0);
}

// Drops the listed keys below `least`, and counts the rest.
__device__ __forceinline__ int keep_listed(int size, key_type least) {
    if (threadIdx.x == 0) list_size = 0;
#pragma unroll 1
    for (int first = 0; first < size; first += THREADS) {
        key_type key = first + threadIdx.x < size ? list[first + threadIdx.x] : 0;
        __syncthreads();
        if (key >= least) list[atomicAdd(&list_size, 1)] = key;
    }
    __syncthreads();
    return list_size;
}

// The k-th of the largest keys of groups of segments. At least k tokens reach it.
__device__ __forceinline__ key_type safe_cut_off(const segmented_row &row, int k, key_range kept) {
    int groups = min(row.count, k <= SAMPLE_SHORT_LIST ? 2 * SAMPLE_SHORT_LIST : row.list_capacity);
#pragma unroll 1
    for (int group = threadIdx.x; group < groups; group += THREADS) {
        int best = group;
        for (int segment = group + groups; segment < row.count; segment += groups)
            if (row.summaries()[segment].largest > row.summaries()[best].largest) best = segment;
        list[group] = row.assured_key(best);
    }
    return kth_listed(groups, k, kept, k / 8 + 4);
}

// Returns the size of a list that holds the top k of `kept`, and raises kept.least to its bottom.
// If k is more than a list holds, it returns -1, and kept.least is the k-th key.
__device__ __forceinline__ int list_top(const segmented_row &row, int k, key_range &kept) {
    bool fits = k <= row.list_capacity;
    if (fits && k <= row.count) kept.least = safe_cut_off(row, k, kept);
#pragma unroll 1
    for (;;) { // at most twice
        int size = fits ? row.gather(kept.least, row.reaching(kept.least)) : 0;
        if (fits && size <= row.list_capacity) return size;
        kept.least = kth_key(row_keys{row}, k, kept);
        if (!fits) return -1;
    }
}

// The rank among the probes whose key the top k exceed, but for four standard deviations; or 0
// where a safe cut-off is close enough, or the list would probably overflow.
__device__ __forceinline__ int probe_rank(const segmented_row &row, int k) {
    if (3 * k <= 2 * row.count || row.row.size <= row.list_capacity) return 0;
    float share = float(PROBES) / row.row.size, expected = k * share;
    float rank = expected + 4 * sqrtf(expected) + 4;
    return rank + sqrtf(rank) <= row.list_capacity * share ? rank : 0;
}

// The key of that rank among evenly spaced tokens, in fours as memory is read in sectors.
__device__ __forceinline__ key_type estimated_cut_off(const logit_row &row, int rank) {
    key_type keys[SAMPLE_PROBES_EACH], most = 0;
#pragma unroll
    for (int i = 0, probe = threadIdx.x; i < SAMPLE_PROBES_EACH; i++, probe += THREADS) {
        int id = int64_t(probe & -4) * row.size / PROBES + probe % 4;
        most = max(most, keys[i] = key_of(row.at(id), id));
    }
    // A thread's best stands for all its probes, of which it seldom has two near the top.
    bool few = rank <= THREADS / 2;
#pragma unroll
    for (int i = 0; i < SAMPLE_PROBES_EACH; i++)
        list[i * THREADS + threadIdx.x] = few ? most : keys[i];
    if (few) rank = THREADS * (1 - __expf(-float(rank) / THREADS)) + 1;
    return kth_listed(few ? THREADS : PROBES, rank, {LOWEST_KEY, max(highest(most), LOWEST_KEY)},
                      3);
}

// The blocks of a cluster list a row's keys from `least` up in the first one, as far as they fit.
// That block gets their number.
__device__ __forceinline__ int gather_together(const segmented_row &row, key_type least, int rank,
                                               int blocks) {
    int size = row.gather(least, [=](int segment) { return (segment / 4 & blocks - 1) == rank; });
#if __CUDA_ARCH__ >= 900
    if (blocks == 1) return size;
    lt::cluster_sync();
    if (rank > 0) {
        int place = threadIdx.x == 0 ? atomicAdd(lt::in_block(&list_size, 0), size) : 0;
        place = from_owner(threadIdx.x == 0, place);
        for (int i = threadIdx.x; i < size && place + size <= row.list_capacity; i += THREADS)
            lt::in_block(list, 0)[place + i] = list[i];
    }
    lt::cluster_sync();
    size = list_size;
#endif
    return size;
}

// Several threads may take each key of a short list.
struct ranked_key {
    bool present; // in one of them
    key_type key;
    int rank;
    weight_type through;
};

__device__ __forceinline__ ranked_key rank_short_list(const segmented_row &row, int size) {
    if (threadIdx.x < size) bins[threadIdx.x] = row.weight(list[threadIdx.x]) + (1ull << 56);
    __syncthreads();
    constexpr int LANES = THREADS / SAMPLE_SHORT_LIST;
    int own = threadIdx.x / LANES;
    if ((own & -32 / LANES) >= size) return {};
    key_type key = list[min(own, size - 1)];
    weight_type through = 0; // the weight of the keys down to this one, and above it their number
#pragma unroll 4
    for (int i = threadIdx.x % LANES; i < size; i += LANES) through += list[i] >= key ? bins[i] : 0;
    through = lt::warp_reduce(through, [](weight_type a, weight_type b) { return a + b; }, LANES);
    return {own < size && threadIdx.x % LANES == 0, key, int(through >> 56) - 1,
            through % (1ull << 56)};
}
