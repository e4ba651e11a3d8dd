/* New tensors whose elements follow from their positions: counting, and random numbers. */
#include <inttypes.h>

#include "jit/builtin.h"
#include "ops/generate.h"
#include "runtime/graph.h"

enum { THREADS = 256 };

typedef struct recipe {
    const char *kind; /* a function of tensor/generate.cu */
    int per_thread;
    const uint64_t *seed;
    int64_t low;
    uint64_t range;
} recipe;

lt_status fresh_seed(lt_context *context, uint64_t *seed, lt_tensor *nonce) {
    memory_block *block;
    lt_shape one = vector_shape(1);
    *seed = next_random(&context->generator);
    LT_TRY(work_nonce(context, &block));
    return tensor_over_block(context, block, &one, LT_INT64, nonce);
}

static lt_status generate(lt_context *context, const lt_shape *shape, lt_dtype dtype, recipe how,
                          lt_tensor *out) {
    SCOPED_TENSOR made = {}, nonce = {};
    LT_TRY(lt_empty(context, shape, dtype, &made));
    uint64_t seed = how.seed ? *how.seed : 0;
    if (!how.seed) LT_TRY(fresh_seed(context, &seed, &nonce));
    int64_t size = lt_numel(&made), blocks = ceil_div(size, (int64_t)THREADS * how.per_thread);
    lt_step step = step_of("tensor/generate.cu", "generate", blocks, THREADS);
    step_define(&step, "KIND", how.kind);
    step_define(&step, "ELEMENT", dtype_device_name(dtype));
    step_define_number(&step, "PER_THREAD", how.per_thread);
    if (size > 0)
        LT_TRY(STEP_LAUNCH(context, &step, tensor_value(&made), integer_value(size),
                           unsigned_value(seed), tensor_value(how.seed ? nullptr : &nonce),
                           integer_value(how.low), unsigned_value(how.range)));
    *out = tensor_move(&made);
    return LT_OK;
}

/* Refuses integers that the dtype would wrap, or take to infinity. */
static lt_status check_fits(int64_t first, int64_t last, lt_dtype dtype) {
    LT_TRY(dtype_check(dtype));
    int64_t ends[] = {first, last};
    for (int i = 0; i < COUNT_OF(ends); i++) {
        lt_value end = integer_value(ends[i]);
        LT_TRY(element_encode(&end, dtype, &(uint64_t){}));
    }
    return LT_OK;
}

lt_status lt_arange(lt_context *context, int64_t count, lt_dtype dtype, lt_tensor *out) {
    lt_shape shape = vector_shape(count);
    LT_TRY(check_fits(0, max64(count, 1) - 1, dtype));
    return generate(context, &shape, dtype,
                    (recipe){.kind = "count", .per_thread = 4, .seed = &(uint64_t){}}, out);
}

static lt_status generate_reals(lt_context *context, const char *kind, const lt_shape *shape,
                                lt_dtype dtype, const uint64_t *seed, lt_tensor *out) {
    LT_TRY(dtype_check(dtype));
    if (!lt_dtype_is_float(dtype))
        return BAD_ARGUMENT("dtype: expected a floating-point one, got %s", lt_dtype_name(dtype));
    recipe how = {.kind = kind, .per_thread = dtype == LT_FLOAT64 ? 2 : 4, .seed = seed};
    return generate(context, shape, dtype, how, out);
}

lt_status lt_rand(lt_context *context, const lt_shape *shape, lt_dtype dtype, const uint64_t *seed,
                  lt_tensor *out) {
    return generate_reals(context, "uniform", shape, dtype, seed, out);
}

lt_status lt_randn(lt_context *context, const lt_shape *shape, lt_dtype dtype, const uint64_t *seed,
                   lt_tensor *out) {
    return generate_reals(context, "normal", shape, dtype, seed, out);
}

lt_status lt_randint(lt_context *context, int64_t low, int64_t high, const lt_shape *shape,
                     lt_dtype dtype, const uint64_t *seed, lt_tensor *out) {
    if (low >= high)
        return BAD_ARGUMENT("expected low below high, got %" PRId64 " and %" PRId64, low, high);
    LT_TRY(check_fits(low, high - 1, dtype));
    /* Rounding could give `high` itself. */
    int64_t exact = (int64_t)1 << dtype_digits(dtype);
    if (lt_dtype_is_float(dtype) && (low < -exact || high - 1 > exact))
        return BAD_ARGUMENT("%s holds every integer only up to %" PRId64, lt_dtype_name(dtype),
                            exact);
    uint64_t range = (uint64_t)high - (uint64_t)low;
    return generate(context, shape, dtype,
                    (recipe){"integer", range >> 32 ? 1 : 2, seed, low, range}, out);
}
