/* Sampling and verification: check, launch, broadcast. */
#include "ops/map.h"
#include "ops/sampling/result.h"
#include "ops/sampling/steps.h"
#include "ops/workspace.h"

static lt_status with_unit_stride(const lt_tensor **x, lt_tensor *copy, int64_t *workspace_size) {
    if (!*x || (*x)->stride[(*x)->dims.rank - 1] == 1) return LT_OK;
    LT_TRY(step_tensor(tensor_context(*x), &(*x)->dims, (*x)->type, copy));
    LT_TRY(copy_apart(*copy, **x));
    *x = copy;
    *workspace_size += tensor_bytes(copy);
    return LT_OK;
}

static lt_status run(sample_problem problem, lt_sample_result *result, int64_t *workspace_size) {
    SCOPED_TENSOR logits = {}, allowed = {}, probabilities = {};
    LT_TRY(with_unit_stride(&problem.args.logits, &logits, workspace_size));
    LT_TRY(with_unit_stride(&problem.args.allowed, &allowed, workspace_size));
    LT_TRY(with_unit_stride(&problem.args.draft_probs, &probabilities, workspace_size));
    LT_TRY(sample_result_create(&problem, result));
    return sample_launch(&problem, result, workspace_size);
}

static lt_status compute(const lt_sample_args *args, bool verifies, lt_sample_result *out) {
    sample_problem problem;
    SCOPED_RESULT result = {};
    LT_TRY(sample_problem_check(args, verifies, &problem));
    LT_TRY(run(problem, &result, &(int64_t){}));
    return sample_result_deliver(&problem, &result, out);
}

lt_status lt_sample(const lt_sample_args *args, lt_sample_result *result) {
    return compute(args, false, result);
}
lt_status lt_verify(const lt_sample_args *args, lt_sample_result *result) {
    return compute(args, true, result);
}

lt_status lt_sample_explain(const lt_sample_args *args, lt_plan *out) {
    sample_problem problem;
    SCOPED_RESULT result = {};
    LT_TRY(sample_problem_check(args, args && args->draft_tokens, &problem));
    *out = (lt_plan){.method = "segments",
                     .operand_count = 1,
                     .operands = {{"logits", lt_alignment(args->logits)}}};
    tensor_context(args->logits)->explaining = out;
    lt_status status = run(problem, &result, &out->workspace_bytes);
    tensor_context(args->logits)->explaining = nullptr;
    return status;
}
