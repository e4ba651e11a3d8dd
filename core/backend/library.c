/* Libraries that are opened at run time. */
#include <dlfcn.h>
#include <string.h>

#include "backend/backend.h"

lt_status library_symbol(void *library, const char *name, void *function_pointer) {
    void *symbol = dlsym(library, name);
    if (!symbol) return FAIL(LT_ERROR_DEVICE, "%s", dlerror());
    memcpy(function_pointer, &symbol, sizeof symbol);
    return LT_OK;
}

void library_folder(text *path) {
    Dl_info self;
    dladdr(&cuda_backend, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    text_print(path, "%.*s", slash ? (int)(slash - self.dli_fname + 1) : 0, self.dli_fname);
}
