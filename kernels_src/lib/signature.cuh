// Turns a kernel's type into integers that the host reads out of a mangled name.
#pragma once

#include <lunatile/half.cuh>
#include <lunatile/signature.h>

namespace lt::detail {

// In the order of lt_dtype.
template <class T>
constexpr unsigned dtype_bit =
    is_same<T, bool> | is_any_of<T, int8_t, char> << 1 | is_any_of<T, uint8_t, char> << 2 |
    // There are no wider unsigned dtypes, so those pointers take the signed ones.
    (is_integer<T> && sizeof(T) == 2) << 3 | (is_integer<T> && sizeof(T) == 4) << 4 |
    (is_integer<T> && sizeof(T) == 8) << 5 | is_same<T, __half> << 6 |
    is_same<T, __nv_bfloat16> << 7 | is_same<T, float> << 8 | is_same<T, double> << 9;
constexpr unsigned any_dtype = (1 << 10) - 1;

template <class T>
constexpr bool is_builtin_vector =
    is_any_of<T, char2, char3, char4, uchar2, uchar3, uchar4, short2, short3, short4, ushort2,
              ushort3, ushort4, int2, int3, int4, uint2, uint3, uint4, longlong2, ulonglong2,
              float2, float3, float4, double2, __half2, __nv_bfloat162>;

template <class T>
struct pointee {
    static constexpr unsigned find_dtypes() {
        if constexpr (is_builtin_vector<T>) return dtype_bit<decltype(T::x)>;
        else return dtype_bit<T> ? dtype_bit<T> : any_dtype;
    }
    static constexpr unsigned dtypes = find_dtypes(), alignment = alignof(T);
};
template <>
struct pointee<void> {
    static constexpr unsigned dtypes = any_dtype, alignment = 1;
};
template <class T, size_t N>
struct pointee<T[N]> : pointee<T> {};
template <class T, int N>
struct pointee<vec<T, N>> : pointee<T> {};

constexpr unsigned log2_of(unsigned power) { return power > 1 ? 1 + log2_of(power / 2) : 0; }

constexpr unsigned encode(lt_parameter_kind kind, bool read_only, unsigned alignment,
                          unsigned dtypes, unsigned size) {
    return kind << LT_CODE_KIND | read_only << LT_CODE_READ_ONLY |
           log2_of(alignment) << LT_CODE_ALIGNMENT | dtypes << LT_CODE_DTYPES |
           size << LT_CODE_SIZE;
}

template <class T>
struct parameter {
    static_assert(sizeof(T) <= 4096, "a kernel's parameters can take at most 4096 bytes");
    static constexpr lt_parameter_kind kind() {
        if constexpr (__is_enum(T)) return parameter<__underlying_type(T)>::kind();
        else if constexpr (is_integer<T>)
            return T(-1) < T(0) ? LT_PARAMETER_SIGNED : LT_PARAMETER_UNSIGNED;
        else return dtype_bit<T> ? LT_PARAMETER_NUMBER : LT_PARAMETER_STRUCT;
    }
    static constexpr bool is_pointer = false;
    static constexpr unsigned code = encode(kind(), true, alignof(T), dtype_bit<T>, sizeof(T));
};

template <class T, bool ReadOnly>
struct pointer_parameter {
    static constexpr bool is_pointer = true;
    static constexpr unsigned code = encode(LT_PARAMETER_POINTER, ReadOnly, pointee<T>::alignment,
                                            pointee<T>::dtypes, sizeof(T *));
};
template <class T>
struct parameter<T *> : pointer_parameter<T, false> {};
template <class T>
struct parameter<const T *> : pointer_parameter<T, true> {};
template <class T>
struct parameter<volatile T *> : pointer_parameter<T, false> {};
template <class T>
struct parameter<const volatile T *> : pointer_parameter<T, true> {};

// A parameter's type without its own qualifiers, __restrict__ among them.
template <class T>
__device__ T copy_of(T);
template <class T>
__device__ T *copy_of(T *);
template <class T>
using by_value = decltype(copy_of(*(T *)0));

template <uint64_t... Codes>
struct signature {
    static_assert(sizeof...(Codes) <= 128, "a kernel can have at most 128 parameters");
};
template <class... Parameters>
__device__ signature<parameter<Parameters>::code...> signature_of(void (*)(Parameters...));
template <class Signature>
__device__ char signature_symbol;

} // namespace lt::detail

#define LT_SIGNATURE(...) decltype(::lt::detail::signature_of(&__VA_ARGS__))
