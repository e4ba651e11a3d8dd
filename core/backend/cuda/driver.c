#include "backend/cuda/driver.h"

#include <dlfcn.h>
#include <string.h>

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

lt_status driver_version(text *version) {
    driver_api api;
    bool absent = false;
    int number = 0;
    LT_TRY_IN(driver_open(&api, &absent), "install NVIDIA's driver for CUDA 12 or later; ");
    api.cuDriverGetVersion(&number);
    text_print(version, "CUDA %d.%d", number / 1000, number % 1000 / 10);
    return LT_OK;
}
