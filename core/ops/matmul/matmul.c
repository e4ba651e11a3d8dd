/* Matmul: check, plan, launch. */
#include "ops/matmul/steps.h"

static lt_status run(const matmul_problem *problem, matmul_plan *plan) {
    lt_context *context = tensor_context(problem->tensors);
    LT_TRY(plan_matmul(&context->facts, problem, plan));
    SCOPED_WORKSPACE space;
    LT_TRY(workspace_open(context, &plan->workspace, &space));
    return matmul_launch(plan, &space);
}

/* Tiles of the output are written while others still read the inputs. */
static lt_status set_apart(const lt_tensor **input, const lt_tensor *out, lt_tensor *copy) {
    if (!*input || !out || !tensors_overlap(*input, out)) return LT_OK;
    LT_TRY(lt_clone(*input, copy));
    *input = copy;
    return LT_OK;
}

lt_status lt_matmul(const lt_tensor *a, const lt_tensor *b, const lt_matmul_options *given,
                    lt_tensor *result) {
    matmul_problem problem;
    matmul_plan plan;
    LT_TRY(matmul_problem_check(a, b, given, &problem));
    lt_matmul_options options = problem.options;
    SCOPED_TENSOR a_copy = {}, b_copy = {}, bias_copy = {}, out = {};
    lt_tensor *target = &problem.tensors[OPERAND_OUT];
    if (options.out) {
        out = tensor_share(options.out);
        LT_TRY(set_apart(&a, &out, &a_copy));
        LT_TRY(set_apart(&b, &out, &b_copy));
        LT_TRY(set_apart(&options.bias, &out, &bias_copy));
        LT_TRY(matmul_problem_check(a, b, &options, &problem));
    } else {
        LT_TRY(lt_empty(tensor_context(a), &target->dims, target->type, &out));
        *target = out;
    }
    LT_TRY(run(&problem, &plan));
    if (result) *result = tensor_move(&out);
    return LT_OK;
}

lt_status lt_matmul_explain(const lt_tensor *a, const lt_tensor *b,
                            const lt_matmul_options *options, lt_plan *out) {
    matmul_problem problem;
    matmul_plan plan = {};
    LT_TRY(matmul_problem_check(a, b, options, &problem));
    *out = (lt_plan){.operand_count = OPERANDS,
                     .operands = {{"a", lt_alignment(a)},
                                  {"b", lt_alignment(b)},
                                  {"out", lt_alignment(&problem.tensors[OPERAND_OUT])}}};
    tensor_context(a)->explaining = out;
    lt_status status = run(&problem, &plan);
    tensor_context(a)->explaining = nullptr;
    out->method = plan.split                        ? "split"
                  : plan.method == LT_MATMUL_WGMMA  ? "wgmma"
                  : plan.method == LT_MATMUL_DIRECT ? "direct"
                                                    : "portable";
    out->workspace_bytes = workspace_bytes(&plan.workspace);
    return status;
}
