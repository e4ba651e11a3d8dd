/* Fails each of the core's allocations in turn. The call must say so and succeed when repeated, and
 * the results must be those of an undisturbed run. LeakSanitizer judges what is left. */
#include <dlpack/dlpack.h>
#include <string.h>

#include "failing.h"
#include "require.h"
#include "runtime/tensor.h"

static lt_context *context;
static bool disturbed;
static uint64_t results;

/* Whether to call again. A call may also do without what it could not allocate. */
static bool was_disturbed(lt_status status, int failures_before, const char *call) {
    failing_armed = false;
    if (status == LT_OK) return false;
    if (failing_count > failures_before && status != LT_ERROR_ARGUMENT &&
        status != LT_ERROR_COMPILE && strstr(lt_last_error(), "memory"))
        return true;
    fprintf(stderr, "%s\ngave status %d after %d failures: %s\n", call, status,
            failing_count - failures_before, lt_last_error());
    abort();
}

#define INSIST(call)                                                                               \
    for (int before = failing_count;                                                               \
         failing_armed = disturbed, was_disturbed(call, before, #call); before = failing_count)

static void mix(const void *bytes, size_t size) { results = 3 * results + lt_digest(bytes, size); }

/* Mixes the tensors into `results`, and releases them. */
static void take(lt_tensor *tensors, size_t count) {
    for (lt_tensor *x = tensors; x < tensors + count; x++) {
        if (!x->storage) continue;
        void *host = malloc(tensor_bytes(x));
        INSIST(lt_read(x, host));
        mix(host, tensor_bytes(x));
        free(host);
        lt_tensor_release(x);
    }
}
#define TAKE(all) take((lt_tensor *)&(all), sizeof(all) / sizeof(lt_tensor))

/* With an empty pool, so that the call allocates all that it needs. */
#define RESULT(all, call)                                                                          \
    REQUIRE(lt_trim(context) == LT_OK);                                                            \
    INSIST(call);                                                                                  \
    TAKE(all)

#define SHAPE(...) (&(lt_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

static lt_tensor uniform(const lt_shape *shape, lt_dtype dtype) {
    lt_tensor x;
    INSIST(lt_rand(context, shape, dtype, &(uint64_t){1}, &x));
    return x;
}

static lt_tensor integers(const lt_shape *shape, int64_t limit) {
    lt_tensor x;
    INSIST(lt_randint(context, 0, limit, shape, LT_INT32, &(uint64_t){1}, &x));
    return x;
}

static void use_tensors() {
    SCOPED_TENSOR x = uniform(SHAPE(4, 4), LT_FLOAT32), turned = {};
    lt_tensor out;
    INSIST(lt_transpose(&x, 1, 2, &turned));
    lt_value operands[] = {tensor_value(&x), tensor_value(&turned)};
    RESULT(out, lt_apply(LT_ADD, operands, &out));
    RESULT(out, lt_map(&(lt_map_args){.expression = "a - b",
                                      .names = (const char *[]){"a", "b"},
                                      .operands = operands,
                                      .count = 2},
                       &out));
    INSIST(lt_write(&turned, (float[16]){1, 2, 3}));
    RESULT(out, lt_reduce(LT_ARGMAX, &turned, LT_ALL_DIMS, &out));
    RESULT(out, lt_from_values(context, SHAPE(1), &(lt_value){.real = 2}, LT_INT8, &out));
    DLManagedTensor *lent;
    INSIST(lt_to_dlpack(&x, &lent));
    RESULT(out, lt_from_dlpack(context, lent, &out));
}

static void use_mode_and_matmul() {
    SCOPED_TENSOR row = integers(SHAPE(15000), 9), x = uniform(SHAPE(9, 9), LT_FLOAT32);
    lt_tensor pair[2], out;
    RESULT(pair, lt_mode(&row, &row, 1, &pair[0], &pair[1]));
    RESULT(pair, lt_mode_reference(&row, &row, 1, &pair[0], &pair[1]));
    lt_matmul_options options = {.alpha = 1, .method = LT_MATMUL_WGMMA};
    RESULT(out, lt_matmul(&x, &x, &options, &out));
    RESULT(out, lt_matmul_reference(&x, &x, &options, &out));
}

static void use_delta() {
    SCOPED_TENSOR x = uniform(SHAPE(1, 3, 1, 4), LT_FLOAT32),
                  beta = uniform(SHAPE(1, 3, 1), LT_FLOAT32);
    lt_delta_args args = {.rule = LT_GATED,
                          .q = &x,
                          .k = &x,
                          .v = &x,
                          .beta = &beta,
                          .l2norm = true,
                          .host_seqlens = (int64_t[]){0, 1, 3},
                          .host_seqlen_count = 3};
    lt_tensor pair[2];
    RESULT(pair, lt_delta(&args, &pair[0], &pair[1]));
    RESULT(pair, lt_delta_reference(&args, &pair[0], &pair[1]));
    args.d_o = &x;
    lt_delta_gradients gradients;
    RESULT(gradients, lt_delta_backward(&args, &gradients));
    RESULT(gradients, lt_delta_backward_reference(&args, &gradients));
}

static void use_sampling() {
    SCOPED_TENSOR logits = uniform(SHAPE(1, 2, 9), LT_FLOAT32), ids = integers(SHAPE(1, 1), 9);
    lt_sample_args args = lt_sample_defaults();
    args.logits = &logits, args.draft_tokens = args.output_tokens = &ids, args.logprobs = 2;
    args.top_k = args.presence_penalty = (lt_value){.real = 1};
    lt_sample_result result;
    RESULT(result, lt_verify(&args, &result));
    RESULT(result, lt_sample_reference(&args, &result));
    RESULT(result.tokens, lt_sample_distribution(&args, &result.tokens));
}

static void use_streams_and_graphs() {
    lt_stream *stream;
    lt_event *event;
    lt_graph *graph;
    lt_tensor drawn, sum;
    SCOPED_TENSOR x = uniform(SHAPE(4), LT_FLOAT32);
    INSIST(lt_stream_create(context, &stream));
    INSIST(lt_event_create(context, &event));
    INSIST(lt_graph_begin(context));
    INSIST(lt_rand(context, SHAPE(4), LT_FLOAT32, nullptr, &drawn));
    INSIST(lt_apply(LT_ADD, (lt_value[]){tensor_value(&x), tensor_value(&x)}, &sum));
    INSIST(lt_graph_end(context, &graph));
    INSIST(lt_graph_replay(graph));
    TAKE(sum);
    lt_tensor_release(&drawn);
    lt_graph_release(graph);
    lt_event_release(event);
    lt_stream_release(stream);
}

static void save_and_load(const char *path, const char *const *names, const char *const *metadata) {
    SCOPED_TENSOR x = uniform(SHAPE(2, 3), LT_FLOAT32);
    lt_tensor out;
    lt_file *file;
    INSIST(lt_save(path, names, (const lt_tensor *[]){&x}, 1, metadata));
    INSIST(lt_file_open(path, &file));
    RESULT(out, lt_file_read(file, 0, context, &out));
    REQUIRE(!names || strcmp(lt_file_name(file, 0), *names) == 0);
    REQUIRE(!metadata || strcmp(lt_file_metadata(file)[1], metadata[1]) == 0);
    lt_file_release(file);
}

static void use_files() {
    save_and_load("x.npy", nullptr, nullptr);
    save_and_load("x.safetensors", (const char *[]){"a name of more than a few letters"},
                  (const char *[]){"key", "value", nullptr});
}

/* The simulator maps those of several megabytes. */
static void use_large_block() {
    SCOPED_TENSOR large = {};
    INSIST(lt_empty(context, SHAPE(1 << 23), LT_INT8, &large));
}

static void use_kernel() {
    static const char header[] = "__device__ int seven() { return SEVEN; }",
                      source[] = "#include \"seven.h\"\n"
                                 "__global__ void k(int *x) { *x = seven() + LT_ALIGN(x); }";
    INSIST(lt_replace_file("seven.h", header, strlen(header)));
    INSIST(lt_replace_file("k.cu", source, strlen(source)));
    lt_kernel_options options = {.defines = (const char *[]){"SEVEN=7"}, .define_count = 1};
    lt_kernel *kernel;
    lt_tensor x;
    lt_report report;
    INSIST(lt_kernel_from_file(context, "k.cu", "k", &options, &kernel));
    INSIST(lt_empty(context, SHAPE(1), LT_INT32, &x));
    lt_value argument = tensor_value(&x);
    lt_launch_shape shape = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
    INSIST(lt_launch(kernel, &shape, nullptr, &argument, 1));
    TAKE(x);
    INSIST(lt_variant_report(kernel, 0, &report));
    mix(report.ptx, strlen(report.ptx));
    lt_kernel_release(kernel);
}

static uint64_t run(void (*scenario)(void), bool disturb) {
    disturbed = disturb, results = 0;
    scenario();
    REQUIRE(lt_context_counters(context)->live_bytes == 0);
    return results;
}

/* In a context that has loaded no kernel yet. */
static uint64_t run_afresh(void (*scenario)(void), bool disturb) {
    disturbed = disturb;
    INSIST(lt_context_create("sim", &context));
    run(scenario, disturb);
    lt_context_release(context);
    return results;
}

/* It writes files into the current folder. */
int main() {
    void (*const operations[])(void) = {use_tensors,  use_mode_and_matmul,    use_delta,
                                        use_sampling, use_streams_and_graphs, use_files};
    REQUIRE(lt_context_create("sim", &context) == LT_OK);
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        uint64_t want = run(operations[i], false);
        REQUIRE(run(operations[i], true) == want);
    }
    lt_context_release(context);
    run_afresh(use_large_block, true);
    REQUIRE(run_afresh(use_files, true) == run_afresh(use_files, false));

    /* Until no failure keeps the kernel out of the cache, or hides a later allocation. */
    setenv("LUNATILE_CACHE", "cache", true);
    uint64_t first = 0;
    for (int before = -1; before < failing_count;) {
        before = failing_count;
        uint64_t got = run_afresh(use_kernel, true);
        REQUIRE(got == (first = first ?: got));
    }
    REQUIRE(run_afresh(use_kernel, false) == first);
    printf("%d allocations failed in turn\n", failing_count);
    return 0;
}
