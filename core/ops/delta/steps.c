#include "ops/delta/steps.h"

#include "jit/builtin.h"

typedef struct launcher {
    const delta_problem *problem;
    const delta_plan *plan;
    const delta_tensors *tensors;
    lt_context *context;
    workspace *space;
    delta_job job;
} launcher;

static delta_strides strides_of(const lt_tensor *x, int token_axis, int head_axis) {
    return x ? (delta_strides){x->stride[0], x->stride[token_axis], x->stride[head_axis]}
             : (delta_strides){0};
}

/* At the start of each run of the last dimension, even one of a single element. */
static int row_alignment(const launcher *run, const lt_tensor *x) {
    int cap = run->problem->args.max_align ?: 16;
    if (!x) return cap;
    lt_tensor rows = *x;
    rows.dims.size[rows.dims.rank - 1] = 2;
    rows.stride[rows.dims.rank - 1] = 1;
    return (int)max64(min64(lt_alignment(&rows), cap), lt_dtype_size(x->type));
}

static void define_sizes(const launcher *run, lt_step *step) {
    step_define_number(step, "KEYS", run->problem->keys);
    step_define_number(step, "VALUES", run->problem->values);
    step_define_number(step, "KEY_SLICES", run->plan->key_slices);
}

static void define_rule(const launcher *run, lt_step *step) {
    const lt_tensor *const *in = run->tensors->inputs;
    const lt_tensor *gate = in[DELTA_GATE], *beta = in[DELTA_BETA];
    bool per_channel = run->problem->per_channel;
    define_sizes(run, step);
    step_define(step, "IN", dtype_device_name(in[DELTA_Q]->type));
    step_define(step, "GATE", dtype_device_name(gate ? gate->type : LT_FLOAT32));
    step_define(step, "BETA", dtype_device_name(beta ? beta->type : LT_FLOAT32));
    step_define_number(step, "DPLR", run->problem->args.rule == LT_DPLR);
    step_define_number(step, "PER_CHANNEL", per_channel);
    step_define_number(step, "L2NORM", run->problem->args.l2norm);
    step_define_number(
        step, "KEY_ALIGN",
        min64(min64(row_alignment(run, in[DELTA_Q]), row_alignment(run, in[DELTA_K])),
              min64(row_alignment(run, in[DELTA_A]), row_alignment(run, in[DELTA_B]))));
    step_define_number(step, "VALUE_ALIGN", row_alignment(run, in[DELTA_V]));
    step_define_number(step, "GATE_ALIGN", row_alignment(run, per_channel ? gate : NULL));
}

#define PART(part, dtype) workspace_part(run->space, part, dtype)
#define INPUT(input) tensor_value(run->tensors->inputs[input])
#define COMMON_ARGUMENTS                                                                           \
    INPUT(DELTA_Q), INPUT(DELTA_K), INPUT(DELTA_V), INPUT(DELTA_A), INPUT(DELTA_B),                \
        INPUT(DELTA_GATE), INPUT(DELTA_BETA), tensor_value(run->tensors->initial),                 \
        tensor_value(run->tensors->output), tensor_value(run->tensors->final),                     \
        PART(DELTA_PIECES, LT_UINT8)

static lt_status launch_pieces(launcher *run) {
    const lt_tensor *offsets = run->tensors->offsets;
    const delta_plan *plan = run->plan;
    lt_step step = step_of("delta/pieces.cu", "delta_pieces", 1, plan->pieces > 256 ? 1024 : 256);
    step_define(&step, "OFFSET", dtype_device_name(offsets ? offsets->type : LT_INT64));
    return STEP_LAUNCH(
        run->context, &step, tensor_value(offsets), integer_value(offsets ? offsets->stride[0] : 0),
        integer_value(run->problem->sequences), integer_value(run->problem->tokens),
        integer_value(plan->cut_from), integer_value(plan->part_length),
        PART(DELTA_PIECES, LT_UINT8), integer_value(plan->pieces), PART(DELTA_CUTS, LT_UINT8),
        integer_value(plan->cuts), STRUCT_VALUE(run->job));
}

