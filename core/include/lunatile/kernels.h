/* Part of lunatile.h, which is the header to include. */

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
/* Of its name, its options, its source and every header. */
uint64_t lt_kernel_digest(const lt_kernel *kernel);

/* ---- Plans: what an operation would launch ---- */

typedef struct lt_step {
    const char *file;
    const char *kernel;
    char defines[512]; /* separated by spaces */
    lt_launch_shape shape;
    const char *source; /* NULL, or code that goes ahead of the definitions */
    int32_t defines_length;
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
