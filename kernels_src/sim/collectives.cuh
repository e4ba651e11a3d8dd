// Barriers, warp collectives and atomics.
#pragma once

#include "sim/math.cuh"

#define SIM_BARRIER(name, vote, result, ...)                                                       \
    inline auto name(__VA_ARGS__ int line = __builtin_LINE()) {                                    \
        unsigned votes = SIM_CALL(barrier, 0, 0, true, vote, line);                                \
        return result;                                                                             \
    }
SIM_BARRIER(__syncthreads, false, void())
SIM_BARRIER(__syncthreads_count, predicate, int(votes), int predicate, )
SIM_BARRIER(__syncthreads_or, predicate, int(votes > 0), int predicate, )
SIM_BARRIER(__syncthreads_and, !predicate, int(votes == 0), int predicate, )

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline void __nanosleep(unsigned) { SIM_CALL(offer_turn); }

namespace lt::sim {

SIM_UNCHECKED inline int lane() {
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

// One value from each lane of a mask. A lane that took no part shows poison.
template <class T>
struct from_lanes {
    T value[32];
    unsigned present;
    SIM_UNCHECKED from_lanes(const char *operation, unsigned mask, const T &mine)
        : present(SIM_CALL(exchange, operation, mask, &mine, sizeof mine, value)) {}
};

template <class T>
SIM_UNCHECKED T shuffle(const char *operation, unsigned mask, T value, int source, int width) {
    from_lanes<T> all(operation, mask, value);
    if (width < 1 || width > 32 || (width & (width - 1)))
        SIM_FAULT("%s needs a width of 1, 2, 4, 8, 16 or 32, got %d", operation, width);
    return all.value[source];
}

template <class T, class Combine>
SIM_UNCHECKED T fold(const char *operation, unsigned mask, T value, Combine combine) {
    from_lanes<T> all(operation, mask, value);
    for (int other = 0, self = lane(); other < 32; other++)
        if (other != self && all.present >> other & 1) value = combine(value, all.value[other]);
    return value;
}

// Nothing else runs between the read and the write. Writing what was there is not progress.
template <class T, class Update>
SIM_UNCHECKED T atomic(T *address, Update update) {
    SIM_CALL(offer_turn);
    require_alignment(address, sizeof(T), "an atomic");
    access(address, sizeof(T), false);
    T old = *address, updated = update(old);
    if (__builtin_memcmp(&old, &updated, sizeof old) != 0) access(address, sizeof(T), true);
    *address = updated;
    return old;
}

} // namespace lt::sim

#define SIM_SHUFFLE(name, source)                                                                  \
    template <class T>                                                                             \
    T name(unsigned mask, T value, int operand, int width = 32) {                                  \
        int self = lt::sim::lane(), first = self & -width, end = first + width;                    \
        return lt::sim::shuffle(#name, mask, value, source, width);                                \
    }
SIM_SHUFFLE(__shfl_sync, first + (operand & (width - 1)))
SIM_SHUFFLE(__shfl_up_sync, self - (operand & 31) >= first ? self - (operand & 31) : self)
SIM_SHUFFLE(__shfl_down_sync, self + (operand & 31) < end ? self + (operand & 31) : self)
SIM_SHUFFLE(__shfl_xor_sync, (self ^ (operand & 31)) < end ? self ^ (operand & 31) : self)

#define SIM_REDUCE(name, T, combined)                                                              \
    inline T name(unsigned mask, T value) {                                                        \
        return lt::sim::fold(#name, mask, value, [](T a, T b) -> T { return combined; });          \
    }
SIM_REDUCE(__reduce_add_sync, int, a + b)
SIM_REDUCE(__reduce_min_sync, int, min(a, b))
SIM_REDUCE(__reduce_max_sync, int, max(a, b))
SIM_REDUCE(__reduce_add_sync, unsigned, a + b)
SIM_REDUCE(__reduce_min_sync, unsigned, min(a, b))
SIM_REDUCE(__reduce_max_sync, unsigned, max(a, b))
SIM_REDUCE(__reduce_and_sync, unsigned, a &b)
SIM_REDUCE(__reduce_or_sync, unsigned, a | b)
SIM_REDUCE(__reduce_xor_sync, unsigned, a ^ b)

inline void __syncwarp(unsigned mask = ~0u) { lt::sim::from_lanes<char>("__syncwarp", mask, 0); }
// Every lane runs on its own, which the hardware is also free to do.
inline unsigned __activemask() { return 1u << lt::sim::lane(); }

template <class T>
SIM_UNCHECKED unsigned __match_any_sync(unsigned mask, T value) {
    lt::sim::from_lanes<T> all("__match_any_sync", mask, value);
    unsigned same = 0;
    for (int lane = 0; lane < 32; lane++)
        same |= unsigned(__builtin_memcmp(&all.value[lane], &value, sizeof value) == 0) << lane;
    return same & all.present;
}

SIM_UNCHECKED inline unsigned __ballot_sync(unsigned mask, int predicate) {
    lt::sim::from_lanes<char> all("a vote", mask, predicate != 0);
    unsigned votes = 0;
    for (int lane = 0; lane < 32; lane++) votes |= unsigned(all.value[lane] & 1) << lane;
    return votes & all.present;
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

#define SIM_ATOMIC(name, T, updated)                                                               \
    inline T name(T *address, T value) {                                                           \
        return lt::sim::atomic(address, [value](T old) -> T { return updated; });                  \
    }
#define SIM_ORDER_ATOMICS(T)                                                                       \
    SIM_ATOMIC(atomicMin, T, min(old, value)) SIM_ATOMIC(atomicMax, T, max(old, value))
#define SIM_SUM_ATOMICS(T) SIM_ATOMIC(atomicAdd, T, old + value) SIM_ATOMIC(atomicExch, T, value)
#define SIM_BIT_ATOMICS(T)                                                                         \
    SIM_ATOMIC(atomicAnd, T, (old & value))                                                        \
    SIM_ATOMIC(atomicOr, T, old | value) SIM_ATOMIC(atomicXor, T, old ^ value)
#define SIM_SWAP_ATOMIC(T)                                                                         \
    inline T atomicCAS(T *address, T expected, T value) {                                          \
        return lt::sim::atomic(address, [=](T old) { return old == expected ? value : old; });     \
    }
#define SIM_INTEGER_ATOMICS(T)                                                                     \
    SIM_ORDER_ATOMICS(T) SIM_SUM_ATOMICS(T) SIM_BIT_ATOMICS(T) SIM_SWAP_ATOMIC(T)
SIM_SWAP_ATOMIC(unsigned short)
SIM_INTEGER_ATOMICS(int)
SIM_INTEGER_ATOMICS(unsigned)
SIM_INTEGER_ATOMICS(unsigned long long)
SIM_ORDER_ATOMICS(long long)
SIM_SUM_ATOMICS(float)
SIM_ATOMIC(atomicAdd, double, old + value)
SIM_ATOMIC(atomicSub, int, old - value)
SIM_ATOMIC(atomicSub, unsigned, old - value)
SIM_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
SIM_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
