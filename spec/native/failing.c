/* The linker sends the core's calls of these functions here. */
#include "failing.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <jansson.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "require.h"
#include "runtime/util.h"

enum { DEEPEST_CHAIN = 64, MOST_CHAINS = 1 << 14 };

bool failing_armed;
int failing_count;

static bool fails() {
    static uint64_t seen[MOST_CHAINS];
    if (!failing_armed) return false;
    void *chain[DEEPEST_CHAIN];
    uint64_t digest = lt_digest(chain, backtrace(chain, DEEPEST_CHAIN) * sizeof *chain);
    for (int i = 0; i < failing_count; i++)
        if (seen[i] == digest) return false;
    REQUIRE(failing_count < MOST_CHAINS);
    seen[failing_count++] = digest;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-macro-parentheses): types and lists cannot be in parentheses.
#define WRAP(type, name, failure, parameters, ...)                                                 \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters { return fails() ? failure : __real_##name(__VA_ARGS__); }
// NOLINTEND(bugprone-macro-parentheses)

WRAP(void *, malloc, nullptr, (size_t size), size)
WRAP(void *, calloc, nullptr, (size_t count, size_t size), count, size)
WRAP(void *, realloc, nullptr, (void *old, size_t size), old, size)
WRAP(void *, aligned_alloc, nullptr, (size_t alignment, size_t size), alignment, size)
WRAP(char *, strdup, nullptr, (const char *string), string)
WRAP(char *, strndup, nullptr, (const char *string, size_t size), string, size)
WRAP(char *, realpath, nullptr, (const char *path, char *out), path, out)
WRAP(int, vasprintf, -1, (char **out, const char *format, va_list list), out, format, list)
WRAP(FILE *, fopen, nullptr, (const char *path, const char *mode), path, mode)
WRAP(FILE *, fdopen, nullptr, (int descriptor, const char *mode), descriptor, mode)
WRAP(DIR *, opendir, nullptr, (const char *path), path)
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t from),
     at, size, access, flags, file, from)

[[gnu::constructor]] static void include_jansson() { json_set_alloc_funcs(__wrap_malloc, free); }
