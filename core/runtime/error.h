/* Failure: a status for the program and a thread-local message for the person. */
#pragma once

#include "lunatile.h"

#define PRINTF_LIKE(format_index) [[gnu::format(printf, format_index, (format_index) + 1)]]

PRINTF_LIKE(1) void error_set(const char *format, ...);
PRINTF_LIKE(1) void error_prefix(const char *format, ...);

/* Macros, so that the compiler's flow analysis sees which status comes back. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (lt_status)(status))
#define BAD_ARGUMENT(...) FAIL(LT_ERROR_ARGUMENT, __VA_ARGS__)
#define NO_HOST_MEMORY() FAIL(LT_ERROR_MEMORY, "out of host memory")

#define LT_TRY(call)                                                                               \
    do {                                                                                           \
        lt_status tried_ = (call);                                                                 \
        if (tried_ != LT_OK) return tried_;                                                        \
    } while (0)

/* As LT_TRY, and says in front of the message what was being looked at. */
#define LT_TRY_IN(call, ...)                                                                       \
    do {                                                                                           \
        lt_status tried_ = (call);                                                                 \
        if (tried_ != LT_OK) return error_prefix(__VA_ARGS__), tried_;                             \
    } while (0)
