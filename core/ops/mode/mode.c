/* Masked mode: check, plan, launch. */
#include "jit/builtin.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/mode/plan.h"

enum { SECTOR_BYTES = 32, FEWEST_TURNED = 1 << 20, SPARE_WORKSPACE = 32000000 };

static lt_status launch_mode(const mode_problem *problem, const mode_plan *plan,
                             const lt_tensor *values, const lt_tensor *counts) {
    lt_context *context = tensor_context(&problem->x);
    SCOPED_WORKSPACE space;
    LT_TRY(workspace_open(context, &plan->workspace, &space));
#define PART(part, dtype) workspace_part(&space, part, dtype)
#define RESULTS tensor_value(values), tensor_value(counts), STRUCT_VALUE(plan->job)
#define PROBLEM                                                                                    \
    tensor_value(&problem->x), tensor_value(problem->masked ? &problem->mask : nullptr), RESULTS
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

/* The size of a copy with unit strides along `axis`, or 0 if that would not pay. */
static int64_t turned_bytes(const lt_tensor *x, int axis) {
    for (int other = 0; other < x->dims.rank; other++)
        if (x->stride[other] == 0 && x->dims.size[other] > 1) return 0;
    bool pays =
        x->stride[axis] * lt_dtype_size(x->type) >= SECTOR_BYTES && lt_numel(x) >= FEWEST_TURNED;
    return pays ? tensor_bytes(x) : 0;
}

/* Leaves in `x` a borrowed view of the copy. */
static lt_status turn(lt_tensor *x, int axis, lt_tensor *copy) {
    if (turned_bytes(x, axis) == 0) return LT_OK;
    tensors_swap_axes(x, 1, axis, last_axis(x));
    LT_TRY(step_tensor(tensor_context(x), &x->dims, x->type, copy));
    LT_TRY(copy_apart(*copy, *x));
    *x = *copy;
    tensors_swap_axes(x, 1, axis, last_axis(x));
    return LT_OK;
}

/* A block that has one row to itself would use one element of each sector that it reads. So strided
 * rows are first turned into copies, if the workspace then stays within twice the input. */
static lt_status run(mode_problem problem, const lt_tensor *values, const lt_tensor *counts,
                     mode_plan *plan, int64_t *copied) {
    const lt_device *device = &tensor_context(&problem.x)->facts;
    SCOPED_TENSOR x_copy = {}, mask_copy = {};
    plan_mode(device, &problem, plan);
    *copied = 0;
    if (plan->method >= MODE_HASH &&
        workspace_bytes(&plan->workspace) <= tensor_bytes(&problem.x) + SPARE_WORKSPACE)
        *copied =
            turned_bytes(&problem.x, problem.axis) + turned_bytes(&problem.mask, problem.axis);
    if (*copied > 0) {
        LT_TRY(turn(&problem.x, problem.axis, &x_copy)
                   ?: turn(&problem.mask, problem.axis, &mask_copy));
        plan_mode(device, &problem, plan);
    }
    return plan->step_count > 0 ? launch_mode(&problem, plan, values, counts) : LT_OK;
}

lt_status lt_mode(const lt_tensor *x, const lt_tensor *mask, int64_t dim, lt_tensor *values_out,
                  lt_tensor *counts_out) {
    mode_problem problem;
    mode_plan plan;
    int64_t copied;
    LT_TRY(mode_problem_check(x, mask, dim, &problem));
    SCOPED_TENSOR values = {}, counts = {};
    LT_TRY(lt_empty(tensor_context(x), &problem.result, x->type, &values));
    LT_TRY(lt_empty(tensor_context(x), &problem.result, LT_INT64, &counts));
    LT_TRY(run(problem, &values, &counts, &plan, &copied));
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
    *out = (lt_plan){.operand_count = mask ? 2 : 1,
                     .operands = {{"x", lt_alignment(x)}, {"mask", mask ? lt_alignment(mask) : 0}}};
    tensor_context(x)->explaining = out;
    lt_status status = run(problem, nullptr, nullptr, &plan, &out->workspace_bytes);
    tensor_context(x)->explaining = nullptr;
    out->method = methods[plan.method];
    out->workspace_bytes += workspace_bytes(&plan.workspace);
    return status;
}
