#include "runtime/dtype.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    const char *device_name;
    int size;
    int fraction_bits; /* 0 unless floating point */
} dtypes[LT_DTYPE_COUNT] = {
    [LT_BOOL] = {"bool", "bool", 1, 0},
    [LT_INT8] = {"int8", "int8_t", 1, 0},
    [LT_UINT8] = {"uint8", "uint8_t", 1, 0},
    [LT_INT16] = {"int16", "int16_t", 2, 0},
    [LT_INT32] = {"int32", "int32_t", 4, 0},
    [LT_INT64] = {"int64", "int64_t", 8, 0},
    [LT_FLOAT16] = {"float16", "__half", 2, FLOAT16_FRACTION},
    [LT_BFLOAT16] = {"bfloat16", "__nv_bfloat16", 2, BFLOAT16_FRACTION},
    [LT_FLOAT32] = {"float32", "float", 4, 23},
    [LT_FLOAT64] = {"float64", "double", 8, 52},
};

static bool is_dtype(lt_dtype dtype) { return (unsigned)dtype < LT_DTYPE_COUNT; }

const char *lt_dtype_name(lt_dtype dtype) { return is_dtype(dtype) ? dtypes[dtype].name : nullptr; }
int32_t lt_dtype_size(lt_dtype dtype) { return dtypes[dtype].size; }
bool lt_dtype_is_float(lt_dtype dtype) { return dtypes[dtype].fraction_bits > 0; }
const char *dtype_device_name(lt_dtype dtype) { return dtypes[dtype].device_name; }

int dtype_digits(lt_dtype dtype) { return dtypes[dtype].fraction_bits + 1; }

lt_dtype dtype_of_bits(lt_dtype dtype) {
    static const lt_dtype by_size[] = {
        [1] = LT_INT8, [2] = LT_INT16, [4] = LT_INT32, [8] = LT_INT64};
    return by_size[dtypes[dtype].size];
}

lt_status dtype_check(lt_dtype dtype) {
    return is_dtype(dtype) ? LT_OK : BAD_ARGUMENT("%d is not a dtype", (int)dtype);
}

lt_dtype dtype_promote(lt_dtype a, lt_dtype b) {
    lt_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low == LT_INT8 && high == LT_UINT8) return LT_INT16;
    if (low == LT_FLOAT16 && high == LT_BFLOAT16) return LT_FLOAT32;
    return high;
}

const char *value_kind_name(const lt_value *value) {
    switch (value->kind) {
    case LT_VALUE_BOOLEAN: return "a boolean";
    case LT_VALUE_TENSOR: return "a tensor";
    case LT_VALUE_TENSOR_MAP: return "a tensor map";
    case LT_VALUE_BYTES: return "a struct";
    case LT_VALUE_NULL: return "a null pointer";
    default: return "a number";
    }
}

/* long double holds every int64, uint64 and double exactly, so nothing is rounded twice. */
static lt_status exact_number(const lt_value *value, long double *number) {
    switch (value->kind) {
    case LT_VALUE_REAL: *number = value->real; return LT_OK;
    case LT_VALUE_UNSIGNED: *number = value->natural; return LT_OK;
    case LT_VALUE_INTEGER:
    case LT_VALUE_BOOLEAN: *number = value->integer; return LT_OK;
    default: return BAD_ARGUMENT("expected a number, got %s", value_kind_name(value));
    }
}

static lt_status misfit(long double number, const char *type) {
    int digits = fabsl(number) < 1e20L && number == floorl(number) ? 20 : 15;
    return BAD_ARGUMENT("%.*Lg does not fit %s", digits, number, type);
}

