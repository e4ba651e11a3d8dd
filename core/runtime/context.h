/* The state behind an lt_context. */
#pragma once

#include "backend/backend.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

enum { HOPPER = 90 }; /* a capability */

/* Something that a higher layer keeps until the context ends. */
typedef struct attachment {
    void *state;
    void (*destroy)(lt_context *context, void *state);
} attachment;

struct lt_context {
    int64_t references;
    const backend *backend;
    backend_device *device;
    lt_device facts;
    lt_counters counters;
    uint64_t generator;

    lt_stream streams[LT_MAX_STREAMS]; /* the first is the default stream */
    lt_stream *current;
    void *ordering_event;

    void *capture_stream;
    lt_graph *capturing;
    lt_plan *explaining; /* if set, steps are added to it, and workspaces get no memory */

    int *error_word; /* NULL until a kernel needs it */
    block_cache cache;
    attachment functions;
};

static inline lt_context *context_retain(lt_context *context) {
    context->references++;
    return context;
}

typedef struct launcher_place {
    int size, rank, local_rank;
} launcher_place;
launcher_place launcher_place_read();

/* Where kernels report bad input, with a code of tensor/device_error.h. */
lt_status device_error_word(lt_context *context, int **word);
/* After a wait: fails, once, if a kernel has. */
lt_status device_error_check(lt_context *context);

/* Calls the context's back end: BACKEND(context, trim) or BACKEND(context, stream_create, &s). */
#define BACKEND(context, function, ...)                                                            \
    ((context)->backend->function((context)->device, ##__VA_ARGS__))
