/* The GPU back end: each function is a Driver API call or two on the device's primary context. */
#include <stdio.h>
#include <string.h>

#include "backend/backend.h"
#include "backend/cuda/driver.h"
#include "runtime/util.h"

struct backend_device {
    driver_api api;
    CUdevice device;
    int index;
    CUcontext context;
    CUmemoryPool pool;
    int *mapped, mapped_count;
    char *pinned;
    CUresult lost; /* the error that ended the context */
    bool loss_reported;
    int captures;
    text retired; /* of CUmodule: unloading waits for the device, which would end a capture */
};

typedef struct cuda_function {
    CUmodule module;
    CUfunction function;
} cuda_function;

/* The Driver API documents these as leaving the process unable to use the GPU. */
static bool is_sticky(CUresult result) {
    enum { CONTAINED = 226, TENSOR_MEMORY_LEAK = 721 }; /* which CUDA 12.0's header lacks */
    return (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED) ||
           result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_ECC_UNCORRECTABLE ||
           result == CUDA_ERROR_MPS_CLIENT_TERMINATED || result == CUDA_ERROR_EXTERNAL_DEVICE ||
           (int)result == CONTAINED || (int)result == TENSOR_MEMORY_LEAK;
}

static lt_status explain(backend_device *gpu, CUresult result, const char *call) {
    const char *name = "an unknown error", *meaning = "";
    gpu->api.cuGetErrorName(result, &name);
    gpu->api.cuGetErrorString(result, &meaning);
    if (!is_sticky(result))
        return FAIL(result == CUDA_ERROR_OUT_OF_MEMORY ? LT_ERROR_MEMORY : LT_ERROR_DEVICE,
                    "%s failed: %s (%s)", call, meaning, name);
    gpu->lost = result;
    if (gpu->loss_reported)
        return FAIL(LT_ERROR_LOST, "the GPU context was lost earlier (%s); restart the process",
                    name);
    gpu->loss_reported = true;
    return FAIL(LT_ERROR_LOST,
                "a kernel faulted: %s (%s). The GPU context is lost, and only a new process can "
                "use the GPU. LUNATILE_DEVICE=sim names the kernel and the thread",
                meaning, name);
}

static inline lt_status checked(backend_device *gpu, CUresult result, const char *call) {
    return result == CUDA_SUCCESS ? LT_OK : explain(gpu, result, call);
}

/* Another library, or another thread, may have changed the current context since the last call. */
static inline CUresult enter(backend_device *gpu) {
    return gpu->lost ? gpu->lost : gpu->api.cuCtxSetCurrent(gpu->context);
}

#define BARE(function, ...) checked(gpu, gpu->api.function(__VA_ARGS__), #function)
#define CALL(function, ...) checked(gpu, enter(gpu) ?: gpu->api.function(__VA_ARGS__), #function)
/* For clean-up, which leaves the last message alone and the telling of a loss to the next call. */
#define QUIET(function, ...) (void)(enter(gpu) || gpu->api.function(__VA_ARGS__))

static lt_status read_facts(backend_device *gpu, lt_device *facts) {
    int major, minor, l2;
    size_t memory;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } attributes[] = {
        {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&l2, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
        {&facts->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&facts->shared_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
    };
    for (int i = 0; i < COUNT_OF(attributes); i++)
        LT_TRY(
            BARE(cuDeviceGetAttribute, attributes[i].value, attributes[i].attribute, gpu->device));
    LT_TRY(BARE(cuDeviceGetName, facts->name, sizeof facts->name, gpu->device));
    LT_TRY(BARE(cuDeviceGetUuid, (CUuuid *)facts->uuid, gpu->device));
    LT_TRY(BARE(cuDeviceTotalMem, &memory, gpu->device));
    snprintf(facts->kind, sizeof facts->kind, "cuda");
    facts->capability = 10 * major + minor;
    facts->l2_bytes = l2;
    facts->total_memory = (int64_t)memory;
    return LT_OK;
}

static lt_status create_pool(backend_device *gpu, int index) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = index}};
    LT_TRY(CALL(cuMemPoolCreate, &gpu->pool, &properties));
    /* Left alone, the pool would return its idle memory at every wait. */
    cuuint64_t keep_all = UINT64_MAX;
    return CALL(cuMemPoolSetAttribute, gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
}

