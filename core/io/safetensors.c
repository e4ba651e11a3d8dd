/* safetensors: the length of a JSON header, the header, and the tensors' data without gaps. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "io/formats.h"
#include "runtime/util.h"

enum { LONGEST_HEADER = 100000000, LENGTH_BYTES = 8 };
#define METADATA "__metadata__"

static const char *const codes[LT_DTYPE_COUNT] = {
    [LT_BOOL] = "BOOL",   [LT_INT8] = "I8",    [LT_UINT8] = "U8",    [LT_INT16] = "I16",
    [LT_INT32] = "I32",   [LT_INT64] = "I64",  [LT_FLOAT16] = "F16", [LT_BFLOAT16] = "BF16",
    [LT_FLOAT32] = "F32", [LT_FLOAT64] = "F64"};

/* Jansson fails alike on bad text and without memory. Clear errno ahead of the call. */
#define JSON_FAILURE(...) (errno == ENOMEM ? NO_HOST_MEMORY() : BAD_ARGUMENT(__VA_ARGS__))

static lt_status read_entry(json_t *fields, int64_t data_bytes, file_entry *entry) {
    const char *code;
    json_t *sizes;
    json_int_t begin, end;
    json_error_t error;
    errno = 0;
    if (json_unpack_ex(fields, &error, 0, "{s:s, s:o, s:[II!]}", "dtype", &code, "shape", &sizes,
                       "data_offsets", &begin, &end))
        return JSON_FAILURE("expected a dtype, a shape and two data_offsets: %s", error.text);
    if (begin < 0 || end < begin) return BAD_ARGUMENT("its data_offsets are out of order");
    if (end > data_bytes)
        return BAD_ARGUMENT("its data ends at byte %lld of %" PRId64 ": the file is truncated", end,
                            data_bytes);
    entry->offset = begin, entry->bytes = end - begin;
    snprintf(entry->dtype_name, sizeof entry->dtype_name, "%s", code);
    while (entry->dtype < LT_DTYPE_COUNT && strcmp(codes[entry->dtype], code) != 0) entry->dtype++;
    bool valid = json_is_array(sizes);
    entry->shape.rank = (int32_t)json_array_size(sizes);
    for (int axis = 0; axis < entry->shape.rank; axis++) {
        valid &= json_is_integer(json_array_get(sizes, axis));
        if (axis < LT_MAX_RANK)
            entry->shape.size[axis] = json_integer_value(json_array_get(sizes, axis));
    }
    if (!valid) return BAD_ARGUMENT("its shape is not a list of sizes");
    /* One that we cannot hold does not keep the others from being read. */
    return entry->dtype == LT_DTYPE_COUNT || entry->shape.rank > LT_MAX_RANK ? LT_OK
                                                                             : entry_check(entry);
}

static lt_status read_metadata(lt_file *file, json_t *pairs) {
    if (pairs && !json_is_null(pairs) && !json_is_object(pairs))
        return BAD_ARGUMENT(METADATA " is not an object");
    const char *key,
        **next = file->metadata = calloc(2 * json_object_size(pairs) + 1, sizeof *next);
    if (!next) return NO_HOST_MEMORY();
    json_t *value;
    json_object_foreach(pairs, key, value) {
        if (!json_is_string(value)) return BAD_ARGUMENT(METADATA ": '%s' is not a string", key);
        *next++ = key, *next++ = json_string_value(value);
    }
    return LT_OK;
}