lt_status integer_encode(const lt_value *value, int size, bool is_signed, void *element) {
    static const char *const names[2][4] = {{"uint8", "uint16", "uint32", "uint64"},
                                            {"int8", "int16", "int32", "int64"}};
    uint64_t highest = UINT64_MAX >> (64 - 8 * size + is_signed), bits = value->natural;
    bool whole = value->kind == LT_VALUE_INTEGER || value->kind == LT_VALUE_BOOLEAN ||
                 (value->kind == LT_VALUE_UNSIGNED && value->integer >= 0);
    if (value->kind == LT_VALUE_REAL) {
        double real = value->real;
        whole = real >= -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real;
        if (whole) bits = (int64_t)real;
    }
    bool fits = whole && ((int64_t)bits < 0 ? is_signed && ~bits <= highest : bits <= highest);
    if (!fits) {
        long double number;
        LT_TRY(exact_number(value, &number));
        if (!(number >= 0 && number <= highest && number == floorl(number)))
            return misfit(number, names[is_signed][__builtin_ctz(size)]);
        bits = (uint64_t)number;
    }
    memcpy(element, &bits, size);
    return LT_OK;
}

static int half_bias(int fraction_bits) { return (1 << (14 - fraction_bits)) - 1; }
static int half_infinity(int fraction_bits) { return 0x7fff >> fraction_bits << fraction_bits; }

/* Rounds to either 16-bit format. A carry out of the fraction runs into the exponent, as it should.
 */
uint16_t half_encode(long double number, int fraction_bits) {
    if (isnan(number)) return 0x7fff;
    int bias = half_bias(fraction_bits), bits = half_infinity(fraction_bits);
    long double magnitude = fabsl(number);
    if (magnitude < ldexpl(1, bias + 1)) {
        int exponent = ilogbl(fmaxl(magnitude, ldexpl(1, 1 - bias)));
        bits = ((exponent + bias - 1) << fraction_bits) +
               (int)rintl(ldexpl(magnitude, fraction_bits - exponent));
    }
    return bits | (signbit(number) ? 0x8000 : 0);
}

double half_decode(uint16_t bits, int fraction_bits) {
    int magnitude = bits & 0x7fff, infinity = half_infinity(fraction_bits);
    if (magnitude > infinity) return NAN;
    int exponent = magnitude >> fraction_bits ? magnitude >> fraction_bits : 1;
    double number = magnitude == infinity
                        ? INFINITY
                        : ldexp(magnitude - ((exponent - 1) << fraction_bits),
                                exponent - half_bias(fraction_bits) - fraction_bits);
    return bits & 0x8000 ? -number : number;
}

lt_status element_encode(const lt_value *value, lt_dtype dtype, void *element) {
    if (dtype != LT_BOOL && !lt_dtype_is_float(dtype))
        return integer_encode(value, dtypes[dtype].size, dtype != LT_UINT8, element);
    long double number;
    LT_TRY(exact_number(value, &number));
    if (dtype == LT_BOOL) {
        if (number != 0 && number != 1) return misfit(number, "bool");
        *(bool *)element = number == 1;
        return LT_OK;
    }
    if (dtype == LT_FLOAT64) memcpy(element, &(double){(double)number}, 8);
    else if (dtype == LT_FLOAT32) memcpy(element, &(float){(float)number}, 4);
    else memcpy(element, &(uint16_t){half_encode(number, dtypes[dtype].fraction_bits)}, 2);
    bool overflowed = isinf(element_as_real(element, dtype)) && !isinf(number);
    return overflowed ? misfit(number, dtypes[dtype].name) : LT_OK;
}

#define READ_AS(type, element) (*(type *)memcpy(&(type){}, element, sizeof(type)))

int64_t element_as_integer(const void *element, lt_dtype dtype) {
    switch (dtype) {
    case LT_BOOL: return READ_AS(uint8_t, element) != 0;
    case LT_INT8: return READ_AS(int8_t, element);
    case LT_UINT8: return READ_AS(uint8_t, element);
    case LT_INT16: return READ_AS(int16_t, element);
    case LT_INT32: return READ_AS(int32_t, element);
    default: return READ_AS(int64_t, element);
    }
}

double element_as_real(const void *element, lt_dtype dtype) {
    switch (dtype) {
    case LT_FLOAT16:
    case LT_BFLOAT16: return half_decode(READ_AS(uint16_t, element), dtypes[dtype].fraction_bits);
    case LT_FLOAT32: return READ_AS(float, element);
    case LT_FLOAT64: return READ_AS(double, element);
    default: return (double)element_as_integer(element, dtype);
    }
}
