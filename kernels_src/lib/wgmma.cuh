// Products of tiles on Hopper's tensor cores. All four warps of a warpgroup make each call.
#pragma once

#include <lunatile/fragment.cuh>
#include <lunatile/pipeline.cuh>
#include <lunatile/ptx_wgmma.cuh>

namespace lt {

// The descriptor of an operand's step-th 32 bytes of K, with K along its columns. This is the only
// place that makes one: it starts from the parent tile, whose lines set the distance between
// blocks.
template <class View>
__device__ __forceinline__ uint64_t descriptor(View view, int step) {
    using layout = typename View::layout;
    constexpr bool k_major = View::order == row_major;
    constexpr unsigned depth = 32 / sizeof(typename View::element);
    constexpr unsigned blocks = layout::block_bytes, groups = 8 * layout::block_width;
    static_assert(k_major || View::length % layout::block_length == 0 ||
                      layout::block_length % View::length == 0,
                  "an operand that is not K-major must cover whole swizzle widths, or divide one");
    unsigned start = k_major ? layout::unswizzled(view.line, view.position + step * depth)
                             : layout::unswizzled(view.line + step * depth, view.position);
    // Without a swizzle, an operand that is not K-major has the two distances the other way round.
    constexpr bool exchanged = !k_major && layout::swizzle == no_swizzle;
    constexpr uint32_t leading = (exchanged ? groups : blocks) >> 4;
    constexpr uint32_t stride = (exchanged ? blocks : groups) >> 4;
    constexpr uint32_t mode = layout::swizzle == 128  ? 1
                              : layout::swizzle == 64 ? 2
                              : layout::swizzle == 32 ? 3
                                                      : 0;
    uint32_t parent = (ptx::shared_address(view.parent) & 0x3ffff) >> 4 | (leading & 0x3fff) << 16;
    return uint64_t(stride | mode << 30) << 32 | (parent + (start >> 4));
}

namespace detail {

template <class T, int K>
__device__ __forceinline__ const fragment<T, K> &left_operand(const fragment<T, K> &a) {
    return a;
}
template <class Tile>
__device__ __forceinline__ view_of<Tile> left_operand(const Tile &a) {
    return a.view();
}

template <class Operand>
constexpr bool is_transposed = false;
template <class Layout, int Rows, int Columns>
constexpr bool is_transposed<tile_view<Layout, Rows, Columns, column_major>> = true;

template <int N>
__device__ __forceinline__ void pin(accumulator<N> &sums) {
#pragma unroll
    for (int i = 0; i < sums.count; i++) ptx::pin(sums[i]);
}

// Both operands have K along their columns.
template <int N, class A, class B>
__device__ __forceinline__ void issue(accumulator<N> &sums, const A &a, B b, bool accumulate) {
    using T = typename B::element;
    static_assert(is_hopper<T>, "wgmma needs Hopper: compile for sm_90a");
    static_assert(is_half<T> || is_same<T, tf32>,
                  "mma multiplies __half, __nv_bfloat16 or lt::tf32, which is float rounded");
    static_assert(is_same<T, typename A::element>, "mma needs two operands of one dtype");
    static_assert(A::rows == 64, "mma's left operand has 64 rows: take a sub-tile");
    static_assert(A::columns == B::columns,
                  "mma's left operand needs as many columns as its right one has rows");
    static_assert(B::rows == N, "mma's right operand needs as many columns as the accumulator");
    static_assert(A::columns * sizeof(T) % 32 == 0,
                  "mma needs a K that is a multiple of 16, or of 8 for tf32");
    static_assert(is_half<T> || !(is_transposed<A> || is_transposed<B>),
                  "tf32 tiles must be K-major: the left one row-major and the right one "
                  "column-major. load_fragment takes a left one in either order");
#pragma unroll
    for (int step = 0; step < int(A::columns * sizeof(T) / 32); step++) {
        auto left = [&] {
            if constexpr (is_same<A, fragment<T, A::columns>>) return a.word + 4 * step;
            else return descriptor(a, step);
        }();
        ptx::wgmma<T, is_transposed<A>, is_transposed<B>>(sums.value, left, descriptor(b, step),
                                                          accumulate || step > 0);
    }
}

} // namespace detail

// Starts sums += a b, or sums = a b. `a` is a 64 x K tile, view or fragment, and `b` is K x N.
// Until mma_wait, nothing but another mma into `sums` may touch it, and `a` and `b` must not
// change.
template <int N, class A, class B>
__device__ __forceinline__ void mma(accumulator<N> &sums, const A &a, const B &b,
                                    bool accumulate = true) {
    LT_EXPECT(blockDim.y * blockDim.z == 1);
    detail::pin(sums);
    ptx::wgmma_fence();
    detail::issue(sums, detail::left_operand(a), b.transposed(), accumulate);
    ptx::wgmma_commit();
}

template <int N, class T, int K, class B>
__device__ void mma(accumulator<N> &, fragment<T, K> &&, const B &, bool = true) {
    static_assert(K < 0, "a fragment must outlive mma_wait: keep it in a variable");
}

// Waits for all but the latest `Pending` calls of mma. Name the accumulators that you go on to use.
template <int Pending = 0, int... N>
__device__ __forceinline__ void mma_wait(accumulator<N> &...finished) {
    ptx::wgmma_wait<Pending>();
    (detail::pin(finished), ...);
}

} // namespace lt
