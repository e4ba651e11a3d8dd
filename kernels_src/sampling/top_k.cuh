// Gets a row's top k into the list, from a cut-off that is found without reading the row again.
#pragma once

#include "sampling/segments.cuh"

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

// For a small k it is safe: the k-th of the segments' largest. Otherwise it is an estimate from
// evenly spaced tokens, four standard deviations on the low side.
__device__ __forceinline__ key_type cut_off(const segmented_row &row, int k, key_range kept,
                                            key_type least_largest) {
    constexpr int SAMPLES = 4096;
    bool safe = 3 * k <= 2 * row.count;
    int size = safe ? row.count : min(SAMPLES, row.row.size);
    for (int i = threadIdx.x; i < size; i += THREADS) {
        int id = size < SAMPLES ? i : int64_t(i) * row.row.size / SAMPLES;
        list[i] = safe ? row.bounds(i).least : key_of(row.row.at(id), id);
    }
    float expected = float(k) * size / row.row.size;
    int rank = safe ? k : expected + 4 * sqrtf(expected) + 4;
    key_range range = {safe ? max(kept.least, least_largest) : kept.least, kept.most};
    key_type found = select(
        listed_keys{size}, [](key_type) { return weight_type(1); },
        [rank](weight_type) { return weight_type(rank); }, range, safe ? k / 4 + 4 : 3);
    return max(found, kept.least);
}

// Returns the size of a list that holds the top k of `kept`, and raises kept.least to its bottom.
// If they cannot be listed so, it returns -1, and kept.least is the k-th key.
__device__ __forceinline__ int list_top(const segmented_row &row, int k, key_range &kept,
                                        key_type least_largest) {
    key_type least = kept.least;
    if (k <= SAMPLE_LIST) {
        if (row.row.size > SAMPLE_SHORT_LIST) least = cut_off(row, k, kept, least_largest);
        int size = row.gather(least);
        if (size < k && least > kept.least) least = kept.least;
        else if (size <= SAMPLE_LIST) return kept.least = least, size;
    }
    kept.least = kth_key(row_keys{row}, k, {least, kept.most});
    return -1;
}

// Four threads take each key of a short list.
struct ranked_key {
    bool present; // in one of the four
    key_type key;
    int rank;
    weight_type before, through;
};

__device__ __forceinline__ ranked_key rank_short_list(const segmented_row &row, int size) {
    if (threadIdx.x < size) bins[threadIdx.x] = row.weight(list[threadIdx.x]);
    __syncthreads();
    int own = threadIdx.x / 4;
    key_type key = list[min(own, size - 1)];
    weight_type ahead = 0; // their weight, and above it their number
    for (int i = threadIdx.x % 4; i < size && own < size; i += 4)
        ahead += list[i] > key ? bins[i] + (1ull << 56) : 0;
    ahead = lt::warp_reduce(
        ahead, [](weight_type a, weight_type b) { return a + b; }, 4);
    weight_type before = ahead % (1ull << 56);
    return {own < size && threadIdx.x % 4 == 0, key, int(ahead >> 56), before,
            before + bins[min(own, size - 1)]};
}
