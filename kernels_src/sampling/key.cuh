// A token's key orders it: by value, and then the lower id first. Its weight is fixed point, so
// that sums of weights do not depend on their order.
#pragma once

#include "sampling/job.h"
#include <lunatile/ptx_math.cuh>

using key_type = uint64_t;
using weight_type = uint64_t;

constexpr int LAST_ID = (1 << SAMPLE_ID_BITS) - 1;
// That of the least finite value. Tokens at minus infinity do not exist.
constexpr key_type LOWEST_KEY = key_type(0x00800000) << SAMPLE_ID_BITS;
constexpr float TOP_WEIGHT = 0x1p40f;

__device__ __forceinline__ key_type key_of(float value, int id) {
    uint32_t bits = __float_as_uint(value + 0.0f); // no -0
    return key_type(bits ^ (int(bits) >> 31 | 0x80000000)) << SAMPLE_ID_BITS | (LAST_ID - id);
}

__device__ __forceinline__ float value_of(key_type key) {
    uint32_t bits = key >> SAMPLE_ID_BITS;
    return __uint_as_float(bits ^ (int(~bits) >> 31 | 0x80000000));
}

__device__ __forceinline__ int id_of(key_type key) { return LAST_ID - int(key & LAST_ID); }

// A key that is cheap to compare many tokens with.
struct threshold {
    float value;
    int id;

    __device__ __forceinline__ threshold(key_type key) : value(value_of(key)), id(id_of(key)) {}
    __device__ __forceinline__ bool admits(float x, int token) const {
        return (x > value) | ((x == value) & (token <= id));
    }
};

// exp((x - top) / temperature), with `rate` as log2(e) / temperature. It is 1 between infinities.
__device__ __forceinline__ float odds(float x, float top, float rate) {
    return lt::ptx::exp2(fminf(x - top, 0) * rate);
}

__device__ __forceinline__ weight_type fixed_point(float share) {
    return __float2ull_rn(share * TOP_WEIGHT);
}
