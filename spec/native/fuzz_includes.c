/* Fuzzes the scan for includes. In its output, each one names a file of the set, since the
 * compilers must find nothing for themselves. */
#include <string.h>

#include "jit/sources.h"
#include "require.h"
#include "runtime/util.h"

/* Keeps the search within one folder of the checkout, whatever path an input spells. */
char *realpath(const char *restrict path, char *restrict resolved) {
    bool within = strncmp(path, HEADERS "/", strlen(HEADERS "/")) == 0 && !strstr(path, "..");
    return within && !resolved ? canonicalize_file_name(path) : nullptr;
}

static void check_includes(const source_set *sources, const char *contents) {
    for (const char *line = contents; (line = strstr(line, "\n#include")); line++) {
        char *end;
        REQUIRE(strncmp(line, "\n#include \"", 11) == 0);
        long file = strtol(line + 11, &end, 10);
        REQUIRE(file >= 0 && file < sources_count(sources) && strncmp(end, ".h\"", 3) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCOPED char *source = strndup((const char *)data, size);
    lt_kernel_options options = {.include_folders = (const char *[]){HEADERS}, .include_count = 1};
    source_set sources = {};
    REQUIRE(sources_from_text(&sources, &nvrtc_compiler, source, nullptr, "k", &options) == LT_OK);
    check_includes(&sources, sources_files(&sources)[sources.entry].contents);
    sources_free(&sources);
    return 0;
}
