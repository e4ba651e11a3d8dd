// Mode of longer rows: a block counts a row, or its share of one, in a shared hash table.
//
// Where the table is too small for a row of distinct keys (MAY_OVERFLOW), a row that outgrows it is
// listed for partition.cu. Blocks that share a row merge their tables in global memory.
#include "mode/row.cuh"
#include "mode/table.cuh"

extern __shared__ __align__(16) char table_memory[];

__device__ __forceinline__ void count_chunk(table &counted, const chunk &loaded) {
    lt::vec<key_t, chunk_size> keys;
#pragma unroll
    for (int i = 0; i < chunk_size; i++) keys[i] = loaded.key(i);
    counted.add_each(keys, loaded.live());
}

// Returns whether it all fitted.
__device__ __forceinline__ bool count_share(table &counted, const segment &share) {
    counted.clear();
    for (int first = 0; first < share.chunks(); first += in_flight * blockDim.x) {
        share.visit<in_flight, true>(first + threadIdx.x, blockDim.x,
                                     [&](auto &loaded) { count_chunk(counted, loaded); });
        if (MAY_OVERFLOW && __syncthreads_or(counted.overflowed)) return false;
    }
    __syncthreads();
    return true;
}

#if MAY_OVERFLOW
// Of the keys that a sample shows often, keeps each bucket's most frequent.
__device__ __forceinline__ bool find_heavy_keys(table &sample, const element_t *x, const void *mask,
                                                const mode_job &job, heavy_key *heavy) {
    constexpr int sampled_keys = 4096, often = 8, slot_bits = 16;
    __shared__ uint32_t favourite[1 << MODE_MAX_BUCKET_BITS]; // its count, then its slot
    int buckets = 1 << job.bucket_bits;
    for (int bucket = threadIdx.x; bucket < buckets; bucket += blockDim.x) favourite[bucket] = 0;
    sample.clear();
    int chunks = lt::least<int64_t>(sampled_keys, job.length / 32) / (32 * chunk_size) * 32;
    for (int i = threadIdx.x; i < chunks; i += blockDim.x) {
        int64_t first = __umul64hi(i * 0x9e3779b97f4a7c15ull, job.length / chunk_size) * chunk_size;
        count_chunk(sample, segment(x, mask, job, blockIdx.x, first, chunk_size).read(0));
    }
    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot < sample.slots; slot += blockDim.x)
        if (candidate found = sample.entry(slot); found.count >= often)
            atomicMax(favourite + hash_range::part_of(found.key, job.bucket_bits),
                      uint32_t(found.count) << slot_bits | slot);
    __syncthreads();
    bool any = false;
    for (int bucket = threadIdx.x; bucket < buckets; bucket += blockDim.x) {
        heavy[bucket] = {sample.peek(favourite[bucket] % (1 << slot_bits)), 0};
        any |= favourite[bucket] != 0;
    }
    return __syncthreads_or(any);
}

__device__ __forceinline__ bool merge_into(table &merged, const table &counted) {
    for (uint32_t slot = threadIdx.x; slot < counted.slots; slot += blockDim.x)
        if (candidate found = counted.entry(slot); found.count) merged.add(found.key, found.count);
    return !__syncthreads_or(merged.overflowed);
}
#endif

extern "C" __global__ void __launch_bounds__(1024)
    mode_hash(MODE_PARAMETERS, mode_row_state *states, unsigned *overflow_count, char *row_tables,
              heavy_key *heavy) {
    int64_t row = blockIdx.x;
    table counted(table_memory, job.slots, MAY_OVERFLOW ? patient_probes : endless_probes);
    bool fitted =
        count_share(counted, segment(x, mask, job, row, blockIdx.y * job.segment, job.segment));
    candidate best = fitted && job.splits == 1 ? counted.best_seen() : candidate{};
#if MAY_OVERFLOW
    mode_row_state *state = states + row;
    table merged(row_tables + row * counted.bytes(), job.slots, patient_probes);
    if (fitted && job.splits > 1) fitted = merge_into(merged, counted);
    if (!fitted) {
        if (!__syncthreads_or(threadIdx.x == 0 && atomicExch(&state->overflowed, 1u) == 0)) return;
        bool any = find_heavy_keys(counted, x, mask, job, heavy + (row << job.bucket_bits));
        if (threadIdx.x != 0) return;
        state->has_heavy_keys = any;
        states[atomicAdd(overflow_count, 1u)].listed = row;
        return;
    }
    if (job.splits > 1) {
        // A block that overflowed never finishes, so then no block is last.
        if (!finishes_last(&state->finished_splits, job.splits)) return;
#pragma unroll 4
        for (uint32_t slot = threadIdx.x; slot < merged.slots; slot += blockDim.x)
            best = better(best, merged.entry(slot));
    }
#endif
    best = block_best(best);
    if (threadIdx.x == 0) results{values, counts}.write(row, best);
}
