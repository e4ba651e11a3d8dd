// A row of logits after the bitmask and the penalties, with NaN as minus infinity. Eight lanes read
// a run. Which lane gets a token depends only on its id, so sums do not depend on alignment.
#pragma once

#include "sampling/penalties.cuh"
#include <lunatile/vector.cuh>

constexpr int RUN = SAMPLE_RUN, EACH = RUN / 8, VECTOR = 16 / sizeof(LOGIT), GROUPS = THREADS / 8;

// A lane's share of a run.
struct run_values {
    float value[EACH];
    int first;

    __device__ __forceinline__ int id(int i) const {
        return first + i / VECTOR * 8 * VECTOR + i % VECTOR;
    }
};

struct fetched_run {
    lt::started_load<VECTOR, ALIGN, LOGIT> loads[EACH / VECTOR];
    uint32_t allowed[EACH / VECTOR];
    int first;
};

struct logit_row {
    const LOGIT *logits;
    const uint32_t *allowed;
    penalties penalised;
    int size;

    // A run past the end has no tokens.
    __device__ __forceinline__ fetched_run fetch(int run) const {
        fetched_run out;
        out.first = run * RUN + threadIdx.x % 8 * VECTOR;
        auto load = [&](bool whole) {
#pragma unroll
            for (int i = 0, id = out.first; i < EACH / VECTOR; i++, id += 8 * VECTOR) {
                int remaining = whole ? VECTOR : size - id;
                // Four loads of a word take half the registers that two granules do.
                if constexpr (ALIGN < 16 && VECTOR == 4)
                    out.loads[i].low = lt::bit_cast<decltype(out.loads[i].low)>(
                        lt::load<VECTOR, ALIGN>(logits + id, remaining));
                else out.loads[i].start(logits + id, remaining);
                if (MASKED) out.allowed[i] = whole || id < size ? __ldg(allowed + id / 32) : 0;
            }
        };
        if ((run + 1) * RUN <= size) load(true);
        else load(false);
        return out;
    }

    __device__ __forceinline__ run_values decode(const fetched_run &run) const {
        run_values out;
        out.first = run.first;
        uint32_t seen = 0;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            int shift = out.id(i - i % VECTOR) % 32u;
            out.value[i] = fmaxf(run.loads[i / VECTOR].values()[i % VECTOR], -INFINITY);
            if (MASKED && !(run.allowed[i / VECTOR] >> shift & 1 << i % VECTOR))
                out.value[i] = -INFINITY;
            if (PENALISED && i % VECTOR == 0 && out.id(i) < size)
                seen |= (penalised.seen[out.id(i) / 32u] >> shift & (1 << VECTOR) - 1) << i;
        }
        for (; seen; seen &= seen - 1) { // by selects, as registers have no index
            int place = __ffs(seen) - 1;
            float x = 0;
#pragma unroll
            for (int i = 0; i < EACH; i++) x = i == place ? out.value[i] : x;
            x = penalised.apply(x, out.id(place));
#pragma unroll
            for (int i = 0; i < EACH; i++) out.value[i] = i == place ? x : out.value[i];
        }
        if (out.id(EACH - 1) < size) return out;
#pragma unroll
        for (int i = 0; i < EACH; i++) out.value[i] = out.id(i) < size ? out.value[i] : -INFINITY;
        return out;
    }

    __device__ __forceinline__ float at(int id) const {
        if (id >= size || (MASKED && !(allowed[id / 32] >> id % 32 & 1))) return -INFINITY;
        float x = fmaxf(logits[id], -INFINITY);
        return PENALISED && penalised.seen[id / 32] >> id % 32 & 1 ? penalised.apply(x, id) : x;
    }
};
