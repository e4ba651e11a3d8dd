#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Room for a long compiler log; the first errors matter most, so the end is what gets cut. */
enum { MESSAGE_BYTES = 16384 };
static thread_local char message[MESSAGE_BYTES];

const char *lt_last_error() { return message; }

void error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

void error_prefix(const char *format, ...) {
    char prefix[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    size_t length = strlen(prefix);
    memmove(message + length, message, sizeof message - length - 1);
    memcpy(message, prefix, length); // NOLINT(bugprone-not-null-terminated-result): text follows
}
