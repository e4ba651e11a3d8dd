#include <stdlib.h>
#include <string.h>

#include "backend/backend.h"

void binary_free(binary *code) {
    text_free(&code->symbol);
    text_free(&code->image);
    text_free(&code->ptx);
}

/* The parameters' codes are the unsigned template arguments: Ly<code>E. */
void binary_read_signature(binary *code, const char *mangled) {
    kernel_facts *facts = &code->facts;
    facts->parameter_count = 0;
    while ((mangled = strstr(mangled, "Ly")) && facts->parameter_count < LT_MAX_ARGUMENTS)
        facts->parameters[facts->parameter_count++] = strtoull(mangled += 2, nullptr, 10);
}
