#include "jit/arguments.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "jit/tensor_map.h"
#include "lib/signature.h"
#include "runtime/tensor.h"
#include "runtime/util.h"

lt_status signature_read(const kernel_facts *facts, signature *out) {
    *out = (signature){.count = facts->parameter_count};
    for (int i = 0; i < out->count; i++) {
        uint64_t code = facts->parameters[i];
        parameter *type = &out->parameters[i];
        type->kind = code_field(code, LT_CODE_KIND, LT_CODE_READ_ONLY);
        type->read_only = code_field(code, LT_CODE_READ_ONLY, LT_CODE_ALIGNMENT);
        type->alignment = 1 << code_field(code, LT_CODE_ALIGNMENT, LT_CODE_DTYPES);
        type->dtypes = code_field(code, LT_CODE_DTYPES, LT_CODE_SIZE);
        type->size = code_field(code, LT_CODE_SIZE, LT_CODE_RANK);
        type->code = code;
        type->offset =
            round_up(out->size, type->kind == LT_PARAMETER_POINTER ? type->size : type->alignment);
        out->size = type->offset + type->size;
        if (out->size > MAX_PARAMETER_BYTES)
            return BAD_ARGUMENT("the parameters take more than %d bytes", MAX_PARAMETER_BYTES);
    }
    return LT_OK;
}

static const char *first_dtype(const parameter *type) {
    return lt_dtype_name((lt_dtype)__builtin_ctz(type->dtypes));
}

static lt_status check_tensor(const parameter *type, const lt_context *context,
                              const lt_tensor *tensor) {
    LT_TRY(tensor_check(tensor, context));
    if (type->dtypes >> tensor->type & 1) return LT_OK;
    return BAD_ARGUMENT("expected a tensor of %s, got %s", first_dtype(type),
                        lt_dtype_name(tensor->type));
}

static lt_status pack_map(const parameter *type, const lt_context *context, const lt_value *value,
                          void *slot) {
    if (value->kind == LT_VALUE_NULL) return memset(slot, 0, type->size), LT_OK;
    if (value->kind != LT_VALUE_TENSOR_MAP)
        return BAD_ARGUMENT("expected a tensor map, got %s", value_kind_name(value));
    LT_TRY(check_tensor(type, context, value->map->tensor));
    return tensor_map_pack(type->code, value->map, slot);
}

static lt_status pack_pointer(const parameter *type, const lt_context *context,
                              const lt_value *value, void **slot) {
    *slot = nullptr;
    if (value->kind == LT_VALUE_NULL) return LT_OK;
    if (value->kind != LT_VALUE_TENSOR)
        return BAD_ARGUMENT("expected a tensor, got %s", value_kind_name(value));
    const lt_tensor *tensor = value->tensor;
    LT_TRY(check_tensor(type, context, tensor));
    uintptr_t address = (uintptr_t)tensor->data;
    if (address & (type->alignment - 1))
        return BAD_ARGUMENT("the pointer's type needs an address aligned to %d bytes, "
                            "and this tensor's is aligned to %d",
                            type->alignment, (int)(address & -address));
    *slot = tensor->data;
    return LT_OK;
}

static lt_status pack_struct(const parameter *type, const lt_value *value, void *slot) {
    if (value->kind != LT_VALUE_BYTES)
        return BAD_ARGUMENT("expected a struct of %d bytes, got %s", type->size,
                            value_kind_name(value));
    if (value->size != type->size)
        return BAD_ARGUMENT("expected a struct of %d bytes, got %d", type->size, value->size);
    memcpy(slot, value->bytes, type->size);
    return LT_OK;
}

static lt_status pack_number(const parameter *type, const lt_value *value, void *slot) {
    lt_dtype dtype = (lt_dtype)__builtin_ctz(type->dtypes);
    /* The usual case skips the general rounding, which costs as much as all other checks. */
    if (dtype == LT_FLOAT32 && value->kind == LT_VALUE_REAL && fabs(value->real) <= FLT_MAX) {
        *(float *)slot = (float)value->real;
        return LT_OK;
    }
    return element_encode(value, dtype, slot);
}

static lt_status pack_one(const parameter *type, const lt_context *context, const lt_value *value,
                          void *slot) {
    switch (type->kind) {
    case LT_PARAMETER_POINTER: return pack_pointer(type, context, value, slot);
    case LT_PARAMETER_TENSOR_MAP: return pack_map(type, context, value, slot);
    case LT_PARAMETER_STRUCT: return pack_struct(type, value, slot);
    case LT_PARAMETER_NUMBER: return pack_number(type, value, slot);
    default: return integer_encode(value, type->size, type->kind == LT_PARAMETER_SIGNED, slot);
    }
}

lt_status arguments_pack(const signature *types, const lt_context *context, const lt_value *values,
                         int count, packed_arguments *out, int *culprit) {
    *culprit = -1;
    if (count != types->count)
        return BAD_ARGUMENT("expected %d argument%s, got %d", types->count,
                            types->count == 1 ? "" : "s", count);
    out->count = count;
    out->size = types->size;
    for (int i = 0; i < count; i++) {
        *culprit = i;
        out->pointers[i] = out->bytes + types->parameters[i].offset;
        LT_TRY(pack_one(&types->parameters[i], context, &values[i], out->pointers[i]));
    }
    *culprit = -1;
    return LT_OK;
}
