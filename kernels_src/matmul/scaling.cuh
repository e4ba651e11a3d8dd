// How float32 values become pairs of float16 ones, and when that is not good enough.
//
// Each row of A and column of B is scaled by a power of two, to bring its largest magnitude just
// under 2^15. A scaled x is then high + low / 2^11, to 2^-22 of x while x is at least 2^-13.
// A smaller x is a loss: it is off by up to 2^-36, and its product by 2^-20 with the dropped
// low * low. A sum that exceeds 2^24 times all of those is as good as float32's.
#pragma once

#include "matmul/job.h"

constexpr float LOW_SCALE = 0x1p11f, SMALLEST_EXACT = 0x1p-13f, SUM_FOR_EACH_LOSS = 0x1p4f;

__device__ __forceinline__ float power_of_two(int exponent) {
    return __int_as_float((exponent + 127) << 23);
}

// Values are divided by 2 to this power. At its floor, float32's least subnormal is float16's.
__device__ __forceinline__ int scale_exponent(matmul_range range) {
    return max(int(range.largest >> 23) - 127 - 14, -126);
}

struct line_scale {
    // A scaled sum below `least` is not to be trusted, unless the other line is all zeros. With an
    // infinity or a NaN in the line, it is NaN, and no sum is.
    float least, filled;
    // The scale in two factors: two whole scales may overflow where the result does not.
    float half, rest;
};

__device__ __forceinline__ line_scale scale_of(matmul_range range) {
    int exponent = scale_exponent(range);
    return {range.largest >= 0x7f800000 ? NAN : range.losses * SUM_FOR_EACH_LOSS,
            float(range.largest != 0), power_of_two(exponent >> 1),
            power_of_two(exponent - (exponent >> 1))};
}
