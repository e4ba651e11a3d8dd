// An operand's way into shared memory. Both operands are seen with K along their columns.
#pragma once

#include <lunatile/tma.cuh>

constexpr int DEPTH = 128 / sizeof(IN);

// `Sharers` blocks of a cluster need the same tile, and each loads its share for all of them.
//
// Rows past the matrix's edge are left as they are, since only sums that are dropped depend on
// them. TMA would fill them with zeros, but at several times the cost of rows that it reads.
template <int Rows, bool KMajor, int Sharers>
struct operand {
    using tile = lt::tile<IN, Rows, DEPTH, KMajor ? lt::row_major : lt::column_major>;
    static constexpr int BOX_ROWS = KMajor ? Rows / Sharers : tile::layout::block_length;
    static constexpr int BOX_DEPTH = KMajor ? DEPTH : DEPTH / Sharers;
    using map = lt::tensor_map<lt::tile<IN, BOX_ROWS, BOX_DEPTH, tile::view_type::order>, 3>;

    const map *boxes;
    int matrix, first_row, rows, share;
    uint16_t blocks;

    // The box of `edge` has just the rows that whole boxes leave over.
    __device__ __forceinline__ operand(const map &whole, const map &edge, int matrix, int first_row,
                                       int matrix_rows, int share, uint16_t blocks)
        : matrix(matrix), first_row(first_row), rows(max(min(matrix_rows - first_row, Rows), 0)),
          share(share), blocks(Sharers > 1 ? blocks : 0) {
        boxes = KMajor && rows < (share + 1) * BOX_ROWS ? &edge : &whole;
    }

    __device__ __forceinline__ int bytes() const {
        return (KMajor ? rows : (rows + BOX_ROWS - 1) / BOX_ROWS * BOX_ROWS) * 128;
    }

    __device__ __forceinline__ void load(tile &target, int plane, int k,
                                         lt::mbarrier &arrived) const {
#pragma unroll
        for (int box = 0; box < (KMajor ? 1 : Rows / BOX_ROWS); box++) {
            int i = KMajor ? share : box, j = KMajor ? 0 : share;
            if (i * BOX_ROWS < rows)
                lt::tma_load(target.template sub<BOX_ROWS, BOX_DEPTH>(i, j), *boxes,
                             {matrix + plane, first_row + i * BOX_ROWS, k + j * BOX_DEPTH}, arrived,
                             blocks);
        }
    }
};