static lt_status connect(backend_device *gpu, int index, lt_device *facts, bool *absent) {
    LT_TRY(driver_open(&gpu->api, absent));
    CUresult started = gpu->api.cuInit(0);
    *absent = started == CUDA_ERROR_NO_DEVICE || started == CUDA_ERROR_STUB_LIBRARY;
    LT_TRY(checked(gpu, started, "cuInit"));
    int count;
    LT_TRY(BARE(cuDeviceGetCount, &count));
    if (index < 0) index = (-1 - index) % (int)max64(count, 1);
    if (index >= count) return BAD_ARGUMENT("there is no cuda:%d among %d GPUs", index, count);
    LT_TRY(BARE(cuDeviceGet, &gpu->device, index));
    facts->index = gpu->index = index;
    LT_TRY(read_facts(gpu, facts));
    LT_TRY(BARE(cuDevicePrimaryCtxRetain, &gpu->context, gpu->device));
    return create_pool(gpu, index);
}

static void close_device(backend_device *gpu) {
    if (gpu->mapped) QUIET(cuMemFreeHost, gpu->mapped);
    if (gpu->pinned) QUIET(cuMemFreeHost, gpu->pinned);
    if (gpu->pool) QUIET(cuMemPoolDestroy, gpu->pool);
    if (gpu->context) gpu->api.cuDevicePrimaryCtxRelease(gpu->device);
    text_free(&gpu->retired);
    free(gpu);
}

static lt_status open_device(int index, lt_device *facts, backend_device **out, bool *absent) {
    backend_device *gpu = calloc(1, sizeof *gpu);
    if (!gpu) return NO_HOST_MEMORY();
    lt_status status = connect(gpu, index, facts, absent);
    if (status == LT_OK) *out = gpu;
    else close_device(gpu);
    return status;
}

static lt_status synchronize(backend_device *gpu) { return CALL(cuCtxSynchronize); }

static lt_status allocate(backend_device *gpu, void *stream, size_t bytes, void **address) {
    CUdeviceptr pointer;
    LT_TRY(CALL(cuMemAllocFromPoolAsync, &pointer, round_up(bytes, 16), gpu->pool, stream));
    memcpy(address, &pointer, sizeof pointer);
    return LT_OK;
}

static void deallocate(backend_device *gpu, void *stream, void *address) {
    QUIET(cuMemFreeAsync, (CUdeviceptr)address, stream);
}

static lt_status adopt(backend_device *gpu, void *address, size_t bytes) {
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned kind = 0;
    int ordinal = 0;
    CUdeviceptr start = 0, pointer = (CUdeviceptr)address;
    size_t size = 0;
    LT_TRY(CALL(cuPointerGetAttributes, COUNT_OF(asked), asked,
                (void *[]){&kind, &ordinal, &start, &size}, pointer));
    if (!kind) return BAD_ARGUMENT("%p is not memory that the GPU can reach", address);
    if (kind == CU_MEMORYTYPE_DEVICE && ordinal != gpu->index)
        return BAD_ARGUMENT("%p is on cuda:%d, and lunatile on cuda:%d", address, ordinal,
                            gpu->index);
    if (pointer + bytes > start + size)
        return BAD_ARGUMENT("the tensor needs %zu bytes, and its allocation ends after %zu", bytes,
                            (size_t)(start + size - pointer));
    return LT_OK;
}

static lt_status transfer_buffer(backend_device *gpu, char **buffer) {
    if (!gpu->pinned) LT_TRY(CALL(cuMemHostAlloc, (void **)&gpu->pinned, TRANSFER_BUFFER_BYTES, 0));
    *buffer = gpu->pinned;
    return LT_OK;
}

static lt_status trim(backend_device *gpu) { return CALL(cuMemPoolTrimTo, gpu->pool, 0); }

static lt_status map_word(backend_device *gpu, int **word) {
    enum { WORDS = 1024 };
    if (!gpu->mapped)
        LT_TRY(CALL(cuMemHostAlloc, (void **)&gpu->mapped, WORDS * sizeof(int),
                    CU_MEMHOSTALLOC_DEVICEMAP));
    if (gpu->mapped_count == WORDS)
        return FAIL(LT_ERROR_MEMORY, "at most %d groups can be made", WORDS - 1);
    *word = &gpu->mapped[gpu->mapped_count++];
    **word = 0;
    return LT_OK;
}

