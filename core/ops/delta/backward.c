/* The backward pass's launches. */
#include <string.h>

#include "ops/delta/call.h"
#include "ops/map.h"

/* Two blocks fit a multiprocessor up to this key size, and each fills the other's waits. */
enum { WIDEST_PAIRED_BLOCKS = 64, SHARED_RESERVED = 1024 };

/* `targets` are what the kernels write: the gradients themselves, or their float32 parts. */
#define TARGET(input) tensor_value(targets[input].storage ? &targets[input] : nullptr)
#define BACKWARD_ARGUMENTS DELTA_ARGUMENTS, GIVEN(DELTA_D_O), GIVEN(DELTA_D_STATE)
#define GRADIENT_ARGUMENTS                                                                         \
    TARGET(DELTA_Q), TARGET(DELTA_K), TARGET(DELTA_A), TARGET(DELTA_B), TARGET(DELTA_GATE),        \
        TARGET(DELTA_BETA)

static void define_targets(lt_step *step, const lt_tensor *targets) {
    static const char *const names[] = {
        [DELTA_Q] = "D_KEY", [DELTA_GATE] = "D_GATE", [DELTA_BETA] = "D_BETA"};
    for (int i = 0; i < DELTA_INPUTS; i++)
        if (names[i])
            step_define(step, names[i],
                        dtype_device_name(targets[i].storage ? targets[i].type : LT_FLOAT32));
}

static lt_status launch_chunks(delta_call *call, const lt_tensor *targets, bool complete) {
    const delta_plan *plan = &call->plan;
    int at_once = plan->state_groups == 1 && call->problem.keys <= WIDEST_PAIRED_BLOCKS ? 2 : 1;
    int64_t shared =
        (call->context->facts.shared_per_block + SHARED_RESERVED) / at_once - SHARED_RESERVED;
    lt_step step = delta_chunk_step(call, "delta/backward/chunks.cu", "delta_backward_chunks",
                                    (complete ? plan->pieces : plan->cuts) * plan->value_slices,
                                    DELTA_BACKWARD_PREPARING_WARPS, shared);
    define_targets(&step, targets);
    step_define_number(&step, "BLOCKS_AT_ONCE", at_once);
    call->job.replays = complete;
    return STEP_LAUNCH(call->context, &step, BACKWARD_ARGUMENTS, GRADIENT_ARGUMENTS,
                       TARGET(DELTA_V), TARGET(DELTA_INITIAL), PART(DELTA_CUTS, LT_UINT8),
                       PART(DELTA_CARRIED, LT_FLOAT32), SAVED(DELTA_HORIZONS, LT_INT32),
                       SAVED(DELTA_STATES, LT_UINT8), SAVED(DELTA_DIGESTS, LT_UINT8),
                       STRUCT_VALUE(call->job));
}

static lt_status launch_portable(delta_call *call, const lt_tensor *targets) {
    const delta_problem *p = &call->problem;
    const lt_tensor *d_initial = call->given[DELTA_INITIAL] ? &targets[DELTA_INITIAL] : nullptr;
    lt_step step =
        delta_share_step(call, "delta/backward/columns.cu", "delta_backward_columns", d_initial);
    LT_TRY(STEP_LAUNCH(call->context, &step, BACKWARD_ARGUMENTS, TARGET(DELTA_V),
                       TARGET(DELTA_INITIAL), PART(DELTA_PULLS, LT_FLOAT32),
                       PART(DELTA_NORMS, LT_FLOAT32), STRUCT_VALUE(call->job)));
    int64_t lanes = call->plan.row_lanes;
    int64_t each = ceil_div(p->keys, DELTA_ROW_THREADS / lanes) * ceil_div(p->values, 4 * lanes);
    step = delta_rule_step(call, "delta/backward/rows.cu", "delta_backward_rows",
                           p->sequences * p->heads * each, DELTA_ROW_THREADS);
    define_targets(&step, targets);
    step_define_number(&step, "LANES", lanes);
    return STEP_LAUNCH(call->context, &step, BACKWARD_ARGUMENTS, GRADIENT_ARGUMENTS,
                       PART(DELTA_RECALLS, LT_FLOAT32), PART(DELTA_PULLS, LT_FLOAT32),
                       PART(DELTA_NORMS, LT_FLOAT32), PART(DELTA_ROWS, LT_FLOAT32),
                       STRUCT_VALUE(call->job));
}

