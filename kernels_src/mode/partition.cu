// For rows that outgrew their hash table: a block sorts one tile of a row by bucket, a range of
// hashes, and writes it back whole with the place where each bucket's run starts. So nothing is
// counted beforehand, no bucket can overflow, and all writes are in order. buckets.cu goes on.
#include "mode/row.cuh"
#include "mode/table.cuh"

// A bin for each thread. They are finer than buckets, so that few atomics meet.
constexpr int threads = MODE_PARTITION_THREADS, bin_bits = lt::detail::log2_of(threads);
constexpr int own_keys = TILE_KEYS / threads;
static_assert(own_keys <= 32 && bin_bits >= MODE_MAX_BUCKET_BITS);

extern __shared__ __align__(16) stored_key_t sorted[];
// An atomic cannot be predicated, so keys that do not count go to a spare counter for each lane.
__shared__ uint32_t cursor[threads + 32], warp_total[threads / 32];
__shared__ key_t heavy_hashes[1 << MODE_MAX_BUCKET_BITS];
__shared__ uint32_t heavy_counts[1 << MODE_MAX_BUCKET_BITS];

struct tile_keys {
    key_t hash[own_keys]; // kept and stored in place of the keys, or both would need registers
    uint32_t live;        // a bit for each

    __device__ __forceinline__ bool counts(int i) const { return live >> i & 1; }
    __device__ __forceinline__ uint32_t *counter(int i, uint32_t spare) const {
        return cursor + (counts(i) ? uint32_t(hash[i] >> (hash_bits - bin_bits)) : threads + spare);
    }
};

__device__ __forceinline__ tile_keys load_tile(const segment &tile) {
    tile_keys own = {};
#pragma unroll
    for (int c = 0; c < own_keys / chunk_size; c++) {
        chunk loaded = tile.read(c * threads + threadIdx.x);
        live_flags live = loaded.live();
#pragma unroll
        for (int i = 0; i < chunk_size; i++) {
            own.hash[c * chunk_size + i] = hash_of(loaded.key(i));
            own.live |= uint32_t(live[i]) << (c * chunk_size + i);
        }
    }
    return own;
}

__device__ __forceinline__ void take_out_heavy(tile_keys &own, heavy_key *heavy, int bucket_bits) {
    bool owns_bucket = threadIdx.x >> bucket_bits == 0;
    if (owns_bucket)
        heavy_hashes[threadIdx.x] = hash_of(heavy[threadIdx.x].key), heavy_counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < own_keys; i++) {
        int bucket = own.hash[i] >> (hash_bits - bucket_bits);
        bool is_heavy = own.counts(i) & (heavy_hashes[bucket] == own.hash[i]);
        atomicAdd(is_heavy ? heavy_counts + bucket : cursor + threads, 1u);
        own.live ^= uint32_t(is_heavy) << i;
    }
    __syncthreads();
    if (owns_bucket && heavy_counts[threadIdx.x])
        atomicAdd(&heavy[threadIdx.x].count, count_t(heavy_counts[threadIdx.x]));
}

// Returns the sum of `count` over the threads before this one.
__device__ __forceinline__ uint32_t sum_before(uint32_t count, uint32_t &total) {
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    uint32_t through = count;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        uint32_t earlier = __shfl_up_sync(lt::all_lanes, through, distance);
        if (lane >= distance) through += earlier;
    }
    if (lane == 31) warp_total[warp] = through;
    __syncthreads();
    uint32_t of_warp = lane < threads / 32 ? warp_total[lane] : 0;
    total = __reduce_add_sync(lt::all_lanes, of_warp);
    return through - count + __reduce_add_sync(lt::all_lanes, lane < warp ? of_warp : 0);
}

__device__ __forceinline__ void sort_tile(const tile_keys &own, int bucket_bits, stored_key_t *keys,
                                          uint16_t *starts) {
    cursor[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < own_keys; i++) atomicAdd(own.counter(i, 0), 1u);
    __syncthreads();
    uint32_t total, start = sum_before(cursor[threadIdx.x], total);
    cursor[threadIdx.x] = start;
    int finer = bin_bits - bucket_bits;
    if (threadIdx.x >> finer << finer == threadIdx.x) starts[threadIdx.x >> finer] = start;
    if (threadIdx.x == 0) starts[1 << bucket_bits] = total;
    __syncthreads();
#pragma unroll
    for (int first = 0; first < own_keys; first += 4) {
        uint32_t place[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            place[i] = atomicAdd(own.counter(first + i, threadIdx.x % 32), 1u);
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (own.counts(first + i)) sorted[place[i]] = own.hash[first + i];
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i * chunk_size < total; i += threads)
        ((uint4 *)keys)[i] = ((const uint4 *)sorted)[i];
}

extern "C" __global__ void __launch_bounds__(threads, 2)
    mode_partition(MODE_PARAMETERS, const mode_row_state *states, const unsigned *overflow_count,
                   heavy_key *heavy, stored_key_t *keys, uint16_t *starts) {
    for (int64_t task = blockIdx.x; task < *overflow_count * job.tiles; task += gridDim.x) {
        int64_t row = states[task / job.tiles].listed, tile = task % job.tiles;
        tile_keys own = load_tile(segment(x, mask, job, row, tile * TILE_KEYS, TILE_KEYS));
        if (states[row].has_heavy_keys)
            take_out_heavy(own, heavy + (row << job.bucket_bits), job.bucket_bits);
        sort_tile(own, job.bucket_bits, keys + row * job.pitch + tile * TILE_KEYS,
                  starts + (row * job.tiles + tile) * ((1 << job.bucket_bits) + 1));
    }
}
