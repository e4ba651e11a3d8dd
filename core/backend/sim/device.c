/* The simulator as a back end. Work runs at once, so streams and events have nothing to order. */
#include <stdio.h>
#include <string.h>

#include "backend/sim/run.h"
#include "runtime/util.h"

/* A launch, a call on the host, or else a fill. */
typedef struct recorded_work {
    struct recorded_work *next;
    sim_function *function;
    lt_status (*on_host)(const void *);
    lt_launch_shape shape;
    uint32_t *address, word;
    size_t count;
    packed_arguments arguments;
} recorded_work;

typedef struct recording {
    recorded_work *first, *last;
} recording;

struct backend_device {
    sim_machine machine;
    int *word; /* the context's, for errors; only groups on GPUs need more */
    char buffer[TRANSFER_BUFFER_BYTES];
};

typedef struct sim_stream {
    recording *capture;
} sim_stream;

static lt_status allocate_zeroed(size_t bytes, void **object) {
    return (*object = calloc(1, bytes)) ? LT_OK : NO_HOST_MEMORY();
}

static lt_status open_device(int index, lt_device *facts, backend_device **device, bool *absent) {
    *absent = false;
    *facts = (lt_device){.kind = "sim",
                         .name = "simulated H100",
                         .capability = 90,
                         .index = index,
                         .multiprocessors = 132,
                         .shared_per_block = SIM_SHARED_BYTES,
                         .l2_bytes = 50 << 20,
                         .total_memory = sim_heap_capacity,
                         .fell_back = facts->fell_back};
    char *end;
    uint64_t seed = strtoull(setting("LUNATILE_SIM_SEED") ?: "0", &end, 10);
    if (*end) return BAD_ARGUMENT("LUNATILE_SIM_SEED: expected an integer");
    LT_TRY(allocate_zeroed(sizeof **device, (void **)device));
    (*device)->machine.seed = seed;
    return LT_OK;
}

static void close_device(backend_device *device) {
    if (device->word) heap_free(&device->machine.heap, device->word);
    heap_close(&device->machine.heap);
    fiber_pool_close(&device->machine.fibers);
    free(device);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters): the table of functions fixes their parameters.

static lt_status device_is_idle(backend_device *device) { return LT_OK; }
static lt_status object_is_idle(backend_device *device, void *object) { return LT_OK; }
static lt_status stream_wait(backend_device *device, void *stream, void *event) { return LT_OK; }
static void destroy_object(backend_device *device, void *object) { free(object); }

static lt_status allocate(backend_device *device, void *stream, size_t bytes, void **address) {
    return heap_allocate(&device->machine.heap, bytes, address);
}

static void deallocate(backend_device *device, void *stream, void *address) {
    heap_free(&device->machine.heap, address);
}

static lt_status adopt(backend_device *device, void *address, size_t bytes) {
    return heap_adopt(&device->machine.heap, (address_range){address, bytes});
}

static void disown(backend_device *device, void *address, size_t bytes) {
    heap_disown(&device->machine.heap, (address_range){address, bytes});
}

static lt_status transfer_buffer(backend_device *device, char **buffer) {
    *buffer = device->buffer;
    return LT_OK;
}

static lt_status map_word(backend_device *device, int **word) {
    if (device->word) return FAIL(LT_ERROR_SYSTEM, "the simulator maps only one word");
    LT_TRY(allocate(device, nullptr, sizeof(int), (void **)&device->word));
    *word = device->word;
    **word = 0;
    return LT_OK;
}

static lt_status transfer(backend_device *device, void *stream, void *to, const void *from,
                          size_t bytes) {
    memcpy(to, from, bytes);
    return LT_OK;
}

static lt_status record(recording *graph, recorded_work **out) {
    recorded_work *work = aligned_alloc(_Alignof(recorded_work), sizeof *work);
    if (!work) return NO_HOST_MEMORY();
    *work = (recorded_work){};
    *(graph->last ? &graph->last->next : &graph->first) = work;
    *out = graph->last = work;
    return LT_OK;
}

static lt_status fill_words(backend_device *device, void *stream, void *address, uint32_t word,
                            size_t count) {
    recording *graph = ((sim_stream *)stream)->capture;
    if (!graph) {
        for (size_t i = 0; i < count; i++) ((uint32_t *)address)[i] = word;
        return LT_OK;
    }
    recorded_work *work;
    LT_TRY(record(graph, &work));
    *work = (recorded_work){.address = address, .word = word, .count = count};
    return LT_OK;
}