static lt_status launch_total(delta_call *call, int input, const lt_tensor *parts,
                              const lt_tensor *out) {
    int64_t length = out->dims.rank == 4 ? out->dims.size[3] : 1, rows = lt_numel(out) / length;
    if (rows == 0) return LT_OK;
    int64_t count = call->plan.parts[input],
            lanes = min64(ceil_pow2(length > 1 ? length : count), 32);
    lt_step step = step_of("delta/backward/total.cu", "delta_backward_total",
                           ceil_div(rows * lanes, DELTA_TOTAL_THREADS), DELTA_TOTAL_THREADS);
    step_define(&step, "OUT", dtype_device_name(out->type));
    step_define_number(&step, "LENGTH", length);
    step_define_number(&step, "LANES", lanes);
    step_define_number(&step, "L2NORM", call->problem.args.l2norm && input < DELTA_GATE);
    return STEP_LAUNCH(call->context, &step, tensor_value(parts), integer_value(count),
                       tensor_value(out), integer_value(rows), GIVEN(input),
                       STRUCT_VALUE(call->job.of[input]), integer_value(out->dims.size[1]),
                       integer_value(out->dims.size[2]));
}

static lt_status allocate(delta_call *call, int input, lt_tensor *gradient, lt_tensor *target) {
    const lt_tensor *x = call->problem.inputs[input];
    LT_TRY(step_tensor(call->context, &x->dims, x->type, gradient));
    int64_t parts = input == DELTA_INITIAL ? x->type != LT_FLOAT32 : call->plan.parts[input];
    if (parts == 0) return *target = tensor_share(gradient), LT_OK;
    lt_shape shape = x->dims;
    shape.size[0] *= parts;
    LT_TRY(step_tensor(call->context, &shape, LT_FLOAT32, target));
    call->temporary_bytes += tensor_bytes(target);
    return LT_OK;
}

static lt_status take_saved(delta_call *call, const lt_delta_saved *saved) {
    lt_delta_saved wanted;
    delta_describe(call, &wanted);
    LT_TRY(tensor_check(&saved->work, call->context));
    if (strcmp(saved->made_for, wanted.made_for) != 0)
        return BAD_ARGUMENT("it was made for %s; this call is %s", saved->made_for,
                            wanted.made_for);
    if (call->plan.chunked)
        call->saved = (workspace){&call->plan.saved, .whole = tensor_share(&saved->work)};
    return LT_OK;
}

static lt_status launch_all(delta_call *call, const lt_tensor *targets) {
    if (!call->saved.layout) LT_TRY(delta_launch_forward(call, nullptr, nullptr));
    call->job.final = delta_strides_of(call->given[DELTA_D_STATE], 1);
    if (!call->plan.chunked) return launch_portable(call, targets);
    if (call->plan.cuts)
        LT_TRY(launch_chunks(call, targets, false) ?: delta_launch_scan(call, true, nullptr));
    return launch_chunks(call, targets, true);
}

lt_status delta_run_backward(delta_call *call, delta_gradients *gradients) {
    const delta_problem *p = &call->problem;
    SCOPED_GRADIENTS targets = {};
    LT_TRY(delta_call_open(call));
    if (p->args.saved) LT_TRY_IN(take_saved(call, p->args.saved), "saved: ");
    for (int i = 0; i < DELTA_GRADIENTS; i++)
        if (p->inputs[i]) LT_TRY(allocate(call, i, &gradients->all[i], &targets.all[i]));
    if (!delta_has_work(call)) /* q and k may still have heads, which nothing reads */
        return lt_copy(&gradients->named.q, &(lt_value){})
                   ?: lt_copy(&gradients->named.k, &(lt_value){});
    LT_TRY(launch_all(call, targets.all));
    for (int i = 0; i < DELTA_INPUTS; i++)
        if (call->plan.parts[i]) LT_TRY(launch_total(call, i, &targets.all[i], &gradients->all[i]));
    bool narrower = p->args.initial_state && p->args.initial_state->type != LT_FLOAT32;
    return narrower ? copy_apart(gradients->named.initial_state, targets.named.initial_state)
                    : LT_OK;
}
