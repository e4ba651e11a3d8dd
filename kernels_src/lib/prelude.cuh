// What every kernel sees without an include: fixed-width integers, the 16-bit floats and LT_ALIGN.
#pragma once

#include <lunatile/half.cuh>
#include <lunatile/signature.cuh>

#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 4 // no bit cast in constant expressions
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#else
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#endif

namespace lt::detail {

struct measured_parameter {
    const char *kernel;
    const char *name;
    int alignment;
};

constexpr bool same_text(const char *a, const char *b) {
    return *a == *b && (*a == 0 || same_text(a + 1, b + 1));
}

// NVRTC qualifies __func__ with namespaces and classes, where g++ does not.
constexpr const char *unqualified(const char *name) {
    for (const char *c = name; *c; c++)
        if (*c == ':') name = c + 1;
    return name;
}

// A lambda sees the parameters of the kernel around it.
constexpr int find_alignment(const measured_parameter *row, const char *function,
                             const char *name) {
    function = unqualified(function);
    for (; row->alignment; row++)
        if (same_text(row->name, name) &&
            (same_text(row->kernel, function) || same_text("operator()", function)))
            return row->alignment;
    return 0;
}

template <class Parameter, int Alignment>
struct checked_alignment {
    static_assert(Alignment > 0 && parameter<Parameter>::is_pointer,
                  "LT_ALIGN takes the name of a pointer parameter of the kernel that it stands in; "
                  "give a helper function the value as a template argument");
    static constexpr int value = Alignment;
};

} // namespace lt::detail

// The JIT writes one use of this ahead of the source.
#define LT_MEASURED(...)                                                                           \
    namespace lt::detail {                                                                         \
    constexpr measured_parameter measured[] = {__VA_ARGS__{"", "", 0}};                            \
    }

#define LT_ALIGN(pointer)                                                                          \
    (+::lt::detail::checked_alignment<::lt::detail::by_value<decltype(pointer)>,                   \
                                      ::lt::detail::find_alignment(::lt::detail::measured,         \
                                                                   __func__, #pointer)>::value)
