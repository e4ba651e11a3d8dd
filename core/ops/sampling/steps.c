#include "ops/sampling/steps.h"

#include "jit/builtin.h"
#include "ops/generate.h"
#include "ops/workspace.h"
#include "runtime/graph.h"

enum {
    FEWEST_THREADS = SAMPLE_SHORT_LIST,
    MOST_THREADS = 512,
    L1_BYTES = 31 * 1024, /* kept from shared memory, for the loads in flight */
    KEY_BYTES = 8,
    SEGMENT_BYTES = 10,
    LISTED_FOR_EACH_KEPT = 8, /* an estimated cut-off lets in several times k */
    REREAD_BY_EACH = 200,
    SEGMENTS_AT_ONCE = MOST_THREADS / 8,
    ACCEPT_THREADS = 128
};

typedef struct launcher {
    const sample_problem *problem;
    const lt_sample_result *result;
    lt_context *context;
    sample_job job;
    int threads;
} launcher;

/* A kernel reads these through the job, where the launch cannot see them. */
static lt_status describe_table(lt_context *context, const lt_tensor *x, bool by_sequence,
                                sample_table *table) {
    if (!x) return LT_OK;
    int last = x->dims.rank - 1;
    *table = (sample_table){x->data, by_sequence ? x->stride[0] : 0, x->stride[last],
                            x->type, (int)x->dims.size[last],        {}};
    return context->explaining ? LT_OK
                               : work_uses_block(context->current, x->storage->block, false);
}

static lt_status describe_tables(launcher *run) {
    const lt_sample_args *args = &run->problem->args;
    sample_job *job = &run->job;
    for (int i = 0; i < SAMPLE_SETTINGS; i++) {
        const lt_value *setting = &run->problem->settings[i];
        if (setting->kind != LT_VALUE_TENSOR) job->settings[i].constant.integer = setting->integer;
        else LT_TRY(describe_table(run->context, setting->tensor, true, &job->settings[i]));
    }
    LT_TRY(describe_table(run->context, args->prompt_tokens, true, &job->prompt));
    LT_TRY(describe_table(run->context, args->output_tokens, true, &job->output));
    LT_TRY(describe_table(run->context, args->draft_tokens, true, &job->drafts));
    LT_TRY(describe_table(run->context, args->stop_flags, true, &job->stopped));
    return describe_table(run->context, args->eos, false, &job->ends);
}

static sample_strides strides_of(const lt_tensor *x) {
    return x ? (sample_strides){x->stride[0], x->dims.rank > 2 ? x->stride[1] : 0}
             : (sample_strides){};
}

/* Enough blocks to give each multiprocessor one. Large clusters leave some of those unusable. */
static int cluster_size(const launcher *run) {
    const lt_device *device = &run->context->facts;
    int64_t rows = shape_numel(&run->problem->rows), size = 8;
    if (device->capability < HOPPER) return 1;
    while (size > 1 && (rows * size > device->multiprocessors * (size > 2 ? 7 : 8) / 8 ||
                        size / 2 * SEGMENTS_AT_ONCE >= run->job.segments))
        size /= 2;
    return (int)size;
}

static int64_t dynamic_bytes(const sample_job *job) {
    return (int64_t)KEY_BYTES * job->list_capacity + SEGMENT_BYTES * (job->segments + 1LL);
}

/* The bins, a few words, and what the device keeps for each block. */
static int64_t static_bytes(int threads) {
    return KEY_BYTES * max64(2LL * threads, 3LL * SAMPLE_SHORT_LIST) + 1536;
}

/* A row ends in steps that read little, and blocks keep step. So many rows get small blocks, which
 * all run at once, if shared memory has room for a list of the top `k` and for `tables`. */
static void choose_blocks(launcher *run, int fewest_threads, int64_t k, int64_t tables) {
    const lt_device *device = &run->context->facts;
    sample_job *job = &run->job;
    int64_t listed = min64(min64(LISTED_FOR_EACH_KEPT * k, job->vocabulary), SAMPLE_LONGEST_LIST);
    for (run->threads = fewest_threads;; run->threads *= 2) {
        int blocks = SAMPLE_RESIDENT_THREADS / run->threads;
        int probes = SAMPLE_PROBES_EACH * run->threads;
        job->rows_at_once = blocks * device->multiprocessors;
        job->list_capacity = (int)max64(listed, probes);
        int64_t taken = static_bytes(run->threads) + dynamic_bytes(job) + tables;
        if (run->threads == MOST_THREADS) {
            int64_t spare = (device->shared_per_block / blocks - taken) / KEY_BYTES;
            job->list_capacity = (int)max64(job->list_capacity + min64(spare, 0), probes);
            return;
        }
        if (taken * blocks <= device->shared_per_block - L1_BYTES &&
            2 * shape_numel(&run->problem->rows) > job->rows_at_once)
            return;
    }
}

/* Of a filter that lists tokens. */
static int64_t largest_k(const sample_problem *p) {
    const lt_value *k = &p->settings[SAMPLE_TOP_K];
    return k->kind == LT_VALUE_TENSOR ? p->vocabulary : k->integer < p->vocabulary ? k->integer : 0;
}

/* Under top-p alone, a draw that is rejected reads much of its row again. */
static int threads_to_draw(const sample_problem *p) {
    const lt_value *top_p = &p->settings[SAMPLE_TOP_P];
    bool rejects = largest_k(p) == 0 && (top_p->kind == LT_VALUE_TENSOR || top_p->real < 1);
    return (int)clamp64(rejects ? ceil_pow2(p->vocabulary / REREAD_BY_EACH) : 0, FEWEST_THREADS,
                        MOST_THREADS);
}

