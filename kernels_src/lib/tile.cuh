// Matrices in shared memory, laid out as TMA writes them and as the tensor cores read them.
//
// A line is a row of a row-major tile, or a column of a column-major one. A tile is cut across its
// lines into blocks that are one swizzle wide, and stored block after block. So a part of a tile
// has no meaning without its parent's shape, and a view's type carries that.
#pragma once

#include <lunatile/ptx_matrix.cuh>

namespace lt {

enum major_order { row_major, column_major };
constexpr int no_swizzle = 0;

namespace detail {

template <class T>
constexpr int widest_swizzle(int length) {
    int bytes = length * sizeof(T);
    return bytes % 128 == 0 ? 128 : bytes % 64 == 0 ? 64 : bytes % 32 == 0 ? 32 : no_swizzle;
}

template <class T, int Lines, int Length, int Swizzle>
struct tile_layout {
    static_assert(Swizzle == no_swizzle || Swizzle == 32 || Swizzle == 64 || Swizzle == 128,
                  "a tile's swizzle is lt::no_swizzle, 32, 64 or 128");
    using element = T;
    static constexpr int lines = Lines, swizzle = Swizzle, block_width = Swizzle ? Swizzle : 16;
    static constexpr int block_length = block_width / sizeof(T), block_bytes = Lines * block_width;
    static_assert(Lines > 0 && Lines % 8 == 0,
                  "a row-major tile needs a multiple of 8 rows, and a column-major one of columns");
    static_assert(Length > 0 && Length % block_length == 0,
                  "a row of a row-major tile, or a column of a column-major one, must be a whole "
                  "number of swizzle widths, or of 16 bytes without a swizzle");

    __device__ static constexpr unsigned unswizzled(unsigned line, unsigned position) {
        return position / block_length * block_bytes + line * block_width +
               position % block_length * sizeof(T);
    }
    __device__ static constexpr unsigned swizzled(unsigned line, unsigned position) {
        return unswizzled(line, position) ^ (line * block_width / 128 % (block_width / 16)) << 4;
    }
};

} // namespace detail

// A part of a tile, or its transpose. Pass it by value.
template <class Layout, int Rows, int Columns, major_order Order>
struct tile_view {
    using layout = Layout;
    using element = typename Layout::element;
    static constexpr int rows = Rows, columns = Columns;
    static constexpr major_order order = Order;
    static constexpr int lines = Order == row_major ? Rows : Columns;
    static constexpr int length = Order == row_major ? Columns : Rows;

    char *parent;
    unsigned line, position; // of its first element

    __device__ __forceinline__ tile_view view() const { return *this; }

    // Part (i, j) of those of R x C into which it divides. They count from 0.
    template <int R, int C>
    __device__ __forceinline__ tile_view<Layout, R, C, Order> sub(unsigned i, unsigned j) const {
        static_assert(Rows % R == 0 && Columns % C == 0,
                      "a sub-tile's shape must divide its tile's");
        static_assert((Order == row_major ? R : C) % 8 == 0 &&
                          (Order == row_major ? C : R) * sizeof(element) % 16 == 0,
                      "a sub-tile needs a multiple of 16 bytes along its major order, and of 8 "
                      "elements across it");
        LT_EXPECT(i < Rows / R && j < Columns / C);
        if constexpr (Order == row_major) return {parent, line + i * R, position + j * C};
        else return {parent, line + j * C, position + i * R};
    }

    __device__ __forceinline__ auto transposed() const {
        constexpr major_order other = Order == row_major ? column_major : row_major;
        return tile_view<Layout, Columns, Rows, other>{parent, line, position};
    }

    // The rest of an element's aligned 16 bytes are its neighbours along the major order.
    __device__ __forceinline__ element &operator()(unsigned row, unsigned column) const {
        LT_EXPECT(row < Rows && column < Columns);
        return *(element *)(parent + (Order == row_major
                                          ? Layout::swizzled(line + row, position + column)
                                          : Layout::swizzled(line + column, position + row)));
    }
};

template <class T, int Rows, int Columns, major_order Order = row_major,
          int Swizzle = detail::widest_swizzle<T>(Order == row_major ? Columns : Rows)>
struct __align__(8 * (Swizzle ? Swizzle : 16)) tile {
    using layout = detail::tile_layout<T, Order == row_major ? Rows : Columns,
                                       Order == row_major ? Columns : Rows, Swizzle>;
    using view_type = tile_view<layout, Rows, Columns, Order>;
    char bytes[layout::block_bytes * (view_type::length / layout::block_length)];

    __device__ __forceinline__ view_type view() const { return {(char *)this, 0, 0}; }
    template <int R, int C>
    __device__ __forceinline__ auto sub(unsigned i, unsigned j) const {
        return view().template sub<R, C>(i, j);
    }
    __device__ __forceinline__ auto transposed() const { return view().transposed(); }
    __device__ __forceinline__ T &operator()(unsigned row, unsigned column) const {
        return view()(row, column);
    }
};

template <class TileOrView>
using view_of = decltype(((const TileOrView *)0)->view());

// The launch's dynamic shared memory as a struct of tiles and barriers.
template <class T>
__device__ __forceinline__ T &dynamic_shared() {
    extern __shared__ __align__(1024) char lt_dynamic_bytes[];
    return *(T *)lt_dynamic_bytes;
}

// Makes this thread's writes to tiles visible to TMA and wgmma. A barrier comes after it.
__device__ __forceinline__ void publish_tiles() { ptx::fence_async_shared(); }

} // namespace lt
