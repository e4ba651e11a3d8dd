/* Part of lunatile.h, which is the header to include. */

enum {
    LT_MAX_RANK = 8,
    LT_MAX_ARGUMENTS = 128,
    LT_MAX_OPERANDS = 16,
    LT_MAX_STREAMS = 64,
    LT_MAX_STEPS = 24,
    LT_ALL_DIMS = 0
};

/* ---- Errors ---- */

typedef enum lt_status {
    LT_OK,
    LT_ERROR_ARGUMENT, /* nothing was changed */
    LT_ERROR_MEMORY,   /* release something and call again */
    LT_ERROR_COMPILE,
    LT_ERROR_DEVICE,
    LT_ERROR_LOST, /* a kernel faulted on the GPU, which only a new process can use again */
    LT_ERROR_SYSTEM
} lt_status;

/* The message of this thread's latest failure, valid until its next one. */
const char *lt_last_error(void);
const char *lt_version(void);

/* ---- Contexts ---- */

typedef struct lt_context lt_context;

typedef struct lt_device {
    char kind[8]; /* "cuda" or "sim" */
    char name[128];
    char arch[24];      /* what kernels are compiled for, such as "sm_90a" */
    int32_t capability; /* of `arch`: 90 for Hopper */
    int32_t index;
    int32_t multiprocessors;
    int32_t shared_per_block; /* bytes */
    int64_t l2_bytes;
    int64_t total_memory;
    uint8_t uuid[16];
    bool fell_back; /* no device was named and no GPU was found */
} lt_device;

/* `device` is "sim", "cuda", "cuda:N", or NULL for LUNATILE_DEVICE and then the default. */
lt_status lt_context_create(const char *device, lt_context **context);
/* The context ends when the last object made from it is released too. */
void lt_context_release(lt_context *context);
const lt_device *lt_context_device(const lt_context *context);
/* Whether a kernel has faulted on the GPU. It waits for the device. */
bool lt_context_is_lost(lt_context *context);
/* Waits for all streams. */
lt_status lt_synchronize(lt_context *context);

typedef struct lt_counters {
    int64_t live_bytes; /* held by tensors and graphs */
    int64_t peak_bytes;
    int64_t launches;
    int64_t compiles;
    int64_t disk_hits;
} lt_counters;

/* The counters stay current for the life of the context. */
const lt_counters *lt_context_counters(const lt_context *context);
void lt_reset_peak(lt_context *context);
/* Waits for the device, then hands idle pooled memory back to the driver. */
lt_status lt_trim(lt_context *context);

/* ---- Streams, events and graphs ---- */

typedef struct lt_stream lt_stream;
typedef struct lt_event lt_event;
typedef struct lt_graph lt_graph;

lt_status lt_stream_create(lt_context *context, lt_stream **stream);
void lt_stream_release(lt_stream *stream);
/* Makes `stream` current (NULL: the default stream), and returns the one that was. */
lt_stream *lt_stream_switch(lt_context *context, lt_stream *stream);
/* The current stream as a CUstream, for other libraries. In a capture it is the recording one. */
void *lt_current_stream_handle(const lt_context *context);
lt_status lt_stream_synchronize(lt_stream *stream);
lt_status lt_stream_wait(lt_stream *stream, lt_event *event);

lt_status lt_event_create(lt_context *context, lt_event **event);
void lt_event_release(lt_event *event);
lt_status lt_event_record(lt_event *event);
lt_status lt_event_synchronize(lt_event *event);
/* Waits for both events. */
lt_status lt_event_elapsed(lt_event *start, lt_event *stop, double *microseconds);
/* A monotonic host clock. */
double lt_clock_us(void);

/* Between begin and end, work on every stream is recorded, in order, instead of run. */
lt_status lt_graph_begin(lt_context *context);
/* With `graph` NULL, the capture is discarded. */
lt_status lt_graph_end(lt_context *context, lt_graph **graph);
lt_status lt_graph_replay(lt_graph *graph);
void lt_graph_release(lt_graph *graph);
