#include "runtime/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPARE_BYTES = 512 }; /* so that a short text takes one allocation */

void text_free(text *buffer) {
    free(buffer->data);
    *buffer = (text){};
}

char *text_extend(text *buffer, size_t size) {
    if (buffer->failed) return nullptr;
    size_t needed = buffer->size + size + 1;
    if (!buffer->data || needed > buffer->capacity) {
        size_t capacity = needed + buffer->size + SPARE_BYTES;
        char *grown = realloc(buffer->data, capacity);
        buffer->failed = !grown;
        if (!grown) return nullptr;
        buffer->data = grown;
        buffer->capacity = capacity;
    }
    char *added = memset(buffer->data + buffer->size, 0, size + 1);
    buffer->size += size;
    return added;
}

void text_append(text *buffer, const void *bytes, size_t size) {
    char *added = text_extend(buffer, size);
    if (added && size) memcpy(added, bytes, size);
}

lt_status text_push(text *list, const void *item, size_t size) {
    text_append(list, item, size);
    lt_status status = text_status(list);
    list->failed = false;
    return status;
}

void text_print(text *buffer, const char *format, ...) {
    char *printed;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&printed, format, arguments);
    va_end(arguments);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    text_append(buffer, printed, size);
    free(printed);
}

lt_status text_status(const text *buffer) { return buffer->failed ? NO_HOST_MEMORY() : LT_OK; }

static lt_status file_error(const char *verb, const char *path, int code) {
    return FAIL(LT_ERROR_SYSTEM, "cannot %s %s: %s", verb, path, strerror(code));
}

lt_status file_read(const char *path, text *contents) {
    FILE *file = fopen(path, "rbe");
    if (!file) return file_error("read", path, errno);
    char chunk[16384];
    size_t size;
    do {
        size = fread(chunk, 1, sizeof chunk, file);
        text_append(contents, chunk, size);
    } while (size == sizeof chunk && !contents->failed);
    int code = ferror(file) ? errno : 0;
    fclose(file);
    return code ? file_error("read", path, code) : text_status(contents);
}

lt_status file_write(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wbe");
    if (!file) return file_error("write", path, errno);
    bool whole = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && whole ? LT_OK : file_error("write", path, errno);
}

lt_status file_read_source(const char *path, text *contents) {
    LT_TRY(file_read(path, contents));
    if (strlen(contents->data) == contents->size) return LT_OK;
    return BAD_ARGUMENT("%s holds NUL bytes: if it is UTF-16 text, save it as UTF-8", path);
}
