#include "ops/delta/call.h"

#include <inttypes.h>
#include <stdio.h>

#include "ops/map.h"

static bool ends_contiguous(const lt_tensor *x, int dimensions) {
    lt_tensor end = *x;
    for (int axis = 0; axis < x->dims.rank - dimensions; axis++) end.dims.size[axis] = 1;
    return lt_is_contiguous(&end);
}

/* The last `dimensions` of what the kernels get are contiguous. */
static lt_status give(delta_call *call, int index, const lt_tensor *x, lt_dtype dtype,
                      int dimensions) {
    const lt_delta_args *args = &call->problem.args;
    call->given[index] = x;
    if (!x) return LT_OK;
    bool overwritten =
        args->inplace && index < DELTA_INPUTS && tensors_overlap(x, args->initial_state);
    if (x->type == dtype && ends_contiguous(x, dimensions) && !overwritten) return LT_OK;
    lt_tensor *copy = &call->copies[index];
    LT_TRY(step_tensor(call->context, &x->dims, dtype, copy));
    call->temporary_bytes += tensor_bytes(copy);
    call->given[index] = copy;
    return copy_apart(*copy, *x);
}

static lt_status gather(delta_call *call) {
    const lt_delta_args *args = &call->problem.args;
    for (int i = 0; i < DELTA_INPUTS; i++) {
        const lt_tensor *x = call->problem.inputs[i];
        if (x) LT_TRY(give(call, i, x, x->type, x->dims.rank - 3));
    }
    LT_TRY(give(call, DELTA_INITIAL, args->initial_state, LT_FLOAT32, 2));
    LT_TRY(give(call, DELTA_D_O, args->d_o, args->q->type, 1));
    LT_TRY(give(call, DELTA_D_STATE, args->d_state, LT_FLOAT32, 2));
    call->given[DELTA_OFFSETS] = args->cu_seqlens;
    if (!call->problem.packed || args->cu_seqlens) return LT_OK;
    lt_shape shape = vector_shape(args->host_seqlen_count);
    lt_tensor *offsets = &call->copies[DELTA_OFFSETS];
    call->given[DELTA_OFFSETS] = offsets;
    LT_TRY(step_tensor(call->context, &shape, LT_INT64, offsets));
    return call->context->explaining ? LT_OK : lt_write(offsets, args->host_seqlens);
}

delta_strides delta_strides_of(const lt_tensor *x, int head_axis) {
    return x ? (delta_strides){x->stride[0], x->stride[head_axis - 1], x->stride[head_axis]}
             : (delta_strides){};
}

static lt_status launch_pieces(delta_call *call) {
    const lt_tensor *offsets = call->given[DELTA_OFFSETS];
    const delta_plan *plan = &call->plan;
    lt_step step = step_of("delta/pieces.cu", "delta_pieces", 1, plan->pieces > 256 ? 1024 : 256);
    step_define(&step, "OFFSET", dtype_device_name(offsets ? offsets->type : LT_INT64));
    return STEP_LAUNCH(
        call->context, &step, tensor_value(offsets),
        integer_value(offsets ? offsets->stride[0] : 0), integer_value(call->problem.sequences),
        integer_value(call->problem.tokens), integer_value(plan->cut_from),
        integer_value(plan->part_length), PART(DELTA_PIECES, LT_UINT8), integer_value(plan->pieces),
        PART(DELTA_CUTS, LT_UINT8), integer_value(plan->cuts), STRUCT_VALUE(call->job));
}

lt_status delta_call_open(delta_call *call) {
    const delta_problem *p = &call->problem;
    call->context = tensor_context(p->args.q);
    LT_TRY(plan_delta(&call->context->facts, p, &call->plan));
    LT_TRY(gather(call));
    LT_TRY(workspace_open(call->context, &call->plan.workspace, &call->space));
    if (!delta_has_work(call)) return LT_OK;
    call->job = (delta_job){.heads = (int)p->heads,
                            .group = (int)(p->heads / p->key_heads),
                            .tokens = (int)p->tokens,
                            .packed = p->packed,
                            .cuts = (int)call->plan.cuts,
                            .scale = (float)p->scale,
                            .initial = delta_strides_of(call->given[DELTA_INITIAL], 1),
                            .d_o = delta_strides_of(call->given[DELTA_D_O], 2)};
    for (int i = 0; i < DELTA_INPUTS; i++) call->job.of[i] = delta_strides_of(call->given[i], 2);
    LT_TRY(device_error_word(call->context, &call->job.error));
    return call->plan.workspace.bytes[DELTA_PIECES] ? launch_pieces(call) : LT_OK;
}

