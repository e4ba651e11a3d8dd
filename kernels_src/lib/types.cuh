// Fixed-width integers, and the few facts about types that the library asks for.
#pragma once

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
// long long, which is the type that CUDA's 64-bit atomics take.
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef unsigned int uint;
typedef long intptr_t;
typedef unsigned long uintptr_t;

// A condition that the simulator checks, and that costs nothing on a GPU.
#ifdef LT_SIMULATOR
#define LT_EXPECT assert
#else
#define LT_EXPECT(condition) void()
#endif

namespace lt {

template <class A, class B>
constexpr bool is_same = false;
template <class T>
constexpr bool is_same<T, T> = true;

template <class T, class... Choices>
constexpr bool is_any_of = (is_same<T, Choices> || ...);

template <class T>
constexpr bool is_integer = is_any_of<T, char, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                                      uint32_t, long, unsigned long, int64_t, uint64_t>;

namespace detail {
template <bool First, class A, class B>
struct choice {
    using type = A;
};
template <class A, class B>
struct choice<false, A, B> {
    using type = B;
};
} // namespace detail

template <bool First, class A, class B>
using choose = typename detail::choice<First, A, B>::type;

// The unsigned integer, or vector of them, of that many bytes.
template <int Bytes>
using bits_of = choose<Bytes == 1, uint8_t,
                       choose<Bytes == 2, uint16_t,
                              choose<Bytes == 4, uint32_t, choose<Bytes == 8, uint64_t, uint4>>>>;

template <class To, class From>
__device__ __forceinline__ To bit_cast(const From &from) {
    static_assert(sizeof(To) == sizeof(From), "bit_cast needs two types of one size");
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class T>
__device__ constexpr T least(T a, T b) {
    return b < a ? b : a;
}
template <class T>
__device__ constexpr T greatest(T a, T b) {
    return a < b ? b : a;
}

// N elements in registers. Index it with constants, as in an unrolled loop.
template <class T, int N>
struct vec {
    T element[N];
    __device__ __forceinline__ T &operator[](int i) { return element[i]; }
    __device__ __forceinline__ const T &operator[](int i) const { return element[i]; }
};

constexpr unsigned all_lanes = 0xffffffffu;

} // namespace lt
