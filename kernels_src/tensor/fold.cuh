// The arithmetic of a reduction: a sum (DIRECTION 0), a maximum (1) or a minimum (-1). At memory's
// speed there is time for about two instructions an element of one byte.
#pragma once

#include "tensor/reduce.h"
#include <lunatile/ptx_math.cuh>

constexpr bool NARROW = sizeof(ELEMENT) <= 2 && !lt::is_float<ELEMENT>;
// Narrow integers are compared at the top of a word, which saves unpacking them.
constexpr int RAISED = NARROW && DIRECTION ? 32 - 8 * sizeof(ELEMENT) : 0;

using wide = lt::choose<lt::is_float<ELEMENT>, double, int64_t>;
using word = lt::choose<lt::is_any_of<ELEMENT, bool, uint8_t>, uint32_t, int>;
using compared =
    lt::choose<(sizeof(ELEMENT) > 4), wide, lt::choose<lt::is_float<ELEMENT>, float, word>>;
// What a few elements are reduced in.
using number = lt::choose<DIRECTION == 0, lt::choose<NARROW, word, ACCUMULATOR>, compared>;
using loaded = lt::vec<ELEMENT, WIDTH>;

struct partial {
    lt::choose<DIRECTION == 0, ACCUMULATOR, compared> value;
    int64_t index;
};
static_assert(sizeof(partial) == REDUCE_PARTIAL_BYTES);

template <class T>
__device__ __forceinline__ T without_neighbours(T x) {
    if constexpr (RAISED > 0) return x & ~0u << RAISED;
    else return x;
}

__device__ __forceinline__ number neutral() {
    return without_neighbours(lt::convert<number>(DIRECTION == 0 ? 0 : -DIRECTION * INFINITY));
}

// NaN beats every number.
__device__ __forceinline__ bool beats(number a, number b) {
    return (b == b) & !(DIRECTION > 0 ? a <= b : a >= b);
}

template <class T>
__device__ __forceinline__ T fold(T a, T b) {
    if constexpr (DIRECTION == 0) return a + b;
    else if constexpr (lt::is_same<T, float>) return lt::ptx::extreme<(DIRECTION < 0)>(a, b);
    else if constexpr (lt::is_integer<T>) return DIRECTION > 0 ? max(a, b) : min(a, b);
    else return beats(b, a) ? b : a;
}

template <class T>
__device__ __forceinline__ number number_of(T element) {
    if constexpr (RAISED > 0) return uint32_t(element) << RAISED;
    else return lt::convert<number>(element);
}

// Folds in Count elements of a load, from the one at `first`.
template <int Count, class Load>
__device__ __forceinline__ number fold_load(number so_far, const Load &load, int first) {
    constexpr int IN_WORD = 4 / lt::least<int>(sizeof(ELEMENT), 4);
    constexpr bool PACKED = NARROW && WIDTH > 1, BYTES = PACKED && !DIRECTION && IN_WORD == 4;
#pragma unroll
    for (int i = first; i < first + Count; i += BYTES ? 4 : 1) {
        if constexpr (BYTES || (PACKED && DIRECTION)) {
            word bits = lt::bit_cast<lt::vec<word, sizeof(Load) / 4>>(load)[i / IN_WORD];
            if constexpr (BYTES)
                so_far = __dp4a(bits, word(Count > 1 ? 0x01010101 : 1 << i % 4 * 8), so_far);
            else
                so_far =
                    fold<number>(so_far, uint32_t(bits) << (RAISED - i % IN_WORD * 32 / IN_WORD));
        } else {
            so_far = fold(so_far, number_of(load[i]));
        }
    }
    return so_far;
}

// A thread meets its elements in order, so the first of equals stays.
__device__ __forceinline__ void add(partial &total, number x, int64_t index) {
    x = without_neighbours(x);
    if (!POSITIONS) total.value = fold<decltype(total.value)>(total.value, x);
    else if (beats(x, total.value)) total = {x, index};
}

__device__ __forceinline__ partial merge(partial a, partial b) {
    if (!POSITIONS) return {fold(a.value, b.value), 0};
    return beats(a.value, b.value) || (!beats(b.value, a.value) && a.index < b.index) ? a : b;
}

template <class Partial>
__device__ __forceinline__ OUT result_of(Partial total, double divisor) {
    if constexpr (POSITIONS) return total.index;
    else if constexpr (RAISED > 0) return OUT(total.value >> RAISED);
    else
        return divisor == 1 ? lt::convert<OUT>(total.value)
                            : lt::convert<OUT>(total.value / divisor);
}
