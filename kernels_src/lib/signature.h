/* How a kernel parameter's type is written as one integer. The host reads what the prelude writes.
 */
#pragma once

enum lt_parameter_kind {
    LT_PARAMETER_STRUCT,
    LT_PARAMETER_POINTER,
    LT_PARAMETER_SIGNED,
    LT_PARAMETER_UNSIGNED,
    LT_PARAMETER_NUMBER, /* bool or floating point */
    LT_PARAMETER_TENSOR_MAP
};

/* The first bit of each field. */
enum {
    LT_CODE_KIND = 0,
    LT_CODE_READ_ONLY = 3,
    LT_CODE_ALIGNMENT = 4, /* log2; of what a pointer points to, else of the parameter */
    LT_CODE_DTYPES = 8,    /* a bit for each lt_dtype that suits */
    LT_CODE_SIZE = 18,
    /* A tensor map's tile. */
    LT_CODE_RANK = 32,
    LT_CODE_ROUNDS = 35, /* to tf32 */
    LT_CODE_COLUMN_MAJOR = 36,
    LT_CODE_SWIZZLE = 37, /* in units of 16 bytes; 1 for none */
    LT_CODE_LINES = 41,   /* in eights */
    LT_CODE_LENGTH = 47,
    LT_CODE_END = 63
};
