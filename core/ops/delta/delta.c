/* The delta rule: check, plan, launch. */
#include "ops/delta/call.h"
#include "ops/map.h"

static lt_status run_forward(delta_call *call, lt_tensor *output, lt_tensor *final) {
    const lt_delta_args *args = &call->problem.args;
    lt_context *context = tensor_context(args->q);
    if (args->d_o || args->d_state)
        return BAD_ARGUMENT("d_o and d_state are for the backward pass");
    LT_TRY(step_tensor(context, &args->v->dims, args->v->type, output));
    if (args->inplace) *final = tensor_share(args->initial_state);
    else LT_TRY(step_tensor(context, &call->problem.state_shape, LT_FLOAT32, final));
    LT_TRY(delta_call_open(call));
    const lt_tensor *written = args->inplace ? call->given[DELTA_INITIAL] : final;
    LT_TRY(delta_launch_forward(call, output, written));
    return args->inplace && written != args->initial_state ? copy_apart(*final, *written) : LT_OK;
}

lt_status lt_delta(const lt_delta_args *args, lt_tensor *output, lt_tensor *state) {
    SCOPED_CALL call = {};
    SCOPED_TENSOR made = {}, final = {}, nothing = {};
    LT_TRY(delta_problem_check(args, &call.problem));
    if (args->saved)
        LT_TRY(lt_empty(tensor_context(args->q), &(lt_shape){.rank = 1}, LT_UINT8, &nothing));
    LT_TRY(run_forward(&call, &made, &final));
    if (args->saved) {
        args->saved->work = tensor_move(call.saved.whole.storage ? &call.saved.whole : &nothing);
        delta_describe(&call, args->saved);
    }
    *output = tensor_move(&made);
    *state = tensor_move(&final);
    return LT_OK;
}

lt_status lt_delta_backward(const lt_delta_args *args, lt_delta_gradients *gradients) {
    SCOPED_CALL call = {};
    SCOPED_GRADIENTS made = {};
    LT_TRY(delta_backward_check(args, &call.problem));
    LT_TRY(delta_run_backward(&call, &made));
    *gradients = delta_gradients_move(&made);
    return LT_OK;
}

lt_status lt_delta_explain(const lt_delta_args *args, lt_plan *out) {
    SCOPED_CALL call = {};
    SCOPED_GRADIENTS made = {};
    bool backward = args && args->d_o;
    LT_TRY((backward ? delta_backward_check : delta_problem_check)(args, &call.problem));
    *out = (lt_plan){};
    for (int i = 0; i < DELTA_INPUTS; i++) {
        if (!call.problem.inputs[i]) continue;
        out->operands[out->operand_count].name = delta_input_name(&call.problem, i);
        out->operands[out->operand_count++].alignment = lt_alignment(call.problem.inputs[i]);
    }
    tensor_context(args->q)->explaining = out;
    lt_status status =
        backward ? delta_run_backward(&call, &made) : run_forward(&call, made.all, made.all + 1);
    tensor_context(args->q)->explaining = nullptr;
    out->method = call.plan.chunked ? "chunks" : "tokens";
    out->workspace_bytes = workspace_bytes(&call.plan.workspace) +
                           workspace_bytes(&call.plan.saved) + call.temporary_bytes;
    return status;
}
