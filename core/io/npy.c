/* NumPy's format: a header that is a Python dictionary, and one array. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "io/formats.h"
#include "runtime/util.h"

enum { LONGEST_HEADER = 1 << 20, DATA_ALIGNMENT = 64, PREFIX_BYTES = 10 };

const char npy_magic[6] = {'\x93', 'N', 'U', 'M', 'P', 'Y'};

/* NumPy has no bfloat16, and saves that of ml_dtypes as two opaque bytes. */
static const char *const codes[LT_DTYPE_COUNT] = {
    [LT_BOOL] = "b1",    [LT_INT8] = "i1",   [LT_UINT8] = "u1",   [LT_INT16] = "i2",
    [LT_INT32] = "i4",   [LT_INT64] = "i8",  [LT_FLOAT16] = "f2", [LT_BFLOAT16] = "V2",
    [LT_FLOAT32] = "f4", [LT_FLOAT64] = "f8"};

static const char *skip_blanks(const char *cursor) { return cursor + strspn(cursor, " \t\r\n"); }

/* The text after the key's colon, or none. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (!found) return "";
    found += strlen(key);
    found = skip_blanks(found + strspn(found, "'\""));
    return *found == ':' ? skip_blanks(found + 1) : "";
}

static void name_dtype(const char *code, file_entry *entry) {
    static const char *const kinds[] = {"uuint", "iint", "ffloat", "ccomplex"};
    snprintf(entry->dtype_name, sizeof entry->dtype_name, "%s%.12s",
             *code == 'O'                   ? "object "
             : *code == 'U' || *code == 'S' ? "string "
                                            : "",
             code);
    long size = *code ? strtol(code + 1, nullptr, 10) : 0;
    for (int i = 0; i < COUNT_OF(kinds); i++)
        if (*code == *kinds[i] && size > 0 && size <= 64)
            snprintf(entry->dtype_name, sizeof entry->dtype_name, "%s%ld", kinds[i] + 1, 8 * size);
}

static lt_status read_dtype(const char *value, file_entry *entry) {
    char code[16] = "";
    if (*value == '[') return BAD_ARGUMENT("lunatile has no dtype for a structured array");
    if (sscanf(value, "%*1['\"]%15[^'\"]", code) != 1)
        return BAD_ARGUMENT("the header has no descr");
    entry->big_endian = *code == '>';
    const char *plain = code + (strchr("<>|=", *code) != nullptr);
    while (entry->dtype < LT_DTYPE_COUNT && strcmp(codes[entry->dtype], plain) != 0) entry->dtype++;
    name_dtype(plain, entry);
    return LT_OK;
}

static lt_status read_shape(const char *cursor, lt_shape *shape) {
    if (*cursor != '(') return BAD_ARGUMENT("the header has no shape");
    for (cursor = skip_blanks(cursor + 1); *cursor != ')'; shape->rank++) {
        char *end;
        errno = 0;
        int64_t size = strtoll(cursor, &end, 10);
        bool number = isdigit((unsigned char)*cursor) && !errno;
        cursor = skip_blanks(end + (*end == 'L')); /* Python 2's long */
        if (!number || (*cursor != ',' && *cursor != ')'))
            return BAD_ARGUMENT("the header's shape is not a list of sizes");
        if (shape->rank < LT_MAX_RANK) shape->size[shape->rank] = size;
        cursor = skip_blanks(cursor + (*cursor == ','));
    }
    return LT_OK;
}

lt_status npy_read_header(lt_file *file) {
    uint8_t version[2];
    uint32_t length = 0;
    LT_TRY(file_read_at(file, sizeof npy_magic, version, sizeof version));
    if (version[0] < 1 || version[0] > 3)
        return BAD_ARGUMENT("expected .npy version 1 to 3, got %d", version[0]);
    int64_t start = PREFIX_BYTES + (version[0] > 1 ? 2 : 0);
    LT_TRY(file_read_at(file, 8, &length, start - 8));
    if (length > LONGEST_HEADER)
        return BAD_ARGUMENT("the header claims %" PRIu32 " bytes, and the limit is 1 MiB", length);
    SCOPED char *header = calloc(length + 1, 1);
    file_entry *entry = file->entries = calloc(1, sizeof *entry);
    if (!header || !entry) return NO_HOST_MEMORY();
    file->count = 1;
    LT_TRY(file_read_at(file, start, header, length));
    LT_TRY(read_dtype(value_of(header, "descr"), entry));
    LT_TRY(read_shape(value_of(header, "shape"), &entry->shape));
    const char *order = value_of(header, "fortran_order");
    entry->column_major = strncmp(order, "True", 4) == 0;
    if (!entry->column_major && strncmp(order, "False", 5) != 0)
        return BAD_ARGUMENT("the header has no fortran_order");
    entry->offset = start + length;
    entry->bytes = file->size - entry->offset;
    return entry_check(entry);
}

lt_status npy_write_header(const lt_tensor *tensor, text *header) {
    text_append(header, npy_magic, sizeof npy_magic);
    text_append(header, "\1\0\0\0", 4);
    text_print(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
               lt_dtype_size(tensor->type) == 1 ? '|' : '<', codes[tensor->type]);
    for (int axis = 0; axis < tensor->dims.rank; axis++)
        text_print(header, "%s%" PRId64, axis ? ", " : "", tensor->dims.size[axis]);
    text_print(header, "%s), }", tensor->dims.rank == 1 ? "," : "");
    text_print(header, "%*s\n", (int)(~header->size % DATA_ALIGNMENT), "");
    LT_TRY(text_status(header));
    memcpy(header->data + 8, &(uint16_t){header->size - PREFIX_BYTES}, sizeof(uint16_t));
    return LT_OK;
}
