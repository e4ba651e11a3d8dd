// Counter-based random bits: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
#pragma once

namespace lt {

// 128 bits that depend on all of the key and the two counters.
__device__ __forceinline__ vec<uint32_t, 4> philox(uint64_t key, uint64_t low, uint64_t high = 0) {
    vec<uint32_t, 4> word = {uint32_t(low), uint32_t(low >> 32), uint32_t(high),
                             uint32_t(high >> 32)};
    uint32_t key0 = uint32_t(key), key1 = uint32_t(key >> 32);
#pragma unroll
    for (int round = 0; round < 10; round++, key0 += 0x9e3779b9u, key1 += 0xbb67ae85u) {
        uint64_t first = uint64_t(0xd2511f53u) * word[0], second = uint64_t(0xcd9e8d57u) * word[2];
        word = {uint32_t(second >> 32) ^ word[1] ^ key0, uint32_t(second),
                uint32_t(first >> 32) ^ word[3] ^ key1, uint32_t(first)};
    }
    return word;
}

} // namespace lt
