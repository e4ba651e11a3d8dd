/* A growing byte string, and whole files. */
#pragma once

#include "runtime/error.h"

/* Always NUL-terminated once written to. Running out of memory is remembered, so that a series of
 * appends needs one check, text_status(), at its end. */
typedef struct text {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} text;

void text_free(text *buffer);
#define SCOPED_TEXT [[gnu::cleanup(text_free)]] text

void text_append(text *buffer, const void *bytes, size_t size);
PRINTF_LIKE(2) void text_print(text *buffer, const char *format, ...);
/* Appends `size` zeroed bytes and returns them, or NULL. */
char *text_extend(text *buffer, size_t size);
/* For a list that outlives the call: a failure is returned, and not remembered. */
lt_status text_push(text *list, const void *item, size_t size);
lt_status text_status(const text *buffer);

lt_status file_read(const char *path, text *contents);
lt_status file_write(const char *path, const void *bytes, size_t size);
/* As file_read, and refuses what cannot be a C string. */
lt_status file_read_source(const char *path, text *contents);