static int by_offset(const void *first, const void *second) {
    const file_entry *a = first, *b = second;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static lt_status place_entries(lt_file *file, int64_t start) {
    qsort(file->entries, file->count, sizeof *file->entries, by_offset);
    int64_t end = start;
    for (file_entry *entry = file->entries; entry < file->entries + file->count; entry++) {
        entry->offset += start;
        if (entry->offset != end)
            return BAD_ARGUMENT("tensor '%s' %s", entry->name,
                                entry->offset < end ? "overlaps another" : "follows a gap");
        end += entry->bytes;
    }
    if (end == file->size) return LT_OK;
    return BAD_ARGUMENT("%" PRId64 " bytes at the end belong to no tensor", file->size - end);
}

lt_status safetensors_read_header(lt_file *file) {
    uint64_t length;
    LT_TRY(file_read_at(file, 0, &length, LENGTH_BYTES));
    if (length > LONGEST_HEADER || (int64_t)length > file->size - LENGTH_BYTES)
        return BAD_ARGUMENT("the header claims %" PRIu64 " bytes, and %s", length,
                            length > LONGEST_HEADER ? "the format allows 100 MB"
                                                    : "the file is truncated");
    SCOPED char *header = malloc(length + 1);
    if (!header) return NO_HOST_MEMORY();
    LT_TRY(file_read_at(file, LENGTH_BYTES, header, (int64_t)length));
    json_error_t error;
    errno = 0;
    if (!(file->header = json_loadb(header, length, JSON_REJECT_DUPLICATES, &error)))
        return JSON_FAILURE("the header is not valid JSON: %s", error.text);
    file->entries = calloc(json_object_size(file->header) + 1, sizeof *file->entries);
    if (!file->entries) return NO_HOST_MEMORY();
    int64_t start = LENGTH_BYTES + (int64_t)length;
    const char *name;
    json_t *fields;
    json_object_foreach(file->header, name, fields) {
        if (strcmp(name, METADATA) == 0) continue;
        file_entry *entry = &file->entries[file->count++];
        entry->name = name;
        LT_TRY_IN(read_entry(fields, file->size - start, entry), "tensor '%s': ", name);
    }
    LT_TRY(read_metadata(file, json_object_get(file->header, METADATA)));
    return place_entries(file, start);
}

/* The widest first keeps every tensor aligned, for readers that map the file. */
static int by_width_and_name(const void *first, const void *second) {
    const named_tensor *a = first, *b = second;
    return lt_dtype_size(b->tensor->type) - lt_dtype_size(a->tensor->type)
               ?: strcmp(a->name, b->name);
}

static lt_status add_member(json_t *object, const char *key, json_t *value) {
    bool repeated = json_object_get(object, key);
    if (json_object_set_new(object, key, value))
        return JSON_FAILURE("'%s': names and metadata must be UTF-8 text", key);
    return repeated ? BAD_ARGUMENT("the name '%s' is used twice", key) : LT_OK;
}

lt_status safetensors_write_header(named_tensor *tensors, int64_t count,
                                   const char *const *metadata, text *header) {
    qsort(tensors, count, sizeof *tensors, by_width_and_name);
    errno = 0;
    json_auto_t *root = json_object();
    if (metadata && *metadata) LT_TRY(add_member(root, METADATA, json_object()));
    for (; metadata && *metadata; metadata += 2)
        LT_TRY(add_member(json_object_get(root, METADATA), *metadata, json_string(metadata[1])));
    json_int_t end = 0;
    for (const named_tensor *next = tensors; next < tensors + count; next++) {
        if (strcmp(next->name, METADATA) == 0)
            return BAD_ARGUMENT("the name " METADATA " is reserved");
        json_t *sizes = json_array();
        for (int axis = 0; axis < next->tensor->dims.rank; axis++)
            if (json_array_append_new(sizes, json_integer(next->tensor->dims.size[axis])))
                return json_decref(sizes), NO_HOST_MEMORY();
        json_int_t begin = end;
        end += tensor_bytes(next->tensor);
        LT_TRY(add_member(root, next->name,
                          json_pack("{s:s, s:o, s:[II]}", "dtype", codes[next->tensor->type],
                                    "shape", sizes, "data_offsets", begin, end)));
    }
    SCOPED char *json = json_dumps(root, JSON_COMPACT);
    if (!json) return NO_HOST_MEMORY();
    int64_t length = round_up((int64_t)strlen(json), LENGTH_BYTES);
    if (length > LONGEST_HEADER)
        return BAD_ARGUMENT("the header would be over the format's 100 MB");
    text_append(header, &length, LENGTH_BYTES);
    text_print(header, "%-*s", (int)length, json);
    return text_status(header);
}
