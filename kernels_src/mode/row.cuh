// Reads a row and its mask in chunks of 16 bytes of x, wherever the two lie.
//
// X_ALIGN and MASK_ALIGN are 16 where every row starts on a whole chunk, 1 where it may not, and 0
// where the row is strided. MASK_BYTES is 0 without a mask.
#pragma once

#include "mode/job.h"
#include "mode/key.cuh"
#include "tensor/index_map.cuh"
#include <lunatile/vector.cuh>

using mask_t = lt::bits_of<MASK_BYTES ? MASK_BYTES : 1>;
constexpr int chunk_size = MODE_CHUNK_BYTES / sizeof(element_t);
constexpr int flag_words = (chunk_size + 3) / 4;
constexpr uint32_t top_bits = 0x80808080;

#define MODE_PARAMETERS                                                                            \
    const element_t *x, const void *mask, element_t *values, int64_t *counts,                      \
        const __grid_constant__ mode_job job

// A byte for each element, whose top bit says that it counts.
struct live_flags {
    lt::vec<uint32_t, flag_words> word;

    __device__ __forceinline__ bool operator[](int i) const {
        return word[i / 4] & 0x80u << i % 4 * 8;
    }
};

struct chunk {
    lt::vec<stored_key_t, chunk_size> x;
    lt::vec<mask_t, chunk_size> mask;
    int size; // 0 past the row's end

    __device__ __forceinline__ key_t key(int i) const { return to_key(x[i]); }

    __device__ __forceinline__ live_flags live() const {
        live_flags flags = {};
        if (MASK_BYTES == 1) memcpy(&flags, &mask, chunk_size);
#pragma unroll
        for (int i = 0; i < chunk_size; i++)
            if (MASK_BYTES > 1) flags.word[i / 4] |= (mask[i] != 0) << i % 4 * 8;
#pragma unroll
        for (int w = 0; w < flag_words; w++) {
            uint32_t &word = flags.word[w];
            word = MASK_BYTES ? (word | ((word & ~top_bits) + ~top_bits)) & top_bits : top_bits;
        }
        if (size == chunk_size) return flags;
#pragma unroll
        for (int w = 0; w < flag_words; w++)
            if (size < 4 * w + 4) flags.word[w] &= (1u << 8 * max(size - 4 * w, 0)) - 1;
        return flags;
    }
};

template <int Align, class T>
__device__ __forceinline__ lt::vec<T, chunk_size> load_chunk(const T *row, int64_t first,
                                                             int64_t step, int size) {
    if constexpr (Align > 0) {
        return lt::load_shifted<chunk_size, Align>(row + first, size);
    } else {
        lt::vec<T, chunk_size> elements;
        row += first * step;
#pragma unroll
        for (int i = 0; i < chunk_size; i++) elements[i] = i < size ? __ldg(row + i * step) : T(0);
        return elements;
    }
}

// At most 2^31 - 1 elements of a row, so that positions in it take 32 bits.
struct segment {
    const stored_key_t *x;
    const mask_t *mask;
    int64_t x_step, mask_step;
    int length;

    // Past the last row, it is empty.
    __device__ __forceinline__ segment(const element_t *all_x, const void *all_mask,
                                       const mode_job &job, int64_t row, int64_t first,
                                       int64_t most)
        : x_step(X_ALIGN ? 1 : job.x_step), mask_step(MASK_ALIGN ? 1 : job.mask_step) {
        auto at = locate<2>(job.rows, row);
        x = (const stored_key_t *)all_x + at.offset[0] + first * x_step;
        mask = (const mask_t *)all_mask + at.offset[1] + first * mask_step;
        length = row < job.row_count ? lt::least(job.length - first, most) : 0;
    }

    __device__ __forceinline__ int chunks() const { return (length + chunk_size - 1) / chunk_size; }

    // Takes off the elements before x's first whole chunk, so that the rest need no shifting.
    __device__ __forceinline__ chunk peel() {
        chunk head = read(0);
        head.size = min(head.size, int(-uintptr_t(x) % MODE_CHUNK_BYTES / sizeof *x));
        x += head.size, mask += head.size * mask_step, length -= head.size;
        return head;
    }

    template <int XAlign = X_ALIGN>
    __device__ __forceinline__ chunk read(int number) const {
        int first = number * chunk_size;
        chunk loaded;
        loaded.size = min(max(length - first, 0), chunk_size);
        loaded.x = load_chunk<XAlign>(x, first, x_step, loaded.size);
        if (MASK_BYTES) loaded.mask = load_chunk<MASK_ALIGN>(mask, first, mask_step, loaded.size);
        return loaded;
    }

    // Visits `Count` chunks that lie `spacing` apart, with all their loads in flight together.
    // With `Together`, a warp skips a chunk past the end only if all of its lanes can.
    template <int Count, bool Together = false, int XAlign = X_ALIGN, class Visit>
    __device__ __forceinline__ void visit(int number, int spacing, Visit visit) const {
        chunk loaded[Count];
#pragma unroll
        for (int i = 0; i < Count; i++) loaded[i] = read<XAlign>(number + i * spacing);
#pragma unroll
        for (int i = 0; i < Count; i++)
            if (Together ? __any_sync(lt::all_lanes, loaded[i].size) : loaded[i].size)
                visit(loaded[i]);
    }
};

// Chunks in flight for each thread. Shifted and wide ones take more registers.
constexpr int in_flight =
    X_ALIGN == 0 || (MASK_BYTES && (MASK_ALIGN == 0 || MASK_BYTES * chunk_size > 16))
        ? (chunk_size > 4 ? 1 : 2)
    : X_ALIGN == 1 || (MASK_BYTES && MASK_ALIGN == 1) ? 2
                                                      : 4;