static lt_status launch(backend_device *device, void *stream, void *function,
                        const lt_launch_shape *shape, packed_arguments *arguments) {
    recording *graph = ((sim_stream *)stream)->capture;
    if (!graph) return sim_launch(&device->machine, function, shape, arguments->pointers);
    recorded_work *work;
    LT_TRY(record(graph, &work));
    *work = (recorded_work){.function = function, .shape = *shape, .arguments = *arguments};
    for (int i = 0; i < arguments->count; i++)
        work->arguments.pointers[i] =
            work->arguments.bytes + ((char *)arguments->pointers[i] - arguments->bytes);
    return LT_OK;
}

static lt_status call_host(backend_device *device, void *stream,
                           lt_status (*function)(const void *), const void *argument, size_t size) {
    recording *graph = ((sim_stream *)stream)->capture;
    if (!graph) return function(argument);
    recorded_work *work;
    LT_TRY(record(graph, &work));
    work->on_host = function;
    memcpy(work->arguments.bytes, argument, size);
    return LT_OK;
}

static lt_status stream_create(backend_device *device, void **stream) {
    return allocate_zeroed(sizeof(sim_stream), stream);
}

static lt_status event_create(backend_device *device, bool timed, void **event) {
    return allocate_zeroed(sizeof(double), event);
}

static lt_status event_record(backend_device *device, void *event, void *stream) {
    *(double *)event = lt_clock_us();
    return LT_OK;
}

static lt_status event_elapsed(backend_device *device, void *start, void *stop, double *us) {
    *us = *(double *)stop - *(double *)start;
    return LT_OK;
}

static lt_status capture_begin(backend_device *device, void *stream) {
    return allocate_zeroed(sizeof(recording), (void **)&((sim_stream *)stream)->capture);
}

static lt_status capture_end(backend_device *device, void *stream, void **graph) {
    *graph = ((sim_stream *)stream)->capture;
    ((sim_stream *)stream)->capture = nullptr;
    return LT_OK;
}

static lt_status graph_launch(backend_device *device, void *graph, void *stream) {
    for (recorded_work *work = ((recording *)graph)->first; work; work = work->next)
        LT_TRY(work->on_host ? work->on_host(work->arguments.bytes)
               : work->function
                   ? launch(device, stream, work->function, &work->shape, &work->arguments)
                   : fill_words(device, stream, work->address, work->word, work->count));
    return LT_OK;
}

static void graph_destroy(backend_device *device, void *handle) {
    recording *graph = handle;
    for (recorded_work *work; (work = graph->first); free(work)) graph->first = work->next;
    free(graph);
}

static lt_status function_load(backend_device *device, const lt_device *facts, const binary *code,
                               void **function, function_limits *limits) {
    return sim_function_load(code, (sim_function **)function, limits);
}

static void function_unload(backend_device *device, void *function) {
    sim_function_unload(function);
}

static lt_status encode_tensor_map(backend_device *device, const tensor_map_fields *fields,
                                   void *map) {
    memcpy(map, fields, sizeof *fields);
    return LT_OK;
}

// NOLINTEND(misc-unused-parameters)

const backend sim_backend = {
    .compiler = &sim_compiler,
    .open = open_device,
    .close = close_device,
    .synchronize = device_is_idle,
    .allocate = allocate,
    .deallocate = deallocate,
    .recycle = poison,
    .adopt = adopt,
    .disown = disown,
    .transfer_buffer = transfer_buffer,
    .trim = device_is_idle,
    .map_word = map_word,
    .upload = transfer,
    .download = transfer,
    .fill_words = fill_words,
    .stream_create = stream_create,
    .stream_destroy = destroy_object,
    .stream_synchronize = object_is_idle,
    .stream_wait = stream_wait,
    .event_create = event_create,
    .event_destroy = destroy_object,
    .event_record = event_record,
    .event_synchronize = object_is_idle,
    .event_elapsed = event_elapsed,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .graph_launch = graph_launch,
    .graph_destroy = graph_destroy,
    .function_load = function_load,
    .function_unload = function_unload,
    .encode_tensor_map = encode_tensor_map,
    .call_host = call_host,
    .launch = launch,
};
