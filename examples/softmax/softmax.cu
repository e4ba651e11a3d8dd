// Softmax of each row. The blockDim.x threads of a row keep it in registers, ITEMS elements each,
// so it is read once and written once. What does not fit there is read again for each of three
// passes.
//
// blockDim.x is 16 or a multiple of 32. A block may have several rows only if it is at most 32.
#include <lunatile/reduce.cuh>
#include <lunatile/vector.cuh>

template <class Combine>
__device__ float row_reduce(float value, Combine combine) {
    return blockDim.x > 32 ? lt::block_reduce(value, combine)
                           : lt::warp_reduce(value, combine, blockDim.x);
}

template <class To, class From, int N, class Function>
__device__ lt::vec<To, N> each(const lt::vec<From, N> &values, Function function) {
    lt::vec<To, N> results;
#pragma unroll
    for (int i = 0; i < N; i++) results[i] = function(values[i]);
    return results;
}

template <class T>
__global__ void __launch_bounds__(1024) softmax(const T *x, T *y, int64_t rows, int n) {
    constexpr int N = 16 / sizeof(T), KEPT = ITEMS / N;
    const int64_t row = int64_t(blockIdx.x) * blockDim.y + threadIdx.y;
    if (row < rows) x += row * n, y += row * n;
    else n = 0; // these threads must still take part in their warp's shuffles

    // Chunks of 16 bytes lie on y's boundaries, so every store is whole. Each of the few elements
    // before and after them goes to one thread.
    const int head = LT_ALIGN(y) == 16 ? 0 : min(n, int(-uintptr_t(y) % 16 / sizeof(T)));
    const int chunks = (n - head) / N, thread = threadIdx.x, threads = blockDim.x;
    const int edge = thread < head ? thread : thread + chunks * N;
    auto read = [&](int chunk) {
        constexpr int align = lt::least(LT_ALIGN(x), LT_ALIGN(y));
        return lt::load_shifted<N, align>(x + head + chunk * N, chunk < chunks ? N : 0);
    };
    auto write = [&](int chunk, lt::vec<T, N> values) {
        if (chunk < chunks) lt::store<16>(y + head + chunk * N, values);
    };
    auto each_unkept = [&](auto visit) {
#pragma unroll 1
        for (int chunk = thread + KEPT * threads; chunk < chunks; chunk += threads) visit(chunk);
    };

    lt::vec<float, N> kept[KEPT];
    float lone = edge < n ? float(x[edge]) : -INFINITY, top = lone;
    auto raise_top = [&](float v) { return top = fmaxf(top, v), v; };
#pragma unroll
    for (int k = 0; k < KEPT; k++) {
        const int chunk = thread + k * threads;
        kept[k] = each<float>(read(chunk),
                              [&](float v) { return raise_top(chunk < chunks ? v : -INFINITY); });
    }
    each_unkept([&](int chunk) { each<float>(read(chunk), raise_top); });
    top = row_reduce(top, [](float a, float b) { return fmaxf(a, b); });

    float sum = 0;
    auto add_exp = [&](float v) { return v = __expf(v - top), sum += v, v; };
    lone = add_exp(lone);
#pragma unroll
    for (int k = 0; k < KEPT; k++) kept[k] = each<float>(kept[k], add_exp);
    each_unkept([&](int chunk) { each<float>(read(chunk), add_exp); });
    const float scale = 1 / row_reduce(sum, [](float a, float b) { return a + b; });

    if (edge < n) y[edge] = lone * scale;
#pragma unroll
    for (int k = 0; k < KEPT; k++)
        write(thread + k * threads, each<T>(kept[k], [&](float v) { return v * scale; }));
    each_unkept([&](int chunk) {
        write(chunk, each<T>(read(chunk), [&](float v) { return __expf(v - top) * scale; }));
    });
}
