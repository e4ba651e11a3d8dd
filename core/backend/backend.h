/* What the runtime and the JIT ask of a device and of a compiler. Handles are the back end's own.
 */
#pragma once

#include "runtime/text.h"

/* dlsym, as a status. */
lt_status library_symbol(void *library, const char *name, void *function_pointer);
/* Appends the folder of this library, with its slash. */
void library_folder(text *path);
lt_status driver_version(text *version);
lt_status nvrtc_version(text *version);

/* ---- Compilers ---- */

typedef struct source_file {
    char *name; /* how #include names it */
    char *contents;
} source_file;

/* Self-contained: every header that can be reached is in `headers`. */
typedef struct compile_job {
    const char *main;
    const source_file *headers;
    int header_count;
    const char *kernel; /* a C++ expression that names the kernel */
    const char *arch;
} compile_job;

/* Plain data, so that the disk cache stores it as it is. */
typedef struct kernel_facts {
    int32_t registers;
    int32_t spill_bytes;
    int32_t stack_bytes;
    int32_t shared_bytes;
    int32_t parameter_count;
    uint64_t parameters[LT_MAX_ARGUMENTS]; /* codes of lib/signature.h */
} kernel_facts;

typedef struct binary {
    kernel_facts facts;
    text symbol;
    text image; /* a cubin or a shared object */
    text ptx;
} binary;

void binary_free(binary *code);
/* From the mangled name of the kernel's lt::detail::signature_symbol. */
void binary_read_signature(binary *code, const char *mangled);

typedef struct compiler {
    /* Embedded files that go before the prelude and after the user's source; NULL for none. */
    const char *before;
    const char *after;
    /* Appends what, besides the job, decides the output. */
    lt_status (*identify)(text *identity);
    lt_status (*compile)(const compile_job *job, binary *out);
} compiler;

extern const compiler nvrtc_compiler;
extern const compiler sim_compiler;

/* ---- Devices ---- */

typedef struct function_limits {
    int32_t max_threads;
    int32_t static_shared;
} function_limits;

enum { MAX_PARAMETER_BYTES = 4096, TRANSFER_BUFFER_BYTES = 8 << 20 };

/* Each parameter's bytes lie at its pointer, all of them within `bytes`. */
typedef struct packed_arguments {
    int count;
    size_t size;
    void *pointers[LT_MAX_ARGUMENTS];
    alignas(64) char bytes[MAX_PARAMETER_BYTES];
} packed_arguments;

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_RANK = 5 };

/* The fastest dimension comes first, and its stride is the element's size. */
typedef struct tensor_map_fields {
    void *address;
    uint64_t size[TENSOR_MAP_RANK], stride[TENSOR_MAP_RANK]; /* strides are in bytes */
    int rank;
    int box_width; /* in bytes, which is also the swizzle: 16 means none */
    int box_lines;
    bool rounds; /* float32 to tf32 */
} tensor_map_fields;

typedef struct backend_device backend_device;

/* Functions that return nothing cannot fail in a way that the caller could act on. */
typedef struct backend {
    const compiler *compiler;
    /* Fills in `facts` for the device itself. `absent` says that there is no driver or no device.
     * An `index` of -1 - r is for local rank r: ranks take the devices in turn. */
    lt_status (*open)(int index, lt_device *facts, backend_device **device, bool *absent);
    void (*close)(backend_device *device);
    lt_status (*synchronize)(backend_device *device);

    /* In stream order. Memory is 256-aligned, and readable up to the next multiple of 16 bytes. */
    lt_status (*allocate)(backend_device *device, void *stream, size_t bytes, void **address);
    void (*deallocate)(backend_device *device, void *stream, void *address);
    /* Optional: told when pooled memory gets a new owner. */
    void (*recycle)(void *address, size_t bytes);
    /* Checks that kernels can reach another library's memory; `disown` may be NULL. */
    lt_status (*adopt)(backend_device *device, void *address, size_t bytes);
    void (*disown)(backend_device *device, void *address, size_t bytes);
    /* Host memory that transfers need not stage, until the device is closed. An upload from it may
     * still be reading when it returns. */
    lt_status (*transfer_buffer)(backend_device *device, char **buffer);
    lt_status (*trim)(backend_device *device);
    /* A zeroed word that kernels and the host both reach, until the device is closed. */
    lt_status (*map_word)(backend_device *device, int **word);
    lt_status (*upload)(backend_device *device, void *stream, void *address, const void *host,
                        size_t bytes);
    /* Returns when the bytes have arrived. */
    lt_status (*download)(backend_device *device, void *stream, void *host, const void *address,
                          size_t bytes);
    lt_status (*fill_words)(backend_device *device, void *stream, void *address, uint32_t word,
                            size_t count);

    lt_status (*stream_create)(backend_device *device, void **stream);
    void (*stream_destroy)(backend_device *device, void *stream);
    lt_status (*stream_synchronize)(backend_device *device, void *stream);
    lt_status (*stream_wait)(backend_device *device, void *stream, void *event);

    lt_status (*event_create)(backend_device *device, bool timed, void **event);
    void (*event_destroy)(backend_device *device, void *event);
    lt_status (*event_record)(backend_device *device, void *event, void *stream);
    lt_status (*event_synchronize)(backend_device *device, void *event);
    lt_status (*event_elapsed)(backend_device *device, void *start, void *stop, double *us);

    lt_status (*capture_begin)(backend_device *device, void *stream);
    lt_status (*capture_end)(backend_device *device, void *stream, void **graph);
    lt_status (*graph_launch)(backend_device *device, void *graph, void *stream);
    void (*graph_destroy)(backend_device *device, void *graph);

    lt_status (*function_load)(backend_device *device, const lt_device *facts, const binary *code,
                               void **function, function_limits *limits);
    void (*function_unload)(backend_device *device, void *function);
    /* Only the simulator, whose memory is the host's: calls `function` on a copy of `argument`. */
    lt_status (*call_host)(backend_device *device, void *stream,
                           lt_status (*function)(const void *), const void *argument, size_t size);
    lt_status (*encode_tensor_map)(backend_device *device, const tensor_map_fields *fields,
                                   void *map);
    lt_status (*launch)(backend_device *device, void *stream, void *function,
                        const lt_launch_shape *shape, packed_arguments *arguments);
} backend;

extern const backend cuda_backend;
extern const backend sim_backend;
