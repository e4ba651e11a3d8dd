/* Checks arguments against a kernel's signature, and lays them out for the launch. */
#pragma once

#include "backend/backend.h"

typedef struct parameter {
    uint64_t code; /* of lib/signature.h, which the rest is read from */
    uint8_t kind;  /* an lt_parameter_kind */
    bool read_only;
    uint16_t alignment;
    uint16_t dtypes;
    uint16_t size;
    uint16_t offset;
} parameter;

typedef struct signature {
    int count;
    size_t size;
    parameter parameters[LT_MAX_ARGUMENTS];
} signature;

static inline int code_field(uint64_t code, int first_bit, int end_bit) {
    return (int)(code >> first_bit & ((1u << (end_bit - first_bit)) - 1));
}

lt_status signature_read(const kernel_facts *facts, signature *out);

/* On failure, `culprit` is the index of the argument at fault, or -1. */
lt_status arguments_pack(const signature *types, const lt_context *context, const lt_value *values,
                         int count, packed_arguments *out, int *culprit);
