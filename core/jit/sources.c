#include "jit/sources.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/util.h"

enum { MAX_FILES = 4096 };
static const char embedded_root[] = "lunatile:";

static char **origins_of(const source_set *set) { return (char **)set->origins.data; }

static bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool sources_is_embedded(const source_set *set, int file, const char *folder) {
    const char *origin = origins_of(set)[file];
    return starts_with(origin, embedded_root) &&
           starts_with(origin + strlen(embedded_root), folder);
}

static const embedded_file *find_embedded(const char *folder, const char *name) {
    for (const embedded_file *file = embedded_files; file->name; file++)
        if (starts_with(file->name, folder) && strcmp(file->name + strlen(folder), name) == 0)
            return file;
    return nullptr;
}

static int find_origin(const source_set *set, const char *origin) {
    for (int file = 0; file < sources_count(set); file++)
        if (strcmp(origins_of(set)[file], origin) == 0) return file;
    return -1;
}

static lt_status add_file(source_set *set, const char *origin, const char *label,
                          const char *contents, int *file);

static lt_status add_embedded(source_set *set, const embedded_file *embedded, int *file) {
    char origin[128];
    snprintf(origin, sizeof origin, "%s%s", embedded_root, embedded->name);
    *file = find_origin(set, origin);
    return *file >= 0 ? LT_OK : add_file(set, origin, origin, embedded->contents, file);
}

/* Leaves `file` at -1 if there is no such file. */
static lt_status add_from_folder(source_set *set, const char *folder, size_t folder_length,
                                 const char *name, int *file) {
    SCOPED_TEXT path = {}, contents = {};
    if (*name != '/' && folder_length) text_print(&path, "%.*s/", (int)folder_length, folder);
    text_print(&path, "%s", name);
    LT_TRY(text_status(&path));
    SCOPED char *origin = realpath(path.data, nullptr);
    if (!origin && errno == ENOMEM) return NO_HOST_MEMORY();
    struct stat kind;
    if (!origin || stat(origin, &kind) != 0 || !S_ISREG(kind.st_mode)) return LT_OK;
    if ((*file = find_origin(set, origin)) >= 0) return LT_OK;
    LT_TRY(file_read_source(origin, &contents));
    return add_file(set, origin, path.data, contents.data, file);
}

/* The headers that stand in for the toolkit's come first: the prelude has already defined what the
 * real ones would. Embedded files name each other from the root of kernels_src. */
static lt_status resolve(source_set *set, const char *includer, const char *name, bool quoted,
                         int *file) {
    const embedded_file *embedded = find_embedded("compat/", name);
    if (starts_with(name, "lunatile/")) embedded = find_embedded("lib/", strchr(name, '/') + 1);
    if (!embedded && starts_with(includer, embedded_root)) embedded = find_embedded("", name);
    if (embedded) return add_embedded(set, embedded, file);

    *file = -1;
    const char *slash = strrchr(includer, '/');
    if (quoted || *name == '/')
        LT_TRY(add_from_folder(set, includer, slash ? slash - includer + 1 : 0, name, file));
    for (int i = 0; *file < 0 && set->options && i < set->options->include_count; i++) {
        const char *folder = set->options->include_folders[i];
        LT_TRY(add_from_folder(set, folder, strlen(folder), name, file));
    }
    return LT_OK;
}

/* What follows "#include" on this line, or NULL. */
static const char *include_target(const char *line) {
    line += strspn(line, " \t");
    if (*line++ != '#') return nullptr;
    line += strspn(line, " \t");
    if (!starts_with(line, "include")) return nullptr;
    line += strlen("include");
    return line + strspn(line, " \t");
}

