#pragma once

#include "tensor/index_map.h"

template <int Operands>
struct place {
    int64_t column; // the index in the fastest dimension
    int64_t offset[Operands];
};

template <int Operands>
__device__ __forceinline__ place<Operands> locate(const index_map &map, int64_t index) {
    place<Operands> found = {index};
    if (map.rank == 1) {
#pragma unroll
        for (int k = 0; k < Operands; k++) found.offset[k] = index * map.dimension[0].stride[k];
        return found;
    }
#pragma unroll 1
    for (int d = 0; d < map.rank; d++) {
        const auto &dimension = map.dimension[d];
        // The estimate is at most one too small.
        int64_t quotient = __umul64hi(index, dimension.reciprocal);
        int64_t position = index - quotient * dimension.size;
        if (position >= dimension.size) position -= dimension.size, quotient++;
        if (d == 0) found.column = position;
#pragma unroll
        for (int k = 0; k < Operands; k++) found.offset[k] += position * dimension.stride[k];
        index = quotient;
    }
    return found;
}
