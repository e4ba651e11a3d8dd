/* What the formats of tensor files share. Each reads and writes only its header. */
#pragma once

#include <jansson.h>

#include "runtime/tensor.h"

typedef struct file_entry {
    const char *name;
    char dtype_name[32]; /* as the file has it */
    lt_dtype dtype;      /* LT_DTYPE_COUNT for one that we lack */
    lt_shape shape;      /* its rank may be too high, with only the first sizes here */
    int64_t offset, bytes;
    bool big_endian, column_major;
} file_entry;

struct lt_file {
    char *path;
    int descriptor;
    int64_t size, count;
    file_entry *entries;
    const char **metadata;
    json_t *header; /* holds the text */
};

/* Fails if the file ends first. */
lt_status file_read_at(const lt_file *file, int64_t offset, void *bytes, int64_t size);
/* Whether lunatile has its dtype and its rank, and a tensor can have its shape. */
lt_status entry_check(const file_entry *entry);

extern const char npy_magic[6];
lt_status npy_read_header(lt_file *file);
lt_status npy_write_header(const lt_tensor *tensor, text *header);

typedef struct named_tensor {
    const char *name;
    const lt_tensor *tensor;
} named_tensor;

lt_status safetensors_read_header(lt_file *file);
/* Also puts the tensors in the order in which their data must follow. */
lt_status safetensors_write_header(named_tensor *tensors, int64_t count,
                                   const char *const *metadata, text *header);