static lt_status stream_synchronize(backend_device *gpu, void *stream) {
    return CALL(cuStreamSynchronize, stream);
}

static bool is_pageable(backend_device *gpu, const void *host) {
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned kind = 0;
    gpu->api.cuPointerGetAttributes(1, &asked, (void *[]){&kind}, (CUdeviceptr)host);
    return !kind;
}

/* The driver has staged pageable memory by the time it returns, but reads pinned memory later. */
static lt_status upload(backend_device *gpu, void *stream, void *address, const void *host,
                        size_t bytes) {
    LT_TRY(CALL(cuMemcpyHtoDAsync, (CUdeviceptr)address, host, bytes, stream));
    bool own = gpu->pinned && (uintptr_t)host - (uintptr_t)gpu->pinned < TRANSFER_BUFFER_BYTES;
    return own || is_pageable(gpu, host) ? LT_OK : stream_synchronize(gpu, stream);
}

static lt_status download(backend_device *gpu, void *stream, void *host, const void *address,
                          size_t bytes) {
    LT_TRY(CALL(cuMemcpyDtoHAsync, host, (CUdeviceptr)address, bytes, stream));
    return stream_synchronize(gpu, stream);
}

static lt_status fill_words(backend_device *gpu, void *stream, void *address, uint32_t word,
                            size_t count) {
    return CALL(cuMemsetD32Async, (CUdeviceptr)address, word, count, stream);
}

static lt_status stream_create(backend_device *gpu, void **stream) {
    return CALL(cuStreamCreate, (CUstream *)stream, CU_STREAM_NON_BLOCKING);
}

static void stream_destroy(backend_device *gpu, void *stream) { QUIET(cuStreamDestroy, stream); }

static lt_status stream_wait(backend_device *gpu, void *stream, void *event) {
    return CALL(cuStreamWaitEvent, stream, event, 0);
}

static lt_status event_create(backend_device *gpu, bool timed, void **event) {
    return CALL(cuEventCreate, (CUevent *)event, timed ? 0 : CU_EVENT_DISABLE_TIMING);
}

static void event_destroy(backend_device *gpu, void *event) { QUIET(cuEventDestroy, event); }

static lt_status event_record(backend_device *gpu, void *event, void *stream) {
    return CALL(cuEventRecord, event, stream);
}

static lt_status event_synchronize(backend_device *gpu, void *event) {
    return CALL(cuEventSynchronize, event);
}

static lt_status event_elapsed(backend_device *gpu, void *start, void *stop, double *us) {
    float milliseconds;
    LT_TRY(CALL(cuEventElapsedTime, &milliseconds, start, stop));
    *us = 1e3 * milliseconds;
    return LT_OK;
}

static void unload_retired(backend_device *gpu) {
    if (gpu->captures > 0) return;
    for (size_t i = 0; i < gpu->retired.size / sizeof(CUmodule); i++)
        QUIET(cuModuleUnload, ((CUmodule *)gpu->retired.data)[i]);
    text_free(&gpu->retired);
}

