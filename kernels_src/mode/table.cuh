// A hash table of keys and their counts, in shared or in global memory. All zeros is empty.
//
// The hash multiplies by the golden ratio. That spreads a narrow range of integers with no
// collision at all, and no two keys share a hash, so halving a range of hashes always ends.
#pragma once

#include "mode/key.cuh"
#include <lunatile/vector.cuh>

constexpr int hash_bits = 8 * sizeof(key_t);

__device__ __forceinline__ key_t hash_of(key_t key) {
    return key * key_t(hash_bits == 64 ? 0x9e3779b97f4a7c15ull : 0x9e3779b9ull);
}

__device__ __forceinline__ key_t key_of(key_t hash) {
    return hash * key_t(hash_bits == 64 ? 0xf1de83e19937733dull : 0x144cbc89ull);
}

// The keys whose hashes start with `bits` given bits.
struct hash_range {
    key_t prefix;
    int bits;

    __device__ __forceinline__ bool holds(key_t key) const { return part_of(key, bits) == prefix; }
    __device__ __forceinline__ hash_range first_part(int more_bits) const {
        return {key_t(prefix << more_bits), bits + more_bits};
    }
    __device__ static __forceinline__ key_t part_of(key_t key, int bits) {
        return bits ? hash_of(key) >> (hash_bits - bits) : 0;
    }
};

// Giving up after this many probes happens when a table is about three quarters full.
constexpr uint32_t patient_probes = 32, endless_probes = ~0u;

// A key's first occurrence claims its slot, and `repeats` counts the later ones. Key 0 cannot be
// told from an empty slot, so it has slot 0, where it hashes to, for itself.
struct table {
    key_t *keys;
    count_t *repeats;
    uint32_t slots; // a multiple of 4
    uint32_t max_probes;
    int known_bits = 0;     // of the hash, which all keys here share
    candidate claimed = {}; // the smallest key that this thread brought in
    bool overflowed = false; // as this thread knows

    __device__ __forceinline__ table(void *memory, int slots, uint32_t max_probes)
        : keys((key_t *)memory), repeats((count_t *)(keys + slots)), slots(slots),
          max_probes(max_probes) {}

    __device__ __forceinline__ size_t bytes() const { return slots * (sizeof(key_t) + sizeof(count_t)); }

    __device__ __forceinline__ void clear(int range_bits = 0) {
        known_bits = min(range_bits, hash_bits - 1);
        claimed = {};
        overflowed = false;
        for (int i = threadIdx.x; i < int(bytes() / 16); i += blockDim.x) ((uint4 *)keys)[i] = uint4();
        __syncthreads();
    }

    __device__ __forceinline__ uint32_t slot_at(key_t probe) const {
        return __umulhi(uint32_t(probe >> (hash_bits - 32)), slots);
    }

    // A slot's key is written once, so a read that races with that write is right either way.
    __device__ __forceinline__ key_t peek(uint32_t slot) const { return ((volatile key_t *)keys)[slot]; }

    __device__ __forceinline__ void add(key_t key, count_t weight) {
        key_t probe = hash_of(key) << known_bits;
        finish_adding(key, weight, probe, peek(slot_at(probe)));
    }

    // `seen` is what the probe's slot held.
    __device__ __forceinline__ void finish_adding(key_t key, count_t weight, key_t probe, key_t seen) {
        uint32_t slot = slot_at(probe);
        for (uint32_t probes = 0; seen != key; seen = peek(slot)) {
            if (seen == 0 && slot != 0) {
                seen = atomicCAS(keys + slot, key_t(0), key);
                if (seen == 0) {
                    claimed = better(claimed, {1, key});
                    if (weight > 1) atomicAdd(repeats + slot, weight - 1);
                    return;
                }
                if (seen == key) break;
            }
            if (overflowed || ++probes == max_probes) {
                overflowed = true;
                return;
            }
            // A congruential step of full period, so that every slot is reached.
            probe = probe * key_t(0xd1342543de82ef95ull) + 0x632be5ab;
            slot = slot_at(probe);
        }
        atomicAdd(repeats + slot, weight);
    }

    // For a table in shared memory. Keys found at the first look are counted without a branch,
    // since an atomic cannot be predicated: the others add to a counter that nobody reads.
    template <int N, class Wanted>
    __device__ __forceinline__ void add_each(const lt::vec<key_t, N> &batch, const Wanted &wanted) {
        __shared__ count_t unread;
        key_t seen[N];
        bool missed = false;
#pragma unroll
        for (int i = 0; i < N; i++) seen[i] = peek(slot_at(hash_of(batch[i]) << known_bits));
#pragma unroll
        for (int i = 0; i < N; i++) {
            count_t *found = repeats + slot_at(hash_of(batch[i]) << known_bits);
            atomicAdd(wanted[i] && seen[i] == batch[i] ? found : &unread, count_t(1));
            missed |= wanted[i] && seen[i] != batch[i];
        }
        if (!missed) return;
#pragma unroll
        for (int i = 0; i < N; i++)
            if (wanted[i] && seen[i] != batch[i])
                finish_adding(batch[i], 1, hash_of(batch[i]) << known_bits, seen[i]);
    }

    __device__ __forceinline__ candidate entry(uint32_t slot) const {
        key_t key = peek(slot);
        return {count_t(((volatile count_t *)repeats)[slot] + (key != 0)), key};
    }

    // This thread's part of the answer. A key that never repeats is known to whoever claimed it.
    __device__ __forceinline__ candidate best_seen() const {
        candidate best = claimed;
        for (uint32_t first = 4 * threadIdx.x; first < slots; first += 4 * blockDim.x) {
            auto four = lt::load<4, 16>(repeats + first);
            if (!(four[0] | four[1] | four[2] | four[3])) continue;
            auto their_keys = lt::load<4, 16>(keys + first);
#pragma unroll
            for (int i = 0; i < 4; i++)
                best = better(best, {count_t(four[i] + (their_keys[i] != 0)), their_keys[i]});
        }
        return best;
    }
};

// A key so frequent that it is counted on the spot, or its bucket would keep one block busy alone.
struct heavy_key {
    key_t key;
    count_t count;
};
