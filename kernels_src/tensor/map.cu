// Every elementwise operation: out = OPERATOR(a, b, c), of which ARITY operands are used.
//
// A thread takes UNROLL chunks of WIDTH elements along the fastest dimension, which the map counts
// in chunks. With WIDTH above 1, that dimension's strides are 1 or 0 and the output is aligned.
// Operands are converted to COMPUTE, except that the first is converted to FIRST.
#include "tensor/index_map.cuh"
#include "tensor/operators.cuh"
#include <lunatile/vector.cuh>

// A null pointer stands for `constant`, which has the bits of an As.
template <class As, class T>
__device__ __forceinline__ lt::vec<As, WIDTH> fetch(const T *pointer, uint64_t constant,
                                                    int64_t offset, bool repeats, int remaining) {
    lt::vec<As, WIDTH> values;
    if (!pointer || repeats) {
        As value = pointer ? lt::convert<As>(pointer[offset])
                           : lt::bit_cast<As>(lt::bits_of<sizeof(As)>(constant));
#pragma unroll
        for (int i = 0; i < WIDTH; i++) values[i] = value;
        return values;
    }
    auto loaded = lt::load_shifted<WIDTH, INPUT_ALIGN>(pointer + offset, remaining);
#pragma unroll
    for (int i = 0; i < WIDTH; i++) values[i] = lt::convert<As>(loaded[i]);
    return values;
}

extern "C" __global__ void map(OUT *out, const A *a, const B *b, const C *c, uint64_t a_constant,
                               uint64_t b_constant, uint64_t c_constant, int64_t chunks,
                               int64_t columns, const __grid_constant__ index_map layout) {
    const long long *step = layout.dimension[0].stride;
    lt::vec<OUT, WIDTH> results[UNROLL];
    int64_t target[UNROLL];
    int remaining[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        int64_t chunk = (int64_t(blockIdx.x) * UNROLL + u) * blockDim.x + threadIdx.x;
        remaining[u] = 0;
        if (chunk >= chunks) continue;
        auto at = locate<ARITY + 1>(layout, chunk);
        target[u] = at.offset[0];
        int left = remaining[u] =
            WIDTH == 1 ? 1 : lt::least<int64_t>(columns - at.column * WIDTH, WIDTH);
        auto x = fetch<FIRST>(a, a_constant, at.offset[1], step[1] == 0, left);
#if ARITY > 1
        auto y = fetch<COMPUTE>(b, b_constant, at.offset[2], step[2] == 0, left);
#endif
#if ARITY > 2
        auto z = fetch<COMPUTE>(c, c_constant, at.offset[3], step[3] == 0, left);
#endif
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
#if ARITY == 1
            results[u][i] = lt::convert<OUT>(op::OPERATOR(x[i]));
#elif ARITY == 2
            results[u][i] = lt::convert<OUT>(op::OPERATOR(x[i], y[i]));
#else
            results[u][i] = lt::convert<OUT>(op::OPERATOR(x[i], y[i], z[i]));
#endif
        }
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (remaining[u]) lt::store<16>(out + target[u], results[u], remaining[u]);
}
