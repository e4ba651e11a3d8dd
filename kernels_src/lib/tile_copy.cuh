// Fills tiles from global memory at any alignment, where TMA needs 16 bytes.
#pragma once

#include <lunatile/fragment.cuh>
#include <lunatile/vector.cuh>

namespace lt {

// A warp starts copying `rows` x `columns` elements, with zeros for the rest of a row-major tile.
// `Align` holds at the start of each row, and sets the width of a copy. Bits are not converted.
template <int Align, class Tile, class T>
__device__ __forceinline__ void copy_tile(const Tile &target, const T *source, int64_t row_stride,
                                          int rows, int columns) {
    auto view = target.view();
    using View = decltype(view);
    static_assert(View::order == row_major && sizeof(T) == sizeof(typename View::element),
                  "copy_tile needs a row-major tile with elements of the source's size");
    constexpr int bytes = greatest<int>(Align, sizeof(T)), each = bytes / sizeof(T);
    constexpr int in_row = View::columns / each,
                  lanes = in_row >= 32 ? 32 : 1 << detail::log2_of(2 * in_row - 1);
    constexpr int down = 32 / lanes;
    unsigned lane = ptx::fresh_lane() % 32;
    int first_row = lane / lanes;
#pragma unroll(bytes < 4 ? 1 : 4)
    for (int first = 0; first < in_row; first += lanes) {
        int column = (first + lane % lanes) * each;
        if (column >= View::columns) break;
        int present = greatest(least(columns - column, each), 0) * sizeof(T);
        const T *from = source + first_row * row_stride + column;
#pragma unroll
        for (int step = 0; step < View::rows; step += down, from += down * row_stride) {
            int row = first_row + step, size = row < rows ? present : 0;
            if (View::rows % down && row >= View::rows) break;
            if constexpr (bytes >= 4) ptx::copy_async<bytes>(&view(row, column), from, size);
            else
                (bits_of<bytes> &)view(row, column) =
                    size ? __ldg((const bits_of<bytes> *)from) : 0;
        }
    }
}

// Waits for this warp's copies.
__device__ __forceinline__ void copy_wait() {
    ptx::copy_async_wait();
    __syncwarp();
}

} // namespace lt
