/* Part of lunatile.h, which is the header to include. */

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

/* ---- Other libraries' memory. Taking or giving it waits for the device. ---- */

typedef struct lt_foreign {
    void *address;          /* on the simulator, any host memory */
    const int64_t *strides; /* in elements; NULL for row-major */
    /* When the last view is gone and its work is done: release(owner), and *released = true. Either
     * may be NULL. */
    void (*release)(void *owner);
    void *owner;
    bool *released;
} lt_foreign;

lt_status lt_wrap(lt_context *context, const lt_foreign *memory, const lt_shape *shape,
                  lt_dtype dtype, lt_tensor *out);

struct DLManagedTensor;
/* Takes it over, unless it fails. */
lt_status lt_from_dlpack(lt_context *context, struct DLManagedTensor *managed, lt_tensor *out);
/* The memory stays until the deleter is called, by the thread that has the context. */
lt_status lt_to_dlpack(const lt_tensor *tensor, struct DLManagedTensor **managed);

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

typedef struct lt_map_args {
    const char *expression; /* C, in terms of the names */
    const char *const *names;
    const lt_value *operands; /* tensors, which broadcast together, and numbers */
    int32_t count;
    const lt_dtype *dtype; /* of the result; by default that of `out`, or the operands' */
    const lt_tensor *out;  /* or NULL */
} lt_map_args;

/* As one kernel. `result` receives a reference to `out` or to a new tensor. */
lt_status lt_map(const lt_map_args *args, lt_tensor *result);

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