/* Relaxed, because allocations and module loads go on beside the capture. */
static lt_status capture_begin(backend_device *gpu, void *stream) {
    LT_TRY(CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    gpu->captures++;
    return LT_OK;
}

static lt_status capture_end(backend_device *gpu, void *stream, void **executable) {
    CUgraph graph;
    gpu->captures--;
    LT_TRY(CALL(cuStreamEndCapture, stream, &graph));
    lt_status status = CALL(cuGraphInstantiateWithFlags, (CUgraphExec *)executable, graph, 0);
    QUIET(cuGraphDestroy, graph);
    unload_retired(gpu);
    return status;
}

static lt_status graph_launch(backend_device *gpu, void *graph, void *stream) {
    return CALL(cuGraphLaunch, graph, stream);
}

static void graph_destroy(backend_device *gpu, void *graph) { QUIET(cuGraphExecDestroy, graph); }

static void function_unload(backend_device *gpu, void *handle) {
    cuda_function *loaded = handle;
    if (loaded->module) text_append(&gpu->retired, &loaded->module, sizeof(CUmodule));
    unload_retired(gpu);
    free(loaded);
}

static lt_status prepare_function(backend_device *gpu, const lt_device *facts, const binary *code,
                                  cuda_function *loaded, function_limits *limits) {
    bool driver_compiles = strncmp(facts->arch, "compute_", 8) == 0;
    LT_TRY(CALL(cuModuleLoadData, &loaded->module,
                driver_compiles ? code->ptx.data : code->image.data));
    LT_TRY(CALL(cuModuleGetFunction, &loaded->function, loaded->module, code->symbol.data));
    LT_TRY(CALL(cuFuncGetAttribute, &limits->max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                loaded->function));
    LT_TRY(CALL(cuFuncGetAttribute, &limits->static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                loaded->function));
    return CALL(cuFuncSetAttribute, loaded->function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                facts->shared_per_block - limits->static_shared);
}

static lt_status function_load(backend_device *gpu, const lt_device *facts, const binary *code,
                               void **function, function_limits *limits) {
    cuda_function *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return NO_HOST_MEMORY();
    lt_status status = prepare_function(gpu, facts, code, loaded, limits);
    if (status == LT_OK) *function = loaded;
    else function_unload(gpu, loaded);
    return status;
}

static lt_status encode_tensor_map(backend_device *gpu, const tensor_map_fields *fields,
                                   void *map) {
    static const CUtensorMapDataType of_size[] = {[1] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
                                                  [2] = CU_TENSOR_MAP_DATA_TYPE_UINT16,
                                                  [4] = CU_TENSOR_MAP_DATA_TYPE_UINT32,
                                                  [8] = CU_TENSOR_MAP_DATA_TYPE_UINT64};
    static const cuuint32_t every_element[TENSOR_MAP_RANK] = {1, 1, 1, 1, 1};
    uint64_t element = fields->stride[0];
    cuuint32_t box[TENSOR_MAP_RANK] = {fields->box_width / element, fields->box_lines, 1, 1, 1};
    return CALL(cuTensorMapEncodeTiled, map,
                fields->rounds ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : of_size[element], fields->rank,
                fields->address, fields->size, fields->stride + 1, box, every_element,
                CU_TENSOR_MAP_INTERLEAVE_NONE,
                (CUtensorMapSwizzle)ceil_log2(fields->box_width / 16),
                CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static lt_status launch(backend_device *gpu, void *stream, void *function,
                        const lt_launch_shape *shape, packed_arguments *arguments) {
    CUlaunchAttribute attributes[] = {
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
         .value.clusterDim = {shape->cluster[0], shape->cluster[1], shape->cluster[2]}},
        {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
         .value.programmaticStreamSerializationAllowed = 1}};
    bool clustered = shape->cluster[0];
    CUlaunchConfig config = {.gridDimX = shape->grid[0],
                             .gridDimY = shape->grid[1],
                             .gridDimZ = shape->grid[2],
                             .blockDimX = shape->block[0],
                             .blockDimY = shape->block[1],
                             .blockDimZ = shape->block[2],
                             .sharedMemBytes = shape->shared,
                             .hStream = stream,
                             .attrs = attributes + !clustered,
                             .numAttrs = clustered + shape->overlaps};
    return CALL(cuLaunchKernelEx, &config, ((cuda_function *)function)->function,
                arguments->pointers, nullptr);
}

const backend cuda_backend = {
    .compiler = &nvrtc_compiler,
    .open = open_device,
    .close = close_device,
    .synchronize = synchronize,
    .allocate = allocate,
    .deallocate = deallocate,
    .adopt = adopt,
    .transfer_buffer = transfer_buffer,
    .trim = trim,
    .map_word = map_word,
    .upload = upload,
    .download = download,
    .fill_words = fill_words,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_synchronize = stream_synchronize,
    .stream_wait = stream_wait,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_synchronize = event_synchronize,
    .event_elapsed = event_elapsed,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .graph_launch = graph_launch,
    .graph_destroy = graph_destroy,
    .function_load = function_load,
    .function_unload = function_unload,
    .encode_tensor_map = encode_tensor_map,
    .launch = launch,
};
