/* A kernel's sources with every header that they can reach, read once and held in memory.
 *
 * The compilers never search for a file themselves, so what was hashed is what gets compiled. */
#pragma once

#include "backend/backend.h"

/* The files of kernels_src, ended by a null name. */
typedef struct embedded_file {
    const char *name;
    const char *contents;
} embedded_file;
extern const embedded_file embedded_files[];

typedef struct source_set {
    text files;   /* of source_file */
    text origins; /* of char pointers: where each file came from */
    const lt_kernel_options *options;
    int entry, prelude, before, after; /* places in `files`; the last two may be -1 */
} source_set;

/* `path` is where `contents` came from, or NULL for a string. `name` heads a string's messages. */
lt_status sources_from_text(source_set *set, const compiler *tool, const char *contents,
                            const char *path, const char *name, const lt_kernel_options *options);
lt_status sources_from_embedded(source_set *set, const compiler *tool, const char *name);
void sources_free(source_set *set);

static inline source_file *sources_files(const source_set *set) {
    return (source_file *)set->files.data;
}
static inline int sources_count(const source_set *set) {
    return (int)(set->files.size / sizeof(source_file));
}
/* Whether the file is one of the library's own, under `folder` of kernels_src ("" for any). */
bool sources_is_embedded(const source_set *set, int file, const char *folder);
