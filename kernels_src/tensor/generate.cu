// Fills a new tensor from each element's position: PER_THREAD elements for each thread, from one
// Philox counter. KIND names the function below that makes them.
#include <lunatile/random.cuh>
#include <lunatile/vector.cuh>

using bits = lt::vec<uint32_t, 4>;
using batch = lt::vec<ELEMENT, PER_THREAD>;

struct request {
    int64_t first; // the position of the batch
    int64_t low;
    uint64_t range;
    bits random;
};

__device__ __forceinline__ uint64_t long_word(const bits &random, int i) {
    return uint64_t(random[2 * i + 1]) << 32 | random[2 * i];
}

// In [0, 1), with `Digits` bits. For float, `i` counts words; for double, pairs of them.
template <class Real, int Digits>
__device__ __forceinline__ Real fraction(const bits &random, int i) {
    if constexpr (sizeof(Real) == 8)
        return Real(long_word(random, i) >> (64 - Digits)) / (1ull << Digits);
    else return Real(random[i] >> (32 - Digits)) / (1ull << Digits);
}

template <class T>
__device__ __forceinline__ T count(const request &job, int i) {
    return lt::convert<T>(job.first + i);
}

// No more bits than the type holds, or rounding could give 1.
template <class T>
__device__ __forceinline__ T uniform(const request &job, int i) {
    constexpr int digits = sizeof(T) == 8           ? 53
                           : sizeof(T) == 4         ? 24
                           : lt::is_same<T, __half> ? 11
                                                    : 8;
    return fraction<lt::choose<sizeof(T) == 8, double, float>, digits>(job.random, i);
}

// Box-Muller. The radius takes all of its word, so that the tails reach 6.7 in float.
template <class T>
__device__ __forceinline__ T normal(const request &job, int i) {
    if constexpr (sizeof(T) == 8) {
        double radius = sqrt(-2 * log(1 - fraction<double, 53>(job.random, 0)));
        double turn = 2 * fraction<double, 53>(job.random, 1);
        return radius * (i ? sinpi(turn) : cospi(turn));
    } else {
        float radius = sqrtf(-2 * logf((job.random[i & ~1] + 0.5f) * 0x1p-32f));
        float turn = 2 * fraction<float, 24>(job.random, i | 1);
        return radius * (i & 1 ? sinpif(turn) : cospif(turn));
    }
}

// Scales 64 bits, or 128 for ranges above 2^32, so the bias stays under 2^-32.
template <class T>
__device__ __forceinline__ T integer(const request &job, int i) {
    uint64_t word = long_word(job.random, i), drawn = __umul64hi(word, job.range);
    if (PER_THREAD == 1)
        drawn += __umul64hi(long_word(job.random, 1), job.range) > ~(word * job.range);
    return lt::convert<T>(int64_t(job.low + drawn));
}

// In a graph, `nonce` changes at each replay.
extern "C" __global__ void generate(ELEMENT *out, int64_t size, uint64_t seed,
                                    const uint64_t *nonce, int64_t low, uint64_t range) {
    int64_t thread = int64_t(blockIdx.x) * blockDim.x + threadIdx.x, first = thread * PER_THREAD;
    if (first >= size) return;
    request job = {first, low, range, lt::philox(seed, thread, nonce ? *nonce : 0)};
    batch values;
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) values[i] = KIND<ELEMENT>(job, i);
    lt::store<16>(out + first, values, size - first);
}
