/* The forward pass's launches. */
#include "ops/delta/call.h"

static lt_status launch_tokens(delta_call *call, const lt_tensor *output, const lt_tensor *final) {
    lt_step step = delta_share_step(call, "delta/tokens.cu", "delta_tokens", final);
    step_define_number(&step, "SAVES", !output);
    return STEP_LAUNCH(call->context, &step, DELTA_ARGUMENTS, tensor_value(output),
                       tensor_value(final), PART(DELTA_RECALLS, LT_FLOAT32),
                       STRUCT_VALUE(call->job));
}

static lt_status launch_chunks(delta_call *call, const lt_tensor *output, const lt_tensor *final,
                               bool replays) {
    const delta_plan *plan = &call->plan;
    int64_t each_head = replays ? plan->cuts * plan->value_slices
                                : plan->cuts * plan->key_slices + plan->pieces * plan->value_slices;
    lt_step step = delta_chunk_step(call, "delta/chunks.cu", "delta_chunks", each_head,
                                    DELTA_PREPARING_WARPS, call->context->facts.shared_per_block);
    step_define_number(&step, "SAVES", call->problem.trains);
    call->job.replays = replays;
    return STEP_LAUNCH(call->context, &step, DELTA_ARGUMENTS, tensor_value(output),
                       tensor_value(final), PART(DELTA_CUTS, LT_UINT8),
                       SAVED(DELTA_TRANSITIONS, LT_FLOAT32), PART(DELTA_CARRIED, LT_FLOAT32),
                       SAVED(DELTA_HORIZONS, LT_INT32), SAVED(DELTA_STATES, LT_UINT8),
                       SAVED(DELTA_DIGESTS, LT_UINT8), STRUCT_VALUE(call->job));
}

lt_status delta_launch_scan(delta_call *call, bool reverse, const lt_tensor *final) {
    const delta_problem *p = &call->problem;
    lt_step step = step_of("delta/scan.cu", "delta_scan",
                           call->plan.cuts * p->heads * ceil_div(p->values, DELTA_SCAN_COLUMNS),
                           (int)round_up(p->keys, 32));
    step_define_number(&step, "KEYS", p->keys);
    step_define_number(&step, "VALUES", p->values);
    step_define_number(&step, "KEY_SLICES", call->plan.key_slices);
    step_define_number(&step, "REVERSE", reverse);
    return STEP_LAUNCH(call->context, &step, PART(DELTA_CUTS, LT_UINT8),
                       SAVED(DELTA_TRANSITIONS, LT_FLOAT32), PART(DELTA_CARRIED, LT_FLOAT32),
                       SAVED(DELTA_HORIZONS, LT_INT32), tensor_value(final),
                       STRUCT_VALUE(call->job));
}

lt_status delta_launch_forward(delta_call *call, const lt_tensor *output, const lt_tensor *final) {
    if (!delta_has_work(call)) return LT_OK;
    LT_TRY(workspace_open(call->context, &call->plan.saved, &call->saved));
    call->job.final = delta_strides_of(final, 1);
    if (!call->plan.chunked) return launch_tokens(call, output, final);
    LT_TRY(launch_chunks(call, output, final, false));
    if (call->plan.cuts == 0) return LT_OK;
    LT_TRY(delta_launch_scan(call, false, final));
    return launch_chunks(call, output, final, true);
}
