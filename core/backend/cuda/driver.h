/* The Driver API, opened at run time so that the library loads where there is no driver. */
#pragma once

#include <cuda.h>

#include "backend/backend.h"

/* cuda.h maps many of these names to versioned symbols, and the mapping applies here too. */
// clang-format off
#define DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) \
    X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) \
    X(cuDevicePrimaryCtxRelease) X(cuCtxSetCurrent) X(cuCtxSynchronize) X(cuMemPoolCreate) \
    X(cuMemPoolDestroy) X(cuMemPoolSetAttribute) X(cuMemPoolTrimTo) X(cuMemAllocFromPoolAsync) \
    X(cuMemFreeAsync) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemsetD32Async) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize) \
    X(cuEventElapsedTime) X(cuStreamBeginCapture) X(cuStreamEndCapture) \
    X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncGetAttribute) \
    X(cuFuncSetAttribute) X(cuLaunchKernelEx) \
    X(cuTensorMapEncodeTiled) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuDeviceGetUuid) \
    X(cuPointerGetAttributes) X(cuDriverGetVersion)
// clang-format on

#define DECLARE_FUNCTION(name) typeof(name) *(name);
typedef struct driver_api {
    DRIVER_FUNCTIONS(DECLARE_FUNCTION)
} driver_api;

/* `absent` says that no driver is installed, as opposed to one that does not work. */
lt_status driver_open(driver_api *api, bool *absent);

/* Inside a function that has `library` and `api`: looks one function up, or fails. */
#define SYMBOL_NAME(name) #name
#define LOAD_FUNCTION(name) LT_TRY(library_symbol(library, SYMBOL_NAME(name), &api->name));
