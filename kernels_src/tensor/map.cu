// Every elementwise operation: out = FUNCTION(operands...). They have the types STORED, and are
// converted to the types USED.
//
// A thread takes UNROLL chunks of WIDTH elements along the fastest dimension, which the maps count
// in chunks. With WIDTH above 1, that dimension's strides are 1 or 0, and stores are aligned: if
// the output's rows are not, each row's first chunk is cut short (PEELS).
#include "tensor/index_map.cuh"
#include "tensor/map.h"
#include "tensor/operators.cuh"
#include <lunatile/vector.cuh>

// The output is the first of the maps' tensors.
constexpr int MAPS = ARITY / INDEX_MAP_OPERANDS + 1;

template <int K, class First, class... Rest>
__device__ auto nth_of() {
    if constexpr (K == 0) return First();
    else return nth_of<K - 1, Rest...>();
}

struct chunk {
    int64_t offset[MAPS * INDEX_MAP_OPERANDS];
    int size;
};

template <int K>
struct operand {
    using stored = decltype(nth_of<K, STORED>());
    using used = decltype(nth_of<K, USED>());
    lt::started_load<WIDTH, INPUT_ALIGN, stored> loads[UNROLL];

    __device__ __forceinline__ operand(map_source source, bool runs, const chunk *chunks) {
        stored constant = lt::bit_cast<stored>(lt::bits_of<sizeof(stored)>(source.constant));
        const stored *elements = (const stored *)source.pointer;
        if (runs) {
#pragma unroll
            for (int u = 0; u < UNROLL; u++)
                loads[u].start(elements + chunks[u].offset[K + 1], chunks[u].size);
            return;
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            loads[u].repeat(elements && chunks[u].size > 0 ? elements[chunks[u].offset[K + 1]]
                                                           : constant);
    }

    __device__ __forceinline__ lt::vec<used, WIDTH> values(int u) const {
        lt::vec<stored, WIDTH> loaded = loads[u].values();
        lt::vec<used, WIDTH> result;
#pragma unroll
        for (int i = 0; i < WIDTH; i++) result[i] = lt::convert<used>(loaded[i]);
        return result;
    }
};

template <class... Values>
__device__ __forceinline__ lt::vec<OUT, WIDTH> results_of(const Values &...values) {
    lt::vec<OUT, WIDTH> results;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) results[i] = lt::convert<OUT>(FUNCTION(values[i]...));
    return results;
}

// Starts every operand's loads, and only then computes.
template <class... Started>
__device__ __forceinline__ void apply(OUT *out, const map_source *sources, const index_map *maps,
                                      const chunk *chunks, const Started &...started) {
    if constexpr (constexpr int k = sizeof...(Started); k < ARITY) {
        bool runs =
            maps[(k + 1) / INDEX_MAP_OPERANDS].dimension[0].stride[(k + 1) % INDEX_MAP_OPERANDS];
        apply(out, sources, maps, chunks, started..., operand<k>(sources[k], runs, chunks));
    } else {
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            if (chunks[u].size > 0)
                lt::store<16>(out + chunks[u].offset[0], results_of(started.values(u)...),
                              chunks[u].size);
    }
}

__device__ __forceinline__ chunk chunk_at(int64_t index, const OUT *out, const index_map *maps,
                                          int64_t count, int64_t columns) {
    chunk found;
    int64_t column = 0;
    int shift = 0;
#pragma unroll
    for (int m = 0; m < MAPS; m++) {
        auto at = locate<lt::least<int>(ARITY + 1, INDEX_MAP_OPERANDS)>(maps[m], index);
        column = at.column * WIDTH;
        if (PEELS && m == 0) shift = uintptr_t(out + at.offset[0]) / sizeof(OUT) % WIDTH;
#pragma unroll
        for (int k = 0; k < int(sizeof at.offset / 8); k++)
            found.offset[m * INDEX_MAP_OPERANDS + k] =
                at.offset[k] - (column && maps[m].dimension[0].stride[k] ? shift : 0);
    }
    int64_t end = lt::least(column + WIDTH - shift, columns);
    found.size = index >= count ? 0 : WIDTH == 1 ? 1 : end - (column ? column - shift : 0);
    return found;
}

extern "C" __global__ void map(OUT *out, int64_t count, int64_t columns,
                               const __grid_constant__ lt::vec<map_source, ARITY> sources,
                               const __grid_constant__ lt::vec<index_map, MAPS> maps) {
    chunk chunks[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        chunks[u] = chunk_at((int64_t(blockIdx.x) * UNROLL + u) * blockDim.x + threadIdx.x, out,
                             maps.element, count, columns);
    apply(out, sources.element, maps.element, chunks);
}