static lt_status launch_tokens(launcher *run) {
    const delta_problem *p = run->problem;
    /* A lane has four columns of at most 16 rows. */
    int64_t lanes_across = p->keys > 128 ? 2 : p->keys > 64 ? 4 : 8;
    int64_t blocks_each = ceil_div(p->values, 4 * lanes_across * DELTA_TOKEN_THREADS / 32);
    lt_step step = step_of("delta/tokens.cu", "delta_tokens", p->sequences * p->heads * blocks_each,
                           DELTA_TOKEN_THREADS);
    define_rule(run, &step);
    step_define_number(&step, "LANES_ACROSS", lanes_across);
    step_define_number(
        &step, "STATE_ALIGN",
        min64(row_alignment(run, run->tensors->initial), row_alignment(run, run->tensors->final)));
    return STEP_LAUNCH(run->context, &step, COMMON_ARGUMENTS, STRUCT_VALUE(run->job));
}

static lt_status launch_chunks(launcher *run, bool replays) {
    const delta_plan *plan = run->plan;
    int64_t each_head = replays ? plan->cuts * plan->value_slices
                                : plan->cuts * plan->key_slices + plan->pieces * plan->value_slices;
    lt_step step = step_of("delta/chunks.cu", "delta_chunks", each_head * run->problem->heads,
                           32 * DELTA_PREPARING_WARPS + 128 * plan->state_groups);
    step.shape.shared = run->context->facts.shared_per_block;
    define_rule(run, &step);
    step_define_number(&step, "STATE_GROUPS", plan->state_groups);
    step_define_number(&step, "SHARED_BYTES", step.shape.shared);
    run->job.replays = replays;
    return STEP_LAUNCH(run->context, &step, COMMON_ARGUMENTS, PART(DELTA_CUTS, LT_UINT8),
                       PART(DELTA_TRANSITIONS, LT_FLOAT32), PART(DELTA_CARRIED, LT_FLOAT32),
                       PART(DELTA_HORIZONS, LT_INT32), STRUCT_VALUE(run->job));
}

static lt_status launch_scan(launcher *run) {
    const delta_problem *p = run->problem;
    lt_step step = step_of("delta/scan.cu", "delta_scan",
                           run->plan->cuts * p->heads * ceil_div(p->values, DELTA_SCAN_COLUMNS),
                           (int)round_up(p->keys, 32));
    define_sizes(run, &step);
    return STEP_LAUNCH(run->context, &step, PART(DELTA_CUTS, LT_UINT8),
                       PART(DELTA_TRANSITIONS, LT_FLOAT32), PART(DELTA_CARRIED, LT_FLOAT32),
                       PART(DELTA_HORIZONS, LT_INT32), tensor_value(run->tensors->final),
                       STRUCT_VALUE(run->job));
}

lt_status delta_launch(const delta_problem *problem, const delta_plan *plan,
                       const delta_tensors *tensors) {
    if (problem->sequences * problem->heads == 0) return LT_OK;
    lt_context *context = tensor_context(problem->args.q);
    SCOPED_WORKSPACE space;
    LT_TRY(workspace_open(context, &plan->workspace, &space));
    launcher run = {problem,
                    plan,
                    tensors,
                    context,
                    &space,
                    {.heads = (int)problem->heads,
                     .group = (int)(problem->heads / problem->key_heads),
                     .tokens = (int)problem->tokens,
                     .packed = problem->packed,
                     .cuts = (int)plan->cuts,
                     .scale = (float)problem->scale,
                     .initial = strides_of(tensors->initial, 0, 1),
                     .final = strides_of(tensors->final, 0, 1)}};
    for (int i = 0; i < DELTA_INPUTS; i++) run.job.of[i] = strides_of(tensors->inputs[i], 1, 2);
    LT_TRY(device_error_word(context, &run.job.error));
    if (plan->workspace.bytes[DELTA_PIECES]) LT_TRY(launch_pieces(&run));
    if (!plan->chunked) return launch_tokens(&run);
    LT_TRY(launch_chunks(&run, false));
    if (plan->cuts == 0) return LT_OK;
    LT_TRY(launch_scan(&run));
    return launch_chunks(&run, true);
}
