// The ways to one token, each exact. Which one a row takes depends only on its logits and settings.
#pragma once

#include "sampling/top_k.cuh"
#include <lunatile/random.cuh>

// A draft may have been drawn with the same seed and position, so checking it has its own streams.
enum { STREAM_SAMPLE, STREAM_ACCEPT, STREAM_RESIDUAL };

struct randomness {
    uint64_t seed, position, row;

    __device__ __forceinline__ lt::vec<uint64_t, 2> bits(uint64_t stream,
                                                         uint64_t round = 0) const {
        return lt::bit_cast<lt::vec<uint64_t, 2>>(
            lt::philox(seed, position, stream << 56 | round << 32 | row));
    }
};

// The weight that the kept prefix must reach. A prefix whose share is p but for rounding does.
__device__ __forceinline__ weight_type nucleus(weight_type total, double top_p) {
    return top_p == 1 ? total : weight_type(total * top_p * (1 - 4e-7)) + 1;
}

// Only the first warp gets the token.
__device__ __forceinline__ int draw_from_short_list(const segmented_row &row, int size, int k,
                                                    double top_p, const randomness &random) {
    weight_type *through = bins + SAMPLE_SHORT_LIST, *ids = through + SAMPLE_SHORT_LIST;
    if (ranked_key mine = rank_short_list(row, size); mine.present)
        through[mine.rank] = mine.through, ids[mine.rank] = id_of(mine.key);
    __syncthreads();
    if (threadIdx.x >= 32) return -1;
    auto first_reaching = [&](weight_type target) {
        int short_of = 0;
#pragma unroll
        for (int i = 0; i < SAMPLE_SHORT_LIST; i += 32)
            short_of += i + threadIdx.x < size && through[i + threadIdx.x] < target;
        return __reduce_add_sync(lt::all_lanes, short_of);
    };
    weight_type total = through[first_reaching(nucleus(through[min(k, size) - 1], top_p))];
    return ids[first_reaching(drawn_from(total, random.bits(STREAM_SAMPLE)[0]))];
}

// The proposal of a draft model: its token, or -1, and its probabilities.
struct draft {
    int token;
    const PROBABILITY *probabilities;
};

// Takes the draft with probability p / q, and else draws from what p has over q. -1 if it has
// nothing.
template <class Keys>
__device__ __forceinline__ int check_draft(const segmented_row &row, Keys keys, key_range kept,
                                           draft proposed, const randomness &random) {
    weight_type total = 0;
    keys(kept.least, [&](key_type key) { total += key >= kept.least ? row.weight(key) : 0; });
    total = scan(total).total;
    auto claimed = [&](int id) { return double(float(proposed.probabilities[id])) * total; };
    key_type own = key_of(row.row.at(proposed.token), proposed.token);
    double uniform = (random.bits(STREAM_ACCEPT)[0] >> 11) * 0x1p-53;
    if (own >= kept.least && row.weight(own) > 0 &&
        uniform * claimed(proposed.token) < row.weight(own))
        return proposed.token;
    auto excess = [&](key_type key) {
        double weight = row.weight(key);
        return weight_type(fmin(fmax(weight - claimed(id_of(key)), 0.0), weight));
    };
    uint64_t bits = random.bits(STREAM_RESIDUAL)[0];
    key_type found =
        select(keys, excess, [bits](weight_type sum) { return drawn_from(sum, bits); }, kept, 0);
    return found ? id_of(found) : -1;
}

template <class Keys>
__device__ __forceinline__ int draw_by_selection(const segmented_row &row, Keys keys,
                                                 key_range kept, double top_p, draft proposed,
                                                 const randomness &random) {
    auto weigh = [&](key_type key) { return row.weight(key); };
    if (top_p < 1)
        kept.least = select(
            keys, weigh, [top_p](weight_type total) { return nucleus(total, top_p); }, kept, 1);
    if (CHECKS_DRAFTS && proposed.token >= 0)
        if (int token = check_draft(row, keys, kept, proposed, random); token >= 0) return token;
    uint64_t bits = random.bits(STREAM_SAMPLE)[0];
    return id_of(select(
        keys, weigh, [bits](weight_type total) { return drawn_from(total, bits); }, kept, 0));
}

// Draws a segment and then a token of it. Under top-p, the token stands if those ahead of it fall
// short of the nucleus. If not, the nucleus lies among them, and the next draw is from them alone.
__device__ __forceinline__ int draw_by_rejection(const segmented_row &row, key_type least,
                                                 double top_p, const randomness &random) {
    weight_type needed = 0, total;
#pragma unroll 1
    for (int round = 0;; round++) {
        auto bits = random.bits(STREAM_SAMPLE, round);
        int segment =
            draw_place(row.count, bits[0], [&](int i) { return row.segment_weight(i); }, total);
        if (round == 0) needed = nucleus(total, top_p);
        int first = segment * row.length();
        int token =
            first +
            draw_place(
                row.length(), bits[1],
                [&](int i) {
                    float x = row.row.at(first + i);
                    return threshold(least).admits(x, first + i)
                               ? fixed_point(odds(x, row.summaries()[segment].largest, row.rate))
                               : 0;
                },
                total);
        if (top_p == 1) return token;
        least = key_of(row.row.at(token), token) + 1;
        if (row.total_weight(least) < needed) return token;
        row.restrict_sums(least);
        if (row.total_weight(least) < needed) return token;
    }
}