/* A header that cannot be found is an error only if the preprocessor gets there. */
static lt_status rewrite_include(source_set *set, const char *includer, const char **cursor,
                                 text *out) {
    const char *target = *cursor, *closers = *target == '"' ? "\"\n" : ">\n";
    size_t length = *target == '"' || *target == '<' ? strcspn(target + 1, closers) : 0;
    if (length == 0 || target[length + 1] != *closers) {
        text_print(out, "#error an include must name its file in quotes or angle brackets: ");
        return LT_OK;
    }
    SCOPED char *name = strndup(target + 1, length);
    if (!name) return NO_HOST_MEMORY();
    int file;
    LT_TRY(resolve(set, includer, name, *target == '"', &file));
    if (file >= 0) text_print(out, "#include \"%s\"", sources_files(set)[file].name);
    else text_print(out, "#error cannot find \"%s\": give its folder in the include option", name);
    *cursor = target + length + 2;
    return LT_OK;
}

static lt_status reserve_file(source_set *set, const char *origin, int *file) {
    *file = sources_count(set);
    if (*file == MAX_FILES) return BAD_ARGUMENT("the source reaches over %d headers", MAX_FILES);
    char **origin_slot = (char **)text_extend(&set->origins, sizeof(char *));
    source_file *slot =
        origin_slot ? (source_file *)text_extend(&set->files, sizeof *slot) : nullptr;
    if (!slot) return NO_HOST_MEMORY();
    *origin_slot = strdup(origin);
    text name = {};
    text_print(&name, "%d.h", *file);
    slot->name = name.data;
    return *origin_slot && slot->name ? LT_OK : NO_HOST_MEMORY();
}

static lt_status add_file(source_set *set, const char *origin, const char *label,
                          const char *contents, int *file) {
    LT_TRY(reserve_file(set, origin, file));
    SCOPED_TEXT out = {};
    text_print(&out, "#line 1 \"");
    for (; *label; label++) text_append(&out, strchr("\"\\\n\r", *label) ? "_" : label, 1);
    text_print(&out, "\"\n");
    if (starts_with(contents, "\xef\xbb\xbf")) contents += 3;
    while (*contents) {
        const char *target = include_target(contents);
        if (target) {
            LT_TRY(rewrite_include(set, origin, &target, &out));
            contents = target;
        }
        size_t length = strcspn(contents, "\r\n");
        text_append(&out, contents, length);
        text_append(&out, "\n", 1);
        contents += length + starts_with(contents + length, "\r\n");
        contents += *contents != 0;
    }
    LT_TRY(text_status(&out));
    sources_files(set)[*file].contents = out.data;
    out.data = nullptr;
    return LT_OK;
}

static lt_status add_named(source_set *set, const char *name, int *file) {
    *file = -1;
    if (!name) return LT_OK;
    const embedded_file *embedded = find_embedded("", name);
    return embedded ? add_embedded(set, embedded, file)
                    : BAD_ARGUMENT("%s is not one of the library's kernel files", name);
}

static lt_status add_surroundings(source_set *set, const compiler *tool) {
    LT_TRY(add_named(set, "lib/prelude.cuh", &set->prelude));
    LT_TRY(add_named(set, tool->before, &set->before));
    return add_named(set, tool->after, &set->after);
}

lt_status sources_from_text(source_set *set, const compiler *tool, const char *contents,
                            const char *path, const char *name, const lt_kernel_options *options) {
    LT_TRY(add_surroundings(set, tool));
    SCOPED char *origin = path ? realpath(path, nullptr) : nullptr;
    if (path && !origin && errno == ENOMEM) return NO_HOST_MEMORY();
    set->options = options;
    lt_status status =
        add_file(set, origin ? origin : "", path ? path : name, contents, &set->entry);
    set->options = nullptr;
    return status;
}

lt_status sources_from_embedded(source_set *set, const compiler *tool, const char *name) {
    LT_TRY(add_surroundings(set, tool));
    return add_named(set, name, &set->entry);
}

void sources_free(source_set *set) {
    for (int file = 0; file < sources_count(set); file++) {
        free(sources_files(set)[file].name);
        free(sources_files(set)[file].contents);
        free(origins_of(set)[file]);
    }
    text_free(&set->files);
    text_free(&set->origins);
}
