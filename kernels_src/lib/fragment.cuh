// Matrices in registers. Each warp holds 16 rows, so a warpgroup holds 64, in one-dimensional
// blocks.
#pragma once

#include <lunatile/tile.cuh>

namespace lt {

__device__ __forceinline__ unsigned lane_index() { return threadIdx.x % 32; }

// The shuffle shows the compiler that the whole warp has one value.
__device__ __forceinline__ unsigned warp_index() {
    return __shfl_sync(all_lanes, threadIdx.x / 32, 0);
}

// 64 x N sums. A thread has pairs of adjacent columns, 8 apart, in two rows, 8 apart.
template <int N>
struct accumulator {
    static_assert(N >= 8 && N <= 256 && N % 8 == 0,
                  "an accumulator has a multiple of 8 columns, up to 256");
    static constexpr int count = N / 2;
    float value[count];

    __device__ __forceinline__ float &operator[](int i) { return value[i]; }
    __device__ __forceinline__ float operator[](int i) const { return value[i]; }

    // Where value i lies.
    __device__ __forceinline__ static unsigned row_in_warp(int i) {
        return lane_index() / 4 + i / 2 % 2 * 8;
    }
    __device__ __forceinline__ static unsigned row(int i) {
        return threadIdx.x / 32 % 4 * 16 + row_in_warp(i);
    }
    __device__ __forceinline__ static unsigned column(int i) {
        return i / 4 * 8 + lane_index() % 4 * 2 + i % 2;
    }

    // Calls visit(value, row, column) for each of this thread's values.
    template <class Visit>
    __device__ __forceinline__ void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < count; i++) visit(value[i], row(i), column(i));
    }

    // The j-th group of Width columns. To stay in registers, j must be known when compiling.
    template <int Width>
    __device__ __forceinline__ accumulator<Width> &columns(int j) {
        static_assert(N % Width == 0, "a group of columns must divide its accumulator");
        LT_EXPECT(j >= 0 && j < N / Width);
        return ((accumulator<Width> *)value)[j];
    }
};

// A 64 x K left operand. Each four words are the 32 bytes of K that one instruction takes.
template <class T, int K>
struct fragment {
    static_assert(is_half<T> || is_same<T, tf32>, "a fragment holds __half, __nv_bfloat16 or tf32");
    static_assert(K > 0 && K * sizeof(T) % 32 == 0,
                  "a fragment has a multiple of 16 columns, or of 8 for tf32");
    using element = T;
    static constexpr int rows = 64, columns = K, count = K * sizeof(T) / 8;
    uint32_t word[count];
};

// One product's result as the next one's left operand.
template <class T, int N>
__device__ __forceinline__ fragment<T, N> to_fragment(const accumulator<N> &sums) {
    fragment<T, N> result;
#pragma unroll
    for (int i = 0; i < result.count; i++) {
        if constexpr (is_half<T>) {
            result.word[i] = pack<T>(sums[2 * i], sums[2 * i + 1]);
        } else { // a tf32 fragment has single columns, 4 apart
            int pair = i / 4 * 4 + i % 2 * 2, column = lane_index() % 4 + i / 2 % 2 * 4;
            float even = __shfl_sync(all_lanes, sums[pair], column / 2, 4);
            float odd = __shfl_sync(all_lanes, sums[pair + 1], column / 2, 4);
            result.word[i] = tf32(column % 2 ? odd : even).bits;
        }
    }
    return result;
}

template <class T, int N>
__device__ __forceinline__ accumulator<N> to_accumulator(const fragment<T, N> &values) {
    static_assert(is_half<T>, "to_accumulator takes a 16-bit fragment");
    accumulator<N> result;
#pragma unroll
    for (int i = 0; i < result.count; i++) {
        uint32_t word = values.word[i / 2];
        if constexpr (is_same<T, __half>) result[i] = bit_cast<T>(uint16_t(word >> i % 2 * 16));
        else result[i] = __uint_as_float(i % 2 ? word & 0xffff0000 : word << 16);
    }
    return result;
}

