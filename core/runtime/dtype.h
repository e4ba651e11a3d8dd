/* Facts about dtypes, and single elements on the host. */
#pragma once

#include "runtime/error.h"

lt_status dtype_check(lt_dtype dtype);
/* The type's name in device code. */
const char *dtype_device_name(lt_dtype dtype);
/* The significant bits of a floating-point dtype. */
int dtype_digits(lt_dtype dtype);
/* The signed integer dtype of the same size. */
lt_dtype dtype_of_bits(lt_dtype dtype);
/* The smallest dtype of the higher kind (bool, integer, floating point) that holds both. */
lt_dtype dtype_promote(lt_dtype a, lt_dtype b);

/* Writes `number` as one element. Floating-point dtypes round to nearest; overflow, a fraction in
 * an integer and anything that is not a number are errors. */
lt_status element_encode(const lt_value *number, lt_dtype dtype, void *element);
/* As element_encode, for any C integer type. */
lt_status integer_encode(const lt_value *number, int size, bool is_signed, void *element);
double element_as_real(const void *element, lt_dtype dtype);
/* For bool and the integer dtypes. */
int64_t element_as_integer(const void *element, lt_dtype dtype);

/* Either 16-bit format, by its fraction bits. Rounds to nearest even, and overflows to infinity. */
enum { FLOAT16_FRACTION = 10, BFLOAT16_FRACTION = 7 };
uint16_t half_encode(long double number, int fraction_bits);
double half_decode(uint16_t bits, int fraction_bits);

/* "a tensor", "a number" and so on, for messages. */
const char *value_kind_name(const lt_value *value);

static inline lt_value tensor_value(const lt_tensor *tensor) {
    return tensor ? (lt_value){.kind = LT_VALUE_TENSOR, .tensor = tensor}
                  : (lt_value){.kind = LT_VALUE_NULL};
}
static inline lt_value map_value(const lt_tensor_map *map) {
    return map->tensor ? (lt_value){.kind = LT_VALUE_TENSOR_MAP, .map = map}
                       : tensor_value(nullptr);
}
static inline lt_value integer_value(int64_t integer) {
    return (lt_value){.kind = LT_VALUE_INTEGER, .integer = integer};
}
static inline lt_value unsigned_value(uint64_t natural) {
    return (lt_value){.kind = LT_VALUE_UNSIGNED, .natural = natural};
}
static inline lt_value real_value(double real) {
    return (lt_value){.kind = LT_VALUE_REAL, .real = real};
}
#define ARRAY_VALUE(array, count)                                                                  \
    ((lt_value){.kind = LT_VALUE_BYTES, .size = (count) * sizeof *(array), .bytes = (array)})
#define STRUCT_VALUE(object)                                                                       \
    ((lt_value){.kind = LT_VALUE_BYTES, .size = sizeof(object), .bytes = &(object)})
