// After partition.cu: a block counts one bucket of a row, from its run in every tile.
//
// A bucket with too many distinct keys for the table is dealt into pieces in the block's scratch
// memory, so that time stays linear. Whatever still overflows is counted half a range at a time.
#include "mode/job.h"
#include "mode/table.cuh"

constexpr int per_load = MODE_CHUNK_BYTES / sizeof(stored_key_t), loads_in_flight = 3;

extern __shared__ __align__(16) char table_memory[];
__shared__ uint32_t piece_size[1 << MODE_MAX_PIECE_BITS];

using key_batch = lt::vec<key_t, per_load>;
using batch_flags = lt::vec<bool, per_load>;

// A bucket's runs, or with no `starts` one run of `length`. They hold hashes, and are read by
// teams.
struct runs {
    const stored_key_t *keys;
    const uint16_t *starts;
    int length;

    __device__ __forceinline__ int2 bounds(const mode_job &job, int run) const {
        if (!starts || run >= job.tiles) return {0, run == 0 ? length : 0};
        const uint16_t *start = starts + int64_t(run) * ((1 << job.bucket_bits) + 1);
        return {start[0], start[1]};
    }

    // Whole warps call `visit`, and stop once it has returned false.
    template <class Visit>
    __device__ __forceinline__ void read(const mode_job &job, Visit visit) const {
        int team_bits = starts ? job.team_bits : __ffs(blockDim.x) - 1, team = 1 << team_bits;
        int member = threadIdx.x & (team - 1), teams = blockDim.x >> team_bits;
        int run = threadIdx.x >> team_bits, count = starts ? job.tiles : 1;
        for (int2 next = bounds(job, run); __any_sync(lt::all_lanes, run < count); run += teams) {
            int begin = next.x, end = next.y;
            next = bounds(job, run + teams);
            const stored_key_t *tile = keys + int64_t(run) * job.tile_keys;
            for (int first = (begin / per_load + member) * per_load;
                 __any_sync(lt::all_lanes, first < end); first += loads_in_flight * team * per_load)
                if (!read_some(tile, first, team * per_load, begin, end, visit)) return;
        }
    }

    template <class Visit>
    __device__ static __forceinline__ bool read_some(const stored_key_t *tile, int first,
                                                     int spacing, int begin, int end, Visit visit) {
        lt::vec<stored_key_t, per_load> loaded[loads_in_flight] = {};
#pragma unroll
        for (int k = 0; k < loads_in_flight; k++)
            if (first + k * spacing < end)
                loaded[k] = lt::load<per_load, 16>(tile + first + k * spacing);
        bool goes_on = true;
#pragma unroll
        for (int k = 0; k < loads_in_flight; k++, first += spacing) {
            if (!__any_sync(lt::all_lanes, first < end)) break;
            key_batch batch;
            batch_flags inside;
#pragma unroll
            for (int i = 0; i < per_load; i++) {
                batch[i] = key_of(loaded[k][i]);
                inside[i] = uint32_t(first + i - begin) < uint32_t(end - begin);
            }
            goes_on = visit(batch, inside);
        }
        return goes_on;
    }
};

// Counts the keys of `source` that are in `range`. Returns whether they fitted.
__device__ __forceinline__ bool attempt(const mode_job &job, const runs &source, hash_range range,
                                        const heavy_key &heavy, candidate &best) {
    table counted(table_memory, job.bucket_slots, patient_probes);
    counted.clear(range.bits);
    if (threadIdx.x == 0 && heavy.count && range.holds(heavy.key))
        counted.add(heavy.key, heavy.count);
    __syncthreads(); // so the table had room, and warps agree on whether it has overflowed
    source.read(job, [&](const key_batch &batch, batch_flags wanted) {
#pragma unroll
        for (int i = 0; i < per_load; i++) wanted[i] &= range.holds(batch[i]);
        counted.add_each(batch, wanted);
        return !counted.overflowed;
    });
    if (__syncthreads_or(counted.overflowed)) return false;
    best = better(best, counted.best_seen());
    __syncthreads();
    return true;
}

