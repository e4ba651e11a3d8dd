// The one pass over a whole row leaves each segment's largest value and, if wanted, its sum of odds
// against that. Later passes read only the segments that can hold what they look for.
#pragma once

#include "sampling/row.cuh"
#include "sampling/select.cuh"

struct summary {
    float largest, sum;
};

__shared__ int wanted_count, list_size;
// After it lie the summaries, the segments that a pass wants, and the penalties' tables.
extern __shared__ key_type list[];

struct segmented_row {
    logit_row row;
    int count, runs_each, list_capacity;
    float rate, top;

    __device__ __forceinline__ summary *summaries() const {
        return (summary *)(list + list_capacity);
    }
    __device__ __forceinline__ uint16_t *wanted_segments() const {
        return (uint16_t *)(summaries() + count);
    }
    __device__ __forceinline__ uint32_t *spare_memory() const {
        return (uint32_t *)wanted_segments() + (count + 1) / 2;
    }
    __device__ __forceinline__ int length() const { return runs_each * RUN; }
    // A token of the segment has at least this key.
    __device__ __forceinline__ key_type assured_key(int segment) const {
        return key_of(summaries()[segment].largest, min((segment + 1) * length() - 1, LAST_ID));
    }
    __device__ __forceinline__ weight_type weight(key_type key) const {
        return fixed_point(odds(value_of(key), top, rate));
    }
    __device__ __forceinline__ weight_type segment_weight(int segment) const {
        return fixed_point(summaries()[segment].sum *
                           odds(summaries()[segment].largest, top, rate));
    }

    // Each block of a cluster takes its share, and writes to `target`.
    __device__ __forceinline__ void summarise(summary *target, int rank, int blocks,
                                              bool with_sums) const {
        constexpr int IN_FLIGHT = sizeof(LOGIT) == 2 && ALIGN == 16 && !PENALISED ? 2 : 1;
#pragma unroll 1
        for (int first = (rank * THREADS / 32 + threadIdx.x / 32) * 4 * IN_FLIGHT; first < count;
             first += blocks * GROUPS * IN_FLIGHT) {
            int own = first + threadIdx.x / 8 % 4;
            summary found[IN_FLIGHT];
#pragma unroll 1
            for (int run = 0; run < runs_each; run++) {
                fetched_run fetched[IN_FLIGHT];
#pragma unroll
                for (int i = 0; i < IN_FLIGHT; i++)
                    fetched[i] = row.fetch((own + 4 * i) * runs_each + run);
#pragma unroll
                for (int i = 0; i < IN_FLIGHT; i++)
                    add_run(found[i], row.decode(fetched[i]), run == 0, with_sums);
            }
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                if (with_sums) found[i].sum = group_sum(found[i].sum);
                if (threadIdx.x % 8 == 0 && own + 4 * i < count) target[own + 4 * i] = found[i];
            }
        }
    }

    // Picks the segments that may hold a key from `least` up.
    __device__ __forceinline__ auto reaching(key_type least) const {
        return [this, bar = threshold(least)](int segment) {
            return bar.admits(summaries()[segment].largest, segment * length());
        };
    }

    // Calls visit(segment, run's values, whether it is the segment's last run) in whole warps,
    // where groups with nothing to read get the segment `count`.
    template <class Pick, class Visit>
    __device__ __forceinline__ void each_run(Pick picks, Visit visit) const {
        if (threadIdx.x == 0) wanted_count = 0;
        __syncthreads();
#pragma unroll 1
        for (int segment = threadIdx.x; segment < count; segment += THREADS)
            if (picks(segment)) wanted_segments()[atomicAdd(&wanted_count, 1)] = segment;
        __syncthreads();
        int wanted = wanted_count;
#pragma unroll 1
        for (int i = threadIdx.x / 8; (i & -4) < wanted; i += GROUPS) {
            int segment = i < wanted ? wanted_segments()[i] : count;
#pragma unroll 1
            for (int run = 0; run < runs_each; run++)
                visit(segment, row.decode(row.fetch(segment * runs_each + run)),
                      run == runs_each - 1);
        }
        __syncthreads();
    }

    template <class Visit>
    __device__ __forceinline__ void each_key(key_type least, Visit visit) const {
        threshold bar = least;
        each_run(reaching(least), [&](int, const run_values &run, bool) {
#pragma unroll
            for (int i = 0; i < EACH; i++)
                if (bar.admits(run.value[i], run.id(i))) visit(key_of(run.value[i], run.id(i)));
        });
    }

    // Lists the keys from `least` up, as far as they fit, and counts them all.
    template <class Pick>
    __device__ __forceinline__ int gather(key_type least, Pick picks) const {
        if (threadIdx.x == 0) list_size = 0;
        threshold bar = least;
        each_run(picks, [&](int, const run_values &run, bool) {
            uint32_t admitted = 0;
#pragma unroll
            for (int i = 0; i < EACH; i++) admitted |= bar.admits(run.value[i], run.id(i)) << i;
            int place = admitted ? atomicAdd(&list_size, __popc(admitted)) : 0;
            if (place + __popc(admitted) > list_capacity) admitted = 0;
#pragma unroll
            for (int i = 0; i < EACH; i++) // the keys are made afterwards, of few
                if (admitted >> i & 1)
                    ((uint2 *)list)[place++] = make_uint2(__float_as_uint(run.value[i]), run.id(i));
        });
        int size = list_size;
        for (int i = threadIdx.x; i < size && size <= list_capacity; i += THREADS)
            list[i] = key_of(__uint_as_float(uint32_t(list[i])), list[i] >> 32);
        __syncthreads();
        return size;
    }

    // Makes the sums those of the keys from `least` up.
    __device__ __forceinline__ void restrict_sums(key_type least) const {
        __syncthreads();
        for (int segment = threadIdx.x; segment < count; segment += THREADS)
            summaries()[segment].sum = 0;
        threshold bar = least;
        float sum = 0;
        each_run(reaching(least), [&](int segment, const run_values &run, bool last) {
            float largest = summaries()[min(segment, count - 1)].largest;
#pragma unroll
            for (int i = 0; i < EACH; i++)
                sum += bar.admits(run.value[i], run.id(i)) ? odds(run.value[i], largest, rate) : 0;
            if (!last) return;
            sum = group_sum(sum);
            if (threadIdx.x % 8 == 0 && segment < count) summaries()[segment].sum = sum;
            sum = 0;
        });
    }

    // Of the segments that may hold a key from `least` up.
    __device__ __forceinline__ weight_type total_weight(key_type least) const {
        weight_type sum = 0;
        for (int segment = threadIdx.x; segment < count; segment += THREADS)
            sum += reaching(least)(segment) ? segment_weight(segment) : 0;
        return scan(sum).total;
    }

private:
    __device__ __forceinline__ static float group_sum(float sum) {
        return lt::warp_reduce(sum, [](float a, float b) { return a + b; }, 8);
    }

    __device__ __forceinline__ void add_run(summary &found, const run_values &run, bool first,
                                            bool with_sums) const {
        float largest = first ? -INFINITY : found.largest, sum = 0;
#pragma unroll
        for (int i = 0; i < EACH; i++) largest = fmaxf(largest, run.value[i]);
        largest = lt::warp_reduce(largest, [](float a, float b) { return fmaxf(a, b); }, 8);
        if (with_sums) {
#pragma unroll
            for (int i = 0; i < EACH; i++) sum += odds(run.value[i], largest, rate);
            if (!first) sum += found.sum * odds(found.largest, largest, rate);
        }
        found = {largest, sum};
    }
};
