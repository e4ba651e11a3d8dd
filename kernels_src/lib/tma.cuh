// Copies between tensors and tiles, which one thread starts and the hardware carries out.
#pragma once

#include <lunatile/pipeline.cuh>
#include <lunatile/ptx_tma.cuh>
#include <lunatile/tile.cuh>

namespace lt {

// A `const __grid_constant__` parameter that takes lt.tensor_map(x). The host encodes it from this
// type. The last two of x's `Rank` dimensions are the tile's rows and columns.
template <class Tile, int Rank = 2, bool Writes = false>
struct __align__(64) tensor_map {
    using view = typename Tile::view_type;
    static_assert(is_hopper<Tile>, "TMA needs Hopper: compile for sm_90a");
    static_assert(Rank >= 2 && Rank <= 5, "a tensor map has 2 to 5 dimensions");
    static_assert(view::lines <= 256, "TMA moves at most 256 rows of a row-major tile, or columns "
                                      "of a column-major one: map a sub-tile");
    char opaque[128];

    __device__ __forceinline__ void prefetch() const { ptx::tma_prefetch_map(this); }
};

template <class Tile, int Rank = 2>
using output_map = tensor_map<Tile, Rank, true>;

namespace detail {

template <class Tile, int Rank, bool Writes>
struct parameter<tensor_map<Tile, Rank, Writes>> {
    using view = typename Tile::view_type;
    using T = typename view::element;
    static constexpr bool is_pointer = false, rounds = is_same<T, tf32>;
    static constexpr unsigned dtypes = dtype_bit<choose<rounds, float, T>>;
    static_assert(dtypes, "a tensor map's tile must hold one of the dtypes, or lt::tf32");
    static constexpr uint64_t code =
        encode(LT_PARAMETER_TENSOR_MAP, !Writes, 64, dtypes, 128) | uint64_t(Rank) << LT_CODE_RANK |
        uint64_t(rounds) << LT_CODE_ROUNDS | uint64_t(view::order) << LT_CODE_COLUMN_MAJOR |
        uint64_t(view::layout::block_width / 16) << LT_CODE_SWIZZLE |
        uint64_t(view::lines / 8) << LT_CODE_LINES | uint64_t(view::length) << LT_CODE_LENGTH;
};

// Calls copy(box, coordinates) for each block of the view.
template <class Mapped, int Rank, class View, class Copy>
__device__ __forceinline__ void each_box(View view, const int (&at)[Rank], Copy copy) {
    using layout = typename View::layout;
    static_assert(is_same<typename View::element, typename Mapped::element> &&
                      View::rows == Mapped::rows && View::columns == Mapped::columns &&
                      View::order == Mapped::order && layout::swizzle == Mapped::layout::swizzle,
                  "the tile differs from the tensor map's in dtype, shape, major order or swizzle");
    constexpr int along = View::order == row_major ? Rank - 1 : Rank - 2;
    vec<int, 5> coordinates = {at[along], at[2 * Rank - 3 - along]};
#pragma unroll
    for (int i = 2; i < Rank; i++) coordinates[i] = at[Rank - 1 - i];
#pragma unroll
    for (int position = 0; position < View::length; position += layout::block_length) {
        copy(view.parent + layout::unswizzled(view.line, view.position + position), coordinates);
        coordinates[0] += layout::block_length;
    }
}

} // namespace detail

// Starts filling `target` from the element `at`, whose indices count from 0. What lies outside the
// tensor reads as zero, and its bytes count too. With `blocks`, a mask of cluster ranks, the same
// tile and barrier in each of those blocks receive it.
template <class Target, class Tile, int Rank, bool Writes>
__device__ __forceinline__ void
tma_load(const Target &target, const tensor_map<Tile, Rank, Writes> &map, const int (&at)[Rank],
         mbarrier &arrived, uint16_t blocks = 0) {
    detail::each_box<typename Tile::view_type>(
        target.view(), at, [&](void *box, vec<int, 5> place) {
            ptx::tma_load<Rank>(box, &map, place, &arrived.state, blocks);
        });
}

// Starts writing `source` at the element `at`. What falls outside the tensor is dropped.
template <class Source, class Tile, int Rank, bool Writes>
__device__ __forceinline__ void tma_store(const tensor_map<Tile, Rank, Writes> &map,
                                          const int (&at)[Rank], const Source &source) {
    static_assert(Writes, "tma_store needs an lt::output_map");
    detail::each_box<typename Tile::view_type>(
        source.view(), at,
        [&](void *box, vec<int, 5> place) { ptx::tma_store<Rank>(box, &map, place); });
    ptx::tma_commit();
}

// Waits until all but this thread's latest `Pending` stores have read their tiles. A thread calls
// it before a tile is reused, and before it ends.
template <int Pending = 0>
__device__ __forceinline__ void tma_store_wait() {
    ptx::tma_wait_read<Pending>();
}

} // namespace lt
