// The tokens that a row has seen, as a bit for each, and how often it has put them out.
#pragma once

#include "sampling/key.cuh"
#include "sampling/table.cuh"

struct penalties {
    uint32_t *seen, *slots; // a slot is an id plus 1, and a count
    int slot_mask;
    float repetition, frequency, presence;

    __device__ __forceinline__ int first_slot(int id) const {
        return id * 0x9e3779b1u >> 7 & slot_mask;
    }

    __device__ __forceinline__ void count(int id) const {
        for (int slot = first_slot(id);; slot = (slot + 1) & slot_mask) {
            uint32_t found = atomicCAS(&slots[2 * slot], 0, id + 1);
            if (found == 0 || found == id + 1) return void(atomicAdd(&slots[2 * slot + 1], 1));
        }
    }

    // The whole block calls it. The drafts before `place` count as output.
    __device__ __forceinline__ void fill(const sample_job &job, int64_t sequence, int place) const {
        for (int i = threadIdx.x; i < job.seen_words + 2 * job.count_slots; i += THREADS)
            seen[i] = 0;
        __syncthreads();
        auto note = [&](const sample_table &ids, int length, bool is_output) {
            for (int i = threadIdx.x; i < length; i += THREADS) {
                int64_t id = integer_at(ids, sequence, i);
                if (id < -1 || id >= job.vocabulary) *job.error = DEVICE_ERROR_TOKEN;
                if (id < 0 || id >= job.vocabulary) continue;
                atomicOr(&seen[id / 32], 1u << id % 32);
                if (is_output) count(id);
            }
        };
        note(job.prompt, job.prompt.length, false);
        note(job.output, job.output.length, true), note(job.drafts, place, true);
        __syncthreads();
    }

    // To a token that has been seen.
    __device__ __forceinline__ float apply(float x, int id) const {
        int slot = first_slot(id);
        while (slots[2 * slot] && slots[2 * slot] != id + 1) slot = (slot + 1) & slot_mask;
        float times = slots[2 * slot + 1];
        x = x > 0 ? x / repetition : x * repetition;
        return fmaxf(times ? x - fmaf(frequency, times, presence) : x, -INFINITY);
    }
};