void delta_call_close(delta_call *call) {
    for (int i = 0; i < DELTA_GIVEN; i++) lt_tensor_release(&call->copies[i]);
    workspace_close(&call->space);
    workspace_close(&call->saved);
}

void delta_describe(const delta_call *call, lt_delta_saved *saved) {
    static const char *const rules[] = {[LT_DPLR] = "dplr", [LT_GATED] = "gated", [LT_KDA] = "kda"};
    const delta_problem *p = &call->problem;
    snprintf(saved->made_for, sizeof saved->made_for,
             "%s%s of %s %s, HV %" PRId64 ", V %" PRId64 ", N %" PRId64
             "%s, by %s, part_length %" PRId64,
             rules[p->args.rule], p->args.l2norm ? " with l2norm" : "",
             lt_dtype_name(p->args.q->type), shape_show(&p->args.q->dims).text, p->heads, p->values,
             p->sequences, p->packed ? " packed" : "", call->plan.chunked ? "chunks" : "tokens",
             call->plan.part_length);
}

/* At the start of each run of the last dimension, even one of a single element. */
static int row_alignment(const delta_call *call, const lt_tensor *x) {
    int cap = call->problem.args.max_align ?: 16;
    if (!x) return cap;
    lt_tensor rows = *x;
    rows.dims.size[rows.dims.rank - 1] = 2;
    rows.stride[rows.dims.rank - 1] = 1;
    return (int)max64(min64(lt_alignment(&rows), cap), lt_dtype_size(x->type));
}

static int least_alignment(const delta_call *call, int first, int second) {
    return (int)min64(row_alignment(call, call->given[first]),
                      row_alignment(call, call->given[second]));
}

lt_step delta_rule_step(const delta_call *call, const char *file, const char *kernel,
                        int64_t blocks, int threads) {
    const delta_problem *p = &call->problem;
    const lt_tensor *gate = call->given[DELTA_GATE], *beta = call->given[DELTA_BETA];
    lt_step step = step_of(file, kernel, blocks, threads);
    step_define_number(&step, "KEYS", p->keys);
    step_define_number(&step, "VALUES", p->values);
    step_define(&step, "IN", dtype_device_name(p->args.q->type));
    step_define(&step, "GATE", dtype_device_name(gate ? gate->type : LT_FLOAT32));
    step_define(&step, "BETA", dtype_device_name(beta ? beta->type : LT_FLOAT32));
    step_define_number(&step, "DPLR", p->args.rule == LT_DPLR);
    step_define_number(&step, "PER_CHANNEL", p->per_channel);
    step_define_number(&step, "L2NORM", p->args.l2norm);
    step_define_number(
        &step, "KEY_ALIGN",
        min64(least_alignment(call, DELTA_Q, DELTA_K), least_alignment(call, DELTA_A, DELTA_B)));
    step_define_number(&step, "VALUE_ALIGN", least_alignment(call, DELTA_V, DELTA_D_O));
    step_define_number(&step, "GATE_ALIGN", row_alignment(call, p->per_channel ? gate : nullptr));
    return step;
}

lt_step delta_share_step(const delta_call *call, const char *file, const char *kernel,
                         const lt_tensor *final) {
    const delta_problem *p = &call->problem;
    /* A lane has four columns of at most 16 rows. */
    int64_t lanes_across = p->keys > 128 ? 2 : p->keys > 64 ? 4 : 8;
    int64_t blocks_each = ceil_div(p->values, 4 * lanes_across * DELTA_TOKEN_THREADS / 32);
    lt_step step = delta_rule_step(call, file, kernel, p->sequences * p->heads * blocks_each,
                                   DELTA_TOKEN_THREADS);
    step_define_number(&step, "LANES_ACROSS", lanes_across);
    step_define_number(
        &step, "STATE_ALIGN",
        min64(least_alignment(call, DELTA_INITIAL, DELTA_D_STATE), row_alignment(call, final)));
    return step;
}

lt_step delta_chunk_step(const delta_call *call, const char *file, const char *kernel,
                         int64_t each_head, int preparing_warps, int64_t shared) {
    lt_step step = delta_rule_step(call, file, kernel, each_head * call->problem.heads,
                                   32 * preparing_warps + 128 * call->plan.state_groups);
    step.shape.shared = shared;
    step_define_number(&step, "KEY_SLICES", call->plan.key_slices);
    step_define_number(&step, "STATE_GROUPS", call->plan.state_groups);
    step_define_number(&step, "SHARED_BYTES", shared);
    return step;
}