static lt_step row_step(const launcher *run, const char *kernel, bool reports) {
    const lt_sample_args *args = &run->problem->args;
    int cluster = run->job.cluster;
    lt_step step = step_of("sampling/sample.cu", kernel, shape_numel(&run->problem->rows) * cluster,
                           run->threads);
    for (int axis = 0; axis < 3 && cluster > 1; axis++)
        step.shape.cluster[axis] = axis ? 1 : cluster;
    step.shape.shared = dynamic_bytes(&run->job);
    const lt_tensor *probabilities = reports ? nullptr : args->draft_probs;
    step_define_number(&step, "THREADS", run->threads);
    step_define(&step, "LOGIT", dtype_device_name(args->logits->type));
    step_define(&step, "PROBABILITY",
                dtype_device_name(probabilities ? probabilities->type : LT_FLOAT32));
    step_define_number(&step, "ALIGN",
                       lt_alignment(args->logits) == 16 && run->problem->vocabulary > 1 ? 16 : 1);
    step_define_number(&step, "REPORTS", reports);
    step_define_number(&step, "MASKED", !reports && args->allowed);
    step_define_number(&step, "PENALISED", !reports && run->problem->penalised);
    step_define_number(&step, "CHECKS_DRAFTS", probabilities != nullptr);
    return step;
}

static lt_status launch_draws(launcher *run, int64_t *workspace_size) {
    const sample_problem *p = run->problem;
    sample_job *job = &run->job;
    /* A row's history is in shared memory if it fits, and else in that of one block's workspace. */
    job->seen_words = (int)ceil_div(p->vocabulary, 32);
    job->count_slots = (int)ceil_pow2(
        min64((int64_t)job->output.length + job->drafts.length, p->vocabulary) * 3 / 2 + 1);
    int64_t history = p->penalised ? 4 * (job->seen_words + 2 * (int64_t)job->count_slots) : 0;
    job->list_capacity = SAMPLE_PROBES_EACH * MOST_THREADS;
    bool spills = history > 0 && static_bytes(MOST_THREADS) + dynamic_bytes(job) + history >
                                     run->context->facts.shared_per_block;
    choose_blocks(run, threads_to_draw(p), largest_k(p), spills ? 0 : history);
    workspace_layout layout = {{spills ? history * shape_numel(&p->rows) : 0}, 0};
    *workspace_size += workspace_bytes(&layout);
    SCOPED_WORKSPACE space;
    LT_TRY(workspace_open(run->context, &layout, &space));
    job->cluster = spills ? 1 : cluster_size(run);
    lt_step step = row_step(run, "sample", false);
    step.shape.shared += spills ? 0 : history;

    SCOPED_TENSOR nonce = {};
    if (!p->seeded && !run->context->explaining)
        LT_TRY(fresh_seed(run->context, (uint64_t *)&job->settings[SAMPLE_SEED].constant.integer,
                          &nonce));
    return STEP_LAUNCH(run->context, &step, tensor_value(p->args.logits),
                       tensor_value(p->args.allowed), tensor_value(p->args.draft_probs),
                       tensor_value(nonce.storage ? &nonce : nullptr),
                       workspace_part(&space, 0, LT_INT32), tensor_value(&run->result->tokens),
                       STRUCT_VALUE(*job));
}

static lt_status launch_accept(const launcher *run) {
    const lt_sample_result *out = run->result;
    lt_step step = step_of("sampling/accept.cu", "sample_accept",
                           ceil_div(run->problem->sequences, ACCEPT_THREADS), ACCEPT_THREADS);
    step.shape.overlaps = run->context->facts.capability == HOPPER;
    return STEP_LAUNCH(run->context, &step, tensor_value(&out->tokens),
                       tensor_value(&out->accept_num), tensor_value(&out->step_idx),
                       tensor_value(&out->stop_flags), integer_value(out->step_idx.stride[0]),
                       integer_value(out->stop_flags.stride[0]),
                       integer_value(run->problem->sequences), STRUCT_VALUE(run->job));
}

static lt_status launch_report(launcher *run) {
    const lt_sample_result *out = run->result;
    choose_blocks(run, FEWEST_THREADS, run->job.top_count, 0);
    run->job.cluster = cluster_size(run);
    lt_step step = row_step(run, "sample_report", true);
    return STEP_LAUNCH(run->context, &step, tensor_value(run->problem->args.logits),
                       tensor_value(&out->tokens), tensor_value(&out->logprob),
                       tensor_value(&out->top_ids), tensor_value(&out->top_logprobs),
                       STRUCT_VALUE(run->job));
}

lt_status sample_launch(const sample_problem *p, const lt_sample_result *result,
                        int64_t *workspace_size) {
    if (p->sequences == 0) return LT_OK;
    int64_t runs = ceil_div(p->vocabulary, SAMPLE_RUN),
            runs_each = max64(ceil_div(runs, SAMPLE_SEGMENTS), 1);
    launcher run = {p,
                    result,
                    tensor_context(p->args.logits),
                    {.vocabulary = (int)p->vocabulary,
                     .places = (int)p->places,
                     .segments = (int)ceil_div(runs, runs_each),
                     .runs_each = (int)runs_each,
                     .seed_by_row = p->settings[SAMPLE_SEED].kind != LT_VALUE_TENSOR,
                     .top_count = p->args.logprobs,
                     .logits = strides_of(p->args.logits),
                     .allowed = strides_of(p->args.allowed),
                     .probs = strides_of(p->args.draft_probs)},
                    0};
    LT_TRY(device_error_word(run.context, &run.job.error));
    LT_TRY(describe_tables(&run));
    LT_TRY(launch_draws(&run, workspace_size));
    if (p->verifies) LT_TRY(launch_accept(&run));
    return p->args.logprobs >= 0 ? launch_report(&run) : LT_OK;
}
