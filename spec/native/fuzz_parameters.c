/* Fuzzes the scan for kernels' parameters. Every name that it gives is a piece of the source. */
#include <string.h>

#include "jit/parameters.h"
#include "require.h"
#include "runtime/util.h"

static bool lies_in(word name, const char *source, size_t size) {
    return name.length == 0 || (name.start >= source && name.start + name.length <= source + size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCOPED char *source = strndup((const char *)data, size);
    source_file file = {.contents = source};
    const char *origin = "";
    source_set sources = {.files = {.data = (char *)&file, .size = sizeof file},
                          .origins = {.data = (char *)&origin, .size = sizeof origin}};
    SCOPED_TEXT definitions = {};
    REQUIRE(definitions_scan(&sources, &definitions) == LT_OK);
    const kernel_definition *all = (const kernel_definition *)definitions.data;
    for (size_t i = 0; i < definitions.size / sizeof *all; i++) {
        REQUIRE(all[i].count >= -1 && all[i].count <= LT_MAX_ARGUMENTS);
        REQUIRE(lies_in(all[i].name, source, size));
        for (int k = 0; k < all[i].count; k++) REQUIRE(lies_in(all[i].parameters[k], source, size));
    }
    definitions_find(&definitions, source);
    return 0;
}
