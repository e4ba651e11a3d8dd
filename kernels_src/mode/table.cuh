// A hash table of keys and their counts, in shared or in global memory. All zeros is empty.
//
// The hash multiplies by a fraction whose continued fraction has only small terms. That spreads a
// narrow range of integers with no collision at all. No two keys share a hash, so halving a range
// of hashes always ends.
#pragma once

#include "mode/key.cuh"
#include <lunatile/vector.cuh>

constexpr int hash_bits = 8 * sizeof(key_t);

// The golden ratio cut to 32 bits clusters from 2^17 keys up; this multiplier never does.
__device__ __forceinline__ key_t hash_of(key_t key) {
    return key * key_t(hash_bits == 64 ? 0x9e3779b97f4a7c15ull : 0x6c078965ull);
}

// A hash cut to the key's size is enough to give the key back.
__device__ __forceinline__ key_t key_of(stored_key_t hash) {
    return stored_key_t(hash * key_t(hash_bits == 64 ? 0xf1de83e19937733dull : 0x9638806dull));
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

// Giving up after this many probes happens when a table is about two thirds full.
constexpr uint32_t patient_probes = 36, endless_probes = ~0u;

// A key's first occurrence claims its slot, and `repeats` counts the later ones. Key 0 cannot be
// told from an empty slot, so it has slot 0, where it hashes to, for itself.
struct table {
    key_t *keys;
    count_t *repeats;
    uint32_t slots; // a multiple of 4
    uint32_t max_probes;
    int known_bits = 0;                    // of the hash, which all keys here share
    candidate smallest = {0, largest_key}; // of the keys that this thread may have brought in
    bool overflowed = false;               // as this thread knows

    __device__ __forceinline__ table(void *memory, int slots, uint32_t max_probes)
        : keys((key_t *)memory), repeats((count_t *)(keys + slots)), slots(slots),
          max_probes(max_probes) {}

    __device__ __forceinline__ size_t bytes() const {
        return slots * (sizeof(key_t) + sizeof(count_t));
    }

    __device__ __forceinline__ void clear(int range_bits = 0) {
        known_bits = min(range_bits, hash_bits - 1);
        smallest = {0, largest_key};
        overflowed = false;
        for (int i = threadIdx.x; i < int(bytes() / 16); i += blockDim.x)
            ((uint4 *)keys)[i] = uint4();
        __syncthreads();
    }

    __device__ __forceinline__ uint32_t slot_at(key_t probe) const {
        return __umulhi(uint32_t(probe >> (hash_bits - 32)), slots);
    }

    // A slot's key is written once, so a read that races with that write is right either way.
    __device__ __forceinline__ key_t peek(uint32_t slot) const {
        return ((volatile key_t *)keys)[slot];
    }

    // Moves `probe` on, by a congruential step of full period so that every slot is reached.
    __device__ __forceinline__ uint32_t next_slot(key_t &probe) const {
        probe = probe * key_t(0xd1342543de82ef95ull) + 0x632be5ab;
        return max(slot_at(probe), 1u);
    }

    __device__ __forceinline__ void add(key_t key, count_t weight) {
        key_t probe = hash_of(key) << known_bits;
        uint32_t slot = slot_at(probe);
        if (slot == 0 && key != 0) slot = next_slot(probe);
        for (uint32_t probes = 0; !overflowed; slot = next_slot(probe)) {
            key_t seen = peek(slot);
            if (seen == 0 && key != 0) seen = atomicCAS(keys + slot, key_t(0), key);
            if (seen == key || seen == 0) {
                atomicAdd(repeats + slot, weight - (seen != key));
                smallest = better(smallest, {1, key});
                return;
            }
            overflowed = ++probes == max_probes;
        }
    }

    // Atomics cannot be predicated, and lanes that branch around them are slow to meet again. So
    // in these three, all lanes go through every atomic, and those with no need of it use a spare.
    __device__ __forceinline__ key_t claim_if(bool needed, uint32_t slot, key_t key) {
        __shared__ key_t spare[32];
        return atomicCAS(needed ? keys + slot : spare + threadIdx.x % 32, key_t(0), key);
    }

    __device__ __forceinline__ void repeat_if(bool needed, uint32_t slot) {
        __shared__ count_t spare;
        atomicAdd(needed ? repeats + slot : &spare, count_t(1));
    }

    // Each lane works through the keys in `pending` at its own pace.
    template <int N>
    __device__ __forceinline__ void probe_further(const lt::vec<key_t, N> &batch,
                                                  uint32_t pending) {
        key_t key = 0, probe = 0;
        bool starts = true;
        for (uint32_t probes = 0; __any_sync(lt::all_lanes, pending); probes++) {
            if (probes == max_probes) {
                overflowed = true;
                return;
            }
#pragma unroll
            for (int i = N - 1; i >= 0; i--) key = pending >> i & 1 ? batch[i] : key;
            probe = starts ? hash_of(key) << known_bits : probe;
            uint32_t slot = next_slot(probe);
            key_t seen = claim_if(pending, slot, key);
            repeat_if(pending && seen == key, slot);
            starts = seen == key || seen == 0;
            pending &= pending - starts;
        }
    }

    // For a table in shared memory. The whole warp calls it.
    template <int N, class Wanted>
    __device__ __forceinline__ void add_each(const lt::vec<key_t, N> &batch, const Wanted &wanted) {
        if (overflowed) return;
        uint32_t slot[N], pending = 0;
        key_t seen[N];
        bool missed = false;
#pragma unroll
        for (int i = 0; i < N; i++) {
            slot[i] = slot_at(hash_of(batch[i]) << known_bits);
            seen[i] = peek(slot[i]);
            missed |= wanted[i] & (seen[i] != batch[i]);
        }
        if (!__any_sync(lt::all_lanes, missed)) {
#pragma unroll
            for (int i = 0; i < N; i++) repeat_if(wanted[i], slot[i]);
            return;
        }
#pragma unroll
        for (int i = 0; i < N; i++) {
            bool tries = wanted[i] & (seen[i] == 0) & (slot[i] != 0);
            key_t found = claim_if(tries, slot[i], batch[i]);
            bool repeated = (tries ? found : seen[i]) == batch[i], claimed = tries & (found == 0);
            repeat_if(wanted[i] & repeated, slot[i]);
            pending |= uint32_t(wanted[i] & !repeated & !claimed) << i;
            if (wanted[i]) smallest = {1, min(smallest.key, batch[i])};
        }
        probe_further(batch, pending);
    }

    __device__ __forceinline__ candidate entry(uint32_t slot) const {
        key_t key = peek(slot);
        return {count_t(((volatile count_t *)repeats)[slot] + (key != 0)), key};
    }

    // This thread's part of the answer. A key that never repeats is known to whoever claimed it.
    __device__ __forceinline__ candidate best_seen() const {
        candidate best = smallest;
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