// A piece that outgrows its room is left short, with a size that shows it. Returns false if
// a size may have wrapped round.
__device__ __forceinline__ bool deal_into_pieces(const runs &bucket, const mode_job &job,
                                                 stored_key_t *scratch) {
    int pieces = 1 << job.piece_bits;
    for (int piece = threadIdx.x; piece < pieces; piece += blockDim.x) piece_size[piece] = 0;
    __syncthreads();
    bool wraps = false;
    bucket.read(job, [&](const key_batch &batch, const batch_flags &inside) {
#pragma unroll
        for (int i = 0; i < per_load; i++) {
            int piece =
                hash_range::part_of(batch[i], job.bucket_bits + job.piece_bits) & (pieces - 1);
            uint32_t place = atomicAdd(piece_size + piece, uint32_t(inside[i]));
            if (inside[i] && place < job.piece_keys)
                scratch[int64_t(piece) * job.piece_keys + place] = hash_of(batch[i]);
            wraps |= place >> 31;
        }
        return true;
    });
    return !__syncthreads_or(wraps);
}

// Walks the tree of the bucket's halves in order, down where a range overflows and up where one
// ends. The first overflow deals the pieces, and from then on no range is wider than a piece.
__device__ __forceinline__ candidate count_bucket(const mode_job &job, const runs &bucket,
                                                  int number, const heavy_key &heavy,
                                                  stored_key_t *scratch) {
    candidate best = {};
    bool dealt = false, sizes_hold = false;
    int piece_depth = job.bucket_bits + job.piece_bits;
    for (hash_range range = {key_t(number), job.bucket_bits};;) {
        runs source = bucket;
        if (dealt) {
            if (range.bits < piece_depth) range = range.first_part(piece_depth - range.bits);
            int piece = range.prefix >> (range.bits - piece_depth) & ((1 << job.piece_bits) - 1);
            if (sizes_hold && piece_size[piece] <= job.piece_keys)
                source = {scratch + int64_t(piece) * job.piece_keys, nullptr,
                          int(piece_size[piece])};
        }
        if (attempt(job, source, range, heavy, best)) {
            while (range.bits > job.bucket_bits && range.prefix % 2)
                range = {range.prefix / 2, range.bits - 1};
            if (range.bits == job.bucket_bits) return best;
            range.prefix++;
        } else if (!dealt && job.piece_bits) {
            sizes_hold = deal_into_pieces(bucket, job, scratch);
            dealt = true;
        } else {
            range = range.first_part(1);
        }
    }
}

extern "C" __global__ void __launch_bounds__(1024)
    mode_buckets(element_t *values, int64_t *counts, const __grid_constant__ mode_job job,
                 mode_row_state *states, const unsigned *overflow_count, const heavy_key *heavy,
                 const stored_key_t *keys, const uint16_t *starts, stored_key_t *scratch,
                 candidate *winners) {
    int buckets = 1 << job.bucket_bits;
    scratch += int64_t(blockIdx.x) * job.piece_keys << job.piece_bits;
    for (uint32_t task = blockIdx.x; task < *overflow_count << job.bucket_bits; task += gridDim.x) {
        int64_t row = states[task >> job.bucket_bits].listed, first = row << job.bucket_bits;
        int bucket = task & (buckets - 1);
        runs source = {keys + row * job.pitch, starts + row * job.tiles * (buckets + 1) + bucket,
                       0};
        candidate best =
            block_best(count_bucket(job, source, bucket, heavy[first + bucket], scratch));
        if (threadIdx.x == 0) winners[first + bucket] = best;
        if (!finishes_last(&states[row].finished_buckets, buckets)) continue;

        best = {};
        for (int other = threadIdx.x; other < buckets; other += blockDim.x)
            best = better(
                best, {__ldcg(&winners[first + other].count), __ldcg(&winners[first + other].key)});
        best = block_best(best);
        if (threadIdx.x == 0) results{values, counts}.write(row, best);
    }
}
