#include "backend/cuda/driver.h"

#include <dlfcn.h>
#include <string.h>

lt_status library_symbol(void *library, const char *name, void *function_pointer) {
    void *symbol = dlsym(library, name);
    if (!symbol) return FAIL(LT_ERROR_DEVICE, "%s", dlerror());
    memcpy(function_pointer, &symbol, sizeof symbol);
    return LT_OK;
}

static lt_status load_functions(void *library, driver_api *api) {
    DRIVER_FUNCTIONS(LOAD_FUNCTION)
    return LT_OK;
}

lt_status driver_open(driver_api *api, bool *absent) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        const char *reason = dlerror();
        *absent = strstr(reason, "libcuda.so.1: cannot open shared object file") == reason;
        return FAIL(LT_ERROR_DEVICE, "cannot load the NVIDIA driver: %s", reason);
    }
    LT_TRY_IN(load_functions(library, api),
              "the NVIDIA driver is older than CUDA %d.%d: ", CUDA_VERSION / 1000,
              CUDA_VERSION % 1000 / 10);
    return LT_OK;
}
