/* lunatile: CUDA kernels compiled at run time, specialised on measured alignment.
 *
 * A function that can fail returns a status and leaves a message for lt_last_error(). Dimensions
 * and positions count from 1, and a negative dimension counts from the end. Work is asynchronous
 * on the context's current stream. A context, with everything made from it, belongs to one thread
 * at a time.
 *
 * The Lua module's FFI declarations are this file, preprocessed with LT_FFI defined.
 */
#ifndef LUNATILE_H
#define LUNATILE_H

#ifndef LT_FFI
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#pragma GCC visibility push(default)
#endif
#ifdef __cplusplus
extern "C" {
#endif

enum {
    LT_MAX_RANK = 8,
    LT_MAX_ARGUMENTS = 128,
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

/* ---- Tensors ---- */

typedef enum lt_dtype {
    LT_BOOL,
    LT_INT8,
    LT_UINT8,
    LT_INT16,
    LT_INT32,
    LT_INT64,
    LT_FLOAT16,
    LT_BFLOAT16,
    LT_FLOAT32,
    LT_FLOAT64,
    LT_DTYPE_COUNT
} lt_dtype;

const char *lt_dtype_name(lt_dtype dtype);
int32_t lt_dtype_size(lt_dtype dtype);
bool lt_dtype_is_float(lt_dtype dtype);

typedef struct lt_shape {
    int32_t rank;
    int64_t size[LT_MAX_RANK];
} lt_shape;

/* The caller owns the struct and treats its fields as read-only. Each tensor that a function
 * fills in holds a reference to its memory until lt_tensor_release(). */
typedef struct lt_tensor {
    void *data;
    struct lt_storage *storage;
    lt_dtype type;
    lt_shape dims;
    int64_t stride[LT_MAX_RANK]; /* in elements */
} lt_tensor;

typedef enum lt_value_kind {
    LT_VALUE_REAL,
    LT_VALUE_INTEGER,
    LT_VALUE_UNSIGNED,
    LT_VALUE_BOOLEAN, /* in `integer` */
    LT_VALUE_TENSOR,
    LT_VALUE_BYTES, /* a struct passed to a kernel by value */
    LT_VALUE_NULL,
    LT_VALUE_TENSOR_MAP
} lt_value_kind;

/* A tensor for a kernel's lt::tensor_map parameter. Figures other than 0 must be those of the tile
 * that the kernel declares. */
typedef struct lt_tensor_map {
    const lt_tensor *tensor;
    int32_t rows, columns;
    int32_t swizzle; /* 32, 64 or 128, or 16 for none */
    bool edge; /* moves only the tile's first lines: as many as whole tiles leave of the tensor */
} lt_tensor_map;

/* An operand or a kernel argument. It borrows what it points to. */
typedef struct lt_value {
    lt_value_kind kind;
    int32_t size; /* of `bytes` */
    union {
        double real;
        int64_t integer;
        uint64_t natural;
        const lt_tensor *tensor;
        const void *bytes;
        const lt_tensor_map *map;
    };
} lt_value;

lt_status lt_empty(lt_context *context, const lt_shape *shape, lt_dtype dtype, lt_tensor *out);
lt_status lt_full(lt_context *context, const lt_shape *shape, const lt_value *value, lt_dtype dtype,
                  lt_tensor *out);
lt_status lt_arange(lt_context *context, int64_t count, lt_dtype dtype, lt_tensor *out);
/* From one number for each element, in row-major order. A number that does not fit is an error. */
lt_status lt_from_values(lt_context *context, const lt_shape *shape, const lt_value *values,
                         lt_dtype dtype, lt_tensor *out);
/* Drops this reference. Safe on a zeroed or already released tensor. */
void lt_tensor_release(lt_tensor *tensor);
/* Gives up the memory now: the tensor and all its views refuse further use. */
void lt_tensor_free(lt_tensor *tensor);
bool lt_tensor_is_freed(const lt_tensor *tensor);

int64_t lt_numel(const lt_tensor *tensor);
bool lt_is_contiguous(const lt_tensor *tensor);
/* The largest of 1, 2, 4, 8 and 16 bytes that holds at the start of every row. */
int32_t lt_alignment(const lt_tensor *tensor);

/* Views share memory. In a shape given to view or reshape, one size may be -1. */
lt_status lt_view(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out);
lt_status lt_narrow(const lt_tensor *tensor, int64_t dim, int64_t first, int64_t length,
                    lt_tensor *out);
lt_status lt_select(const lt_tensor *tensor, int64_t dim, int64_t position, lt_tensor *out);
lt_status lt_transpose(const lt_tensor *tensor, int64_t dim1, int64_t dim2, lt_tensor *out);
lt_status lt_expand(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out);
/* The same bits as another dtype of the same size. */
lt_status lt_bitcast(const lt_tensor *tensor, lt_dtype dtype, lt_tensor *out);

/* These copy only where they must. */
lt_status lt_reshape(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out);
lt_status lt_contiguous(const lt_tensor *tensor, lt_tensor *out);
lt_status lt_to(const lt_tensor *tensor, lt_dtype dtype, lt_tensor *out);
/* These always copy. lt_aligned's copy has an address of exactly that alignment. */
lt_status lt_clone(const lt_tensor *tensor, lt_tensor *out);
lt_status lt_aligned(const lt_tensor *tensor, int64_t bytes, lt_tensor *out);
/* Broadcasts and casts a tensor, or fills with a number. The two may overlap. */
lt_status lt_copy(const lt_tensor *target, const lt_value *source);

/* Host transfers, in row-major order and the tensor's own dtype. `host` is free on return. */
lt_status lt_write(const lt_tensor *tensor, const void *host);
lt_status lt_read(const lt_tensor *tensor, void *host);
/* Reads floating-point tensors as double, and all others as int64_t. */
lt_status lt_read_wide(const lt_tensor *tensor, void *host);

/* ---- Random numbers. With `seed` NULL, the context's generator supplies one. ---- */

void lt_seed(lt_context *context, uint64_t seed);
lt_status lt_rand(lt_context *context, const lt_shape *shape, lt_dtype dtype, const uint64_t *seed,
                  lt_tensor *out);
lt_status lt_randn(lt_context *context, const lt_shape *shape, lt_dtype dtype, const uint64_t *seed,
                   lt_tensor *out);
lt_status lt_randint(lt_context *context, int64_t low, int64_t high, const lt_shape *shape,
                     lt_dtype dtype, const uint64_t *seed, lt_tensor *out);

/* ---- Arithmetic and reductions ---- */

typedef enum lt_operator {
    LT_NEG, /* one operand */
    LT_ABS,
    LT_EXP,
    LT_LOG,
    LT_SQRT,
    LT_SIGMOID,
    LT_TANH,
    LT_ADD, /* two */
    LT_SUB,
    LT_MUL,
    LT_DIV,
    LT_POW,
    LT_MINIMUM,
    LT_MAXIMUM,
    LT_EQ,
    LT_NE,
    LT_LT,
    LT_LE,
    LT_GT,
    LT_GE,
    LT_WHERE, /* three */
    LT_OPERATOR_COUNT
} lt_operator;

/* Operands are tensors or numbers, at least one a tensor, and broadcast together. */
lt_status lt_apply(lt_operator op, const lt_value *operands, lt_tensor *out);

typedef enum lt_reduction {
    LT_SUM,
    LT_MEAN,
    LT_MAX,
    LT_MIN,
    LT_ARGMAX,
    LT_ARGMIN,
    LT_REDUCTION_COUNT
} lt_reduction;

/* Removes `dim`, or with LT_ALL_DIMS every dimension. */
lt_status lt_reduce(lt_reduction reduction, const lt_tensor *tensor, int64_t dim, lt_tensor *out);

/* ---- Kernels ---- */

typedef struct lt_kernel lt_kernel;

typedef struct lt_kernel_options {
    const char *const *defines; /* "NAME=VALUE" or "NAME" */
    int32_t define_count;
    const char *const *include_folders;
    int32_t include_count;
    bool strided;      /* accept tensors that are not contiguous */
    int32_t max_align; /* caps LT_ALIGN; 0 means 16 */
} lt_kernel_options;

typedef struct lt_launch_shape {
    int64_t grid[3];
    int64_t block[3];
    int64_t cluster[3]; /* all 0 without clusters */
    int64_t shared;     /* dynamic shared memory, in bytes */
    bool overlaps;      /* starts early, and calls lt::ptx::await_previous_launch(); sm_90 only */
} lt_launch_shape;

/* These read the source and its headers. Each variant is compiled at its first launch. */
lt_status lt_kernel_create(lt_context *context, const char *source, const char *name,
                           const lt_kernel_options *options, lt_kernel **kernel);
lt_status lt_kernel_from_file(lt_context *context, const char *path, const char *name,
                              const lt_kernel_options *options, lt_kernel **kernel);
void lt_kernel_release(lt_kernel *kernel);
/* With `stream` NULL, on the current stream. */
lt_status lt_launch(lt_kernel *kernel, const lt_launch_shape *shape, lt_stream *stream,
                    const lt_value *arguments, int32_t count);

/* What NVRTC reports, on either back end. The text lives as long as the kernel. */
typedef struct lt_report {
    int32_t registers;
    int32_t spill_bytes; /* stores and loads together */
    int32_t stack_bytes;
    int32_t shared_bytes; /* static */
    const char *ptx;
    const void *cubin;
    size_t cubin_size;
} lt_report;

/* Variants and parameters are indexed from 0. */
int32_t lt_variant_count(const lt_kernel *kernel);
/* 0 unless the parameter is a pointer. */
int32_t lt_variant_alignment(const lt_kernel *kernel, int32_t variant, int32_t parameter);
lt_status lt_variant_report(lt_kernel *kernel, int32_t variant, lt_report *report);
int32_t lt_parameter_count(const lt_kernel *kernel);
/* NULL where the source does not show the name. */
const char *lt_parameter_name(const lt_kernel *kernel, int32_t parameter);

/* ---- Plans: what an operation would launch ---- */

typedef struct lt_step {
    const char *file;
    const char *kernel;
    char defines[384]; /* separated by spaces */
    lt_launch_shape shape;
} lt_step;

typedef struct lt_plan {
    const char *method;
    int32_t step_count;
    lt_step steps[LT_MAX_STEPS];
    int64_t workspace_bytes;
    int32_t operand_count;
    struct {
        const char *name;
        int32_t alignment;
    } operands[LT_MAX_STEPS];
} lt_plan;

/* The text lives as long as the context. */
lt_status lt_step_report(lt_context *context, const lt_step *step, lt_report *report);

/* ---- Masked mode ---- */

/* The most frequent value along `dim` where `mask` (or NULL) is not 0, and its int64 count.
 * Ties give the smallest value. All NaNs are one value, the largest; -0 is 0. */
lt_status lt_mode(const lt_tensor *x, const lt_tensor *mask, int64_t dim, lt_tensor *values,
                  lt_tensor *counts);
lt_status lt_mode_reference(const lt_tensor *x, const lt_tensor *mask, int64_t dim,
                            lt_tensor *values, lt_tensor *counts);
lt_status lt_mode_explain(const lt_tensor *x, const lt_tensor *mask, int64_t dim, lt_plan *plan);

/* ---- Matmul ---- */

typedef enum lt_activation { LT_NO_ACTIVATION, LT_RELU, LT_GELU, LT_SILU } lt_activation;
typedef enum lt_matmul_method {
    LT_MATMUL_ANY,
    LT_MATMUL_PORTABLE,
    LT_MATMUL_WGMMA
} lt_matmul_method;

/* Start from {.alpha = 1}: in every other field, 0 is the default. */
typedef struct lt_matmul_options {
    double alpha, beta;
    const lt_tensor *out, *bias;
    lt_dtype dtype; /* of the result; by default that of `out`, or else of the operands */
    lt_activation activation;
    bool tf32; /* rounds float32 operands to 11 bits, where that is faster */
    /* For experiments: these override the planner. */
    lt_matmul_method method;
    int32_t tile[2], cluster[2], splits;
} lt_matmul_options;

/* activation(alpha * a b + beta * out + bias), for [..., M, K] and [..., K, N]. `options` may be
 * NULL. `result` receives a reference to `out` or to a new tensor; with `out`, it may be NULL. */
lt_status lt_matmul(const lt_tensor *a, const lt_tensor *b, const lt_matmul_options *options,
                    lt_tensor *result);
/* Gives a new float64 tensor, and only reads `out`. */
lt_status lt_matmul_reference(const lt_tensor *a, const lt_tensor *b,
                              const lt_matmul_options *options, lt_tensor *result);
lt_status lt_matmul_explain(const lt_tensor *a, const lt_tensor *b,
                            const lt_matmul_options *options, lt_plan *plan);

/* ---- The delta rule ---- */

typedef enum lt_delta_rule { LT_DPLR, LT_GATED, LT_KDA } lt_delta_rule;
typedef enum lt_delta_method { LT_DELTA_ANY, LT_DELTA_CHUNKS, LT_DELTA_TOKENS } lt_delta_method;

/* In every field after the rule, 0 is the default. */
typedef struct lt_delta_args {
    lt_delta_rule rule;
    const lt_tensor *q, *k, *v;
    const lt_tensor *a, *b; /* DPLR */
    const lt_tensor *gate;  /* logarithms; the gated rule may have none */
    const lt_tensor *beta;  /* gated and KDA */
    const lt_tensor *initial_state;
    /* The offsets of packed sequences, on the device or else on the host. */
    const lt_tensor *cu_seqlens;
    const int64_t *host_seqlens;
    int64_t host_seqlen_count;
    const double *scale; /* by default 1 / sqrt(K) */
    bool l2norm, inplace;
    /* For experiments: these override the planner. */
    lt_delta_method method;
    int32_t max_align, part_length;
} lt_delta_args;

/* With `inplace`, `state` receives a reference to the initial state. A gate above 0, or bad offsets
 * on the device, make the next wait or read fail. */
lt_status lt_delta(const lt_delta_args *args, lt_tensor *output, lt_tensor *state);
/* Gives new float64 tensors, and only reads the initial state. */
lt_status lt_delta_reference(const lt_delta_args *args, lt_tensor *output, lt_tensor *state);
lt_status lt_delta_explain(const lt_delta_args *args, lt_plan *plan);

/* ---- Groups of ranks. They last as long as the process, and one thread uses them all. ---- */

typedef struct lt_group lt_group;

/* The job that mpirun or srun started; alone, a group of one. Ranks wait `timeout` seconds for each
 * other: with 0, as before, or LUNATILE_COMM_TIMEOUT, or 300. */
lt_status lt_world(lt_context *context, double timeout, lt_group **world);
/* This rank's part when the group is cut into parts of `size` consecutive ranks. */
lt_status lt_tensor_parallel(lt_group *group, int32_t size, lt_group **part);
int32_t lt_group_rank(const lt_group *group);
int32_t lt_group_size(const lt_group *group);
/* In place, as one collective. `root` is a rank of this group. */
lt_status lt_broadcast(lt_group *group, const lt_tensor *const *tensors, int32_t count,
                       int32_t root);

/* ---- Sampling ---- */

/* Start from lt_sample_defaults(). An lt_value is a number, or a tensor with one for each sequence.
 */
typedef struct lt_sample_args {
    const lt_tensor *logits; /* [B, V]; for lt_verify, [B, K + 1, V] */
    lt_value temperature, top_k, top_p, min_p;
    lt_value repetition_penalty, frequency_penalty, presence_penalty;
    lt_value seed, position; /* LT_VALUE_NULL for none */
    const lt_tensor *prompt_tokens, *output_tokens, *allowed;
    int32_t logprobs; /* how many top ones; -1 for none at all */
    lt_group *group;
    /* For lt_verify, which updates the steps and the flags in place. */
    const lt_tensor *draft_tokens, *draft_probs, *step_idx, *stop_flags, *eos;
    lt_value max_len;
} lt_sample_args;

/* Release each. Those that the call does not produce are zeroed. */
typedef struct lt_sample_result {
    lt_tensor tokens, logprob, top_ids, top_logprobs, accept_num, step_idx, stop_flags;
} lt_sample_result;

lt_sample_args lt_sample_defaults(void);
lt_status lt_sample(const lt_sample_args *args, lt_sample_result *result);
lt_status lt_verify(const lt_sample_args *args, lt_sample_result *result);
/* These stand for lt_verify if there are draft tokens. The reference has its own random numbers. */
lt_status lt_sample_reference(const lt_sample_args *args, lt_sample_result *result);
lt_status lt_sample_distribution(const lt_sample_args *args, lt_tensor *probabilities);
lt_status lt_sample_explain(const lt_sample_args *args, lt_plan *plan);

#ifdef __cplusplus
}
#endif
#ifndef LT_FFI
#pragma GCC visibility pop
#endif
#endif