// sums += a b', by one warp on its own 16 rows of each. The result is there at once.
template <class T>
__device__ __forceinline__ void warp_mma(accumulator<16> &sums, const fragment<T, 16> &a,
                                         const fragment<T, 16> &b) {
    static_assert(is_half<T>, "warp_mma takes 16-bit fragments");
    ptx::mma<T>(sums.value, a.word, b.word);
}

namespace detail {

template <class View>
__device__ __forceinline__ auto rows_of_warp(View view) {
    static_assert(View::rows == 16 || View::rows == 64,
                  "registers match a tile of 64 rows for the warpgroup, or of 16 for one warp");
    return view.template sub<16, View::columns>(threadIdx.x / 32 % (View::rows / 16), 0);
}

// The line that this lane names when the warp moves the step-th 16 x 16 elements.
template <class View>
__device__ __forceinline__ void *matrix_line(View view, int step) {
    unsigned lane = lane_index(), row = lane / 8 % 2 * 8, column = 16 * step + lane / 16 * 8;
    return View::order == row_major ? &view(row + lane % 8, column) : &view(row, column + lane % 8);
}

} // namespace detail

template <class Tile>
__device__ __forceinline__ auto load_fragment(const Tile &source) {
    auto view = detail::rows_of_warp(source.view());
    using T = typename decltype(view)::element;
    fragment<T, decltype(view)::columns> result;
#pragma unroll
    for (int i = 0; i < result.count; i++) {
        if constexpr (!is_half<T>)
            result.word[i] = view(lane_index() / 4 + i % 2 * 8, i / 2 * 4 + lane_index() % 4).bits;
        else if (i % 4 == 0)
            ptx::load_matrices<decltype(view)::order == column_major>(
                result.word + i, detail::matrix_line(view, i / 4));
    }
    return result;
}

template <class Tile>
__device__ __forceinline__ auto load_accumulator(const Tile &source) {
    auto view = detail::rows_of_warp(source.view());
    using View = decltype(view);
    if constexpr (is_half<typename View::element> && View::columns % 16 == 0) {
        return to_accumulator(load_fragment(view));
    } else {
        accumulator<View::columns> result;
#pragma unroll
        for (int i = 0; i < result.count; i++)
            result[i] = view(result.row_in_warp(i), result.column(i));
        return result;
    }
}

template <class Tile, class T, int N>
__device__ __forceinline__ void store_tile(const Tile &target, const fragment<T, N> &values) {
    auto view = detail::rows_of_warp(target.view());
    using View = decltype(view);
    static_assert(is_half<T> && is_same<T, typename View::element> && View::columns == N,
                  "a fragment is stored to a 16-bit tile of its own dtype and columns");
#pragma unroll
    for (int step = 0; step < N / 16; step++)
        ptx::store_matrices<View::order == column_major>(detail::matrix_line(view, step),
                                                         values.word + 4 * step);
}

// Rounds to the tile's dtype.
template <class Tile, int N>
__device__ __forceinline__ void store_tile(const Tile &target, const accumulator<N> &sums) {
    auto view = detail::rows_of_warp(target.view());
    using View = decltype(view);
    using T = typename View::element;
    static_assert(View::columns == N, "the tile and the accumulator differ in their columns");
    if constexpr (is_half<T> && N % 16 == 0) {
        store_tile(view, to_fragment<T>(sums));
    } else {
#pragma unroll
        for (int i = 0; i < sums.count; i++) {
            T &element = view(sums.row_in_warp(i), sums.column(i));
            if constexpr (!is_same<T, float> || View::order == column_major) element = T(sums[i]);
            else if (i % 2 == 0) (float2 &)element = make_float2(sums[i], sums[i + 1]);
        }
    }
}

} // namespace lt
