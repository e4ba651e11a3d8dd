/* The delta rule: check, plan, launch. */
#include "ops/delta/steps.h"
#include "ops/map.h"

/* The tensors that a call makes: copies of inputs that the kernels cannot read, then these. */
enum { OWN_INITIAL = DELTA_INPUTS, OWN_OFFSETS, OWN_OUTPUT, OWN_FINAL, OWN_COUNT };

typedef struct owned_tensors {
    lt_tensor all[OWN_COUNT];
    int64_t copied_bytes;
} owned_tensors;

static void owned_release(owned_tensors *owned) {
    for (int i = 0; i < OWN_COUNT; i++) lt_tensor_release(&owned->all[i]);
}
#define SCOPED_OWNED __attribute__((cleanup(owned_release))) owned_tensors

static bool ends_contiguous(const lt_tensor *x, int dimensions) {
    lt_tensor end = *x;
    for (int axis = 0; axis < x->dims.rank - dimensions; axis++) end.dims.size[axis] = 1;
    return lt_is_contiguous(&end);
}

static lt_status replace_by_copy(const lt_tensor **x, lt_dtype dtype, owned_tensors *owned,
                                 int place) {
    lt_tensor *copy = &owned->all[place];
    LT_TRY(step_tensor(tensor_context(*x), &(*x)->dims, dtype, copy));
    LT_TRY(copy_apart(*copy, **x));
    owned->copied_bytes += tensor_bytes(copy);
    *x = copy;
    return LT_OK;
}

static lt_status gather_inputs(const delta_problem *problem, owned_tensors *owned,
                               delta_tensors *use) {
    const lt_delta_args *args = &problem->args;
    for (int i = 0; i < DELTA_INPUTS; i++) {
        const lt_tensor *x = use->inputs[i] = problem->inputs[i];
        if (x && (!ends_contiguous(x, x->dims.rank - 3) ||
                  (args->inplace && tensors_overlap(x, args->initial_state))))
            LT_TRY(replace_by_copy(&use->inputs[i], x->type, owned, i));
    }
    use->initial = args->initial_state;
    if (use->initial && (use->initial->type != LT_FLOAT32 || !ends_contiguous(use->initial, 2)))
        LT_TRY(replace_by_copy(&use->initial, LT_FLOAT32, owned, OWN_INITIAL));
    use->offsets = args->cu_seqlens;
    if (!problem->packed || use->offsets) return LT_OK;
    lt_context *context = tensor_context(args->q);
    lt_shape shape = vector_shape(args->host_seqlen_count);
    use->offsets = &owned->all[OWN_OFFSETS];
    LT_TRY(step_tensor(context, &shape, LT_INT64, &owned->all[OWN_OFFSETS]));
    return context->explaining ? LT_OK : lt_write(use->offsets, args->host_seqlens);
}

static lt_status run(const delta_problem *problem, delta_plan *plan, owned_tensors *owned) {
    const lt_delta_args *args = &problem->args;
    lt_context *context = tensor_context(args->q);
    delta_tensors use = {.output = &owned->all[OWN_OUTPUT], .final = &owned->all[OWN_FINAL]};
    LT_TRY(plan_delta(&context->facts, problem, plan));
    LT_TRY(step_tensor(context, &args->v->dims, args->v->type, &owned->all[OWN_OUTPUT]));
    if (args->inplace) owned->all[OWN_FINAL] = tensor_share(args->initial_state);
    else LT_TRY(step_tensor(context, &problem->state_shape, LT_FLOAT32, &owned->all[OWN_FINAL]));
    LT_TRY(gather_inputs(problem, owned, &use));
    if (args->inplace) use.final = use.initial;
    LT_TRY(delta_launch(problem, plan, &use));
    bool staged = args->inplace && use.final != args->initial_state;
    return staged ? copy_apart(*args->initial_state, *use.final) : LT_OK;
}

lt_status lt_delta(const lt_delta_args *args, lt_tensor *output, lt_tensor *state) {
    delta_problem problem;
    delta_plan plan;
    SCOPED_OWNED owned = {0};
    LT_TRY(delta_problem_check(args, &problem));
    LT_TRY(run(&problem, &plan, &owned));
    *output = tensor_move(&owned.all[OWN_OUTPUT]);
    *state = tensor_move(&owned.all[OWN_FINAL]);
    return LT_OK;
}

lt_status lt_delta_explain(const lt_delta_args *args, lt_plan *out) {
    delta_problem problem;
    delta_plan plan = {0};
    SCOPED_OWNED owned = {0};
    LT_TRY(delta_problem_check(args, &problem));
    *out = (lt_plan){0};
    for (int i = 0; i < DELTA_INPUTS; i++) {
        if (!problem.inputs[i]) continue;
        out->operands[out->operand_count].name = delta_input_name(&problem, i);
        out->operands[out->operand_count++].alignment = lt_alignment(problem.inputs[i]);
    }
    tensor_context(args->q)->explaining = out;
    lt_status status = run(&problem, &plan, &owned);
    tensor_context(args->q)->explaining = NULL;
    out->method = plan.chunked ? "chunks" : "tokens";
    out->workspace_bytes = workspace_bytes(&plan.workspace) + owned.copied_bytes;
    return status;
}
