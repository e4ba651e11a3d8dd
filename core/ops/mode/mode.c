/* Masked mode: check, plan, launch. */
#include "jit/builtin.h"
#include "ops/mode/plan.h"

static lt_status launch_mode(const mode_problem *problem, const mode_plan *plan,
                             const lt_tensor *values, const lt_tensor *counts) {
    lt_context *context = tensor_context(&problem->x);
    SCOPED_WORKSPACE space;
    LT_TRY(workspace_open(context, &plan->workspace, &space));
#define PART(part, dtype) workspace_part(&space, part, dtype)
#define RESULTS tensor_value(values), tensor_value(counts), STRUCT_VALUE(plan->job)
#define PROBLEM                                                                                    \
    tensor_value(&problem->x), tensor_value(problem->masked ? &problem->mask : NULL), RESULTS
    if (plan->method == MODE_SORT || plan->method == MODE_COUNTERS)
        return STEP_LAUNCH(context, plan->steps, PROBLEM);
    if (plan->method == MODE_HISTOGRAM)
        return STEP_LAUNCH(context, plan->steps, PROBLEM, PART(MODE_TOTALS, plan->count_dtype),
                           PART(MODE_FINISHED, LT_INT32));

    lt_dtype key_dtype = dtype_of_bits(problem->x.type);
    lt_value states = PART(MODE_STATES, LT_UINT8), overflows = PART(MODE_OVERFLOW_COUNT, LT_INT32);
    lt_value heavy = PART(MODE_HEAVY_KEYS, LT_UINT8), keys = PART(MODE_KEYS, key_dtype);
    lt_value starts = PART(MODE_STARTS, LT_INT16);
    LT_TRY(STEP_LAUNCH(context, &plan->steps[0], PROBLEM, states, overflows,
                       PART(MODE_ROW_TABLES, LT_UINT8), heavy));
    if (plan->method == MODE_HASH) return LT_OK;
    LT_TRY(STEP_LAUNCH(context, &plan->steps[1], PROBLEM, states, overflows, heavy, keys, starts));
    return STEP_LAUNCH(context, &plan->steps[2], RESULTS, states, overflows, heavy, keys, starts,
                       PART(MODE_SCRATCH, key_dtype), PART(MODE_WINNERS, LT_UINT8));
}

lt_status lt_mode(const lt_tensor *x, const lt_tensor *mask, int64_t dim, lt_tensor *values_out,
                  lt_tensor *counts_out) {
    mode_problem problem;
    mode_plan plan;
    LT_TRY(mode_problem_check(x, mask, dim, &problem));
    lt_context *context = tensor_context(x);
    plan_mode(&context->facts, &problem, &plan);
    SCOPED_TENSOR values = {0}, counts = {0};
    LT_TRY(lt_empty(context, &problem.result, x->type, &values));
    LT_TRY(lt_empty(context, &problem.result, LT_INT64, &counts));
    if (plan.step_count > 0) LT_TRY(launch_mode(&problem, &plan, &values, &counts));
    *values_out = tensor_move(&values);
    *counts_out = tensor_move(&counts);
    return LT_OK;
}

lt_status lt_mode_explain(const lt_tensor *x, const lt_tensor *mask, int64_t dim, lt_plan *out) {
    static const char *const methods[] = {[MODE_SORT] = "sort",
                                          [MODE_COUNTERS] = "counters",
                                          [MODE_HISTOGRAM] = "histogram",
                                          [MODE_HASH] = "hash",
                                          [MODE_PARTITION] = "partition"};
    mode_problem problem;
    mode_plan plan;
    LT_TRY(mode_problem_check(x, mask, dim, &problem));
    plan_mode(&tensor_context(x)->facts, &problem, &plan);
    *out = (lt_plan){.method = methods[plan.method],
                     .step_count = plan.step_count,
                     .workspace_bytes = workspace_bytes(&plan.workspace),
                     .operand_count = mask ? 2 : 1,
                     .operands = {{"x", lt_alignment(x)}, {"mask", mask ? lt_alignment(mask) : 0}}};
    for (int i = 0; i < plan.step_count; i++) out->steps[i] = plan.steps[i];
    return LT_OK;
}
