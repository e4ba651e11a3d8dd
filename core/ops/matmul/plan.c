#include "ops/matmul/plan.h"

#include "runtime/util.h"

enum { SPARE_WORKSPACE = 32 << 20 };
/* What a pass over the operands costs on an H200. */
static constexpr double PASS_US = 1.7;
static constexpr double PASS_BYTES_PER_US = 3.1e6;

static bool tma_reads(const matmul_problem *problem, int operand, bool k_major) {
    const lt_tensor *x = &problem->tensors[operand];
    return tma_reaches(x, major_axis(x, operand, k_major));
}

static int64_t input_bytes(const matmul_problem *problem, int operand) {
    lt_tensor distinct = distinct_matrices(problem->tensors[operand]);
    return tensor_bytes(&distinct);
}

static bool in_own_order(const matmul_problem *problem, int operand) {
    const lt_tensor *x = &problem->tensors[operand];
    return runs_along(x, k_axis(x, operand));
}

static bool only_across_k(const matmul_problem *problem, int operand) {
    return !tma_reads(problem, operand, true) && tma_reads(problem, operand, false);
}

static void choose_inputs(matmul_plan *plan) {
    matmul_problem *problem = &plan->problem;
    lt_dtype dtype = problem->tensors->type;
    /* Only the left operand of tf32 can be turned on the way, in registers. */
    bool tf32 = dtype == LT_FLOAT32 && !plan->split;
    if (tf32 && only_across_k(problem, OPERAND_B) &&
        (!only_across_k(problem, OPERAND_A) ||
         input_bytes(problem, OPERAND_A) < input_bytes(problem, OPERAND_B)))
        matmul_problem_transpose(problem);
    for (int i = OPERAND_A; i <= OPERAND_B; i++) {
        struct matmul_input *input = &plan->inputs[i];
        const lt_tensor *x = &problem->tensors[i];
        bool must_be_k_major = tf32 && i == OPERAND_B;
        input->k_major = tma_reads(problem, i, true);
        input->repacked =
            plan->split || (!input->k_major && (must_be_k_major || !tma_reads(problem, i, false)));
        if (!input->repacked) continue;
        input->k_major = must_be_k_major || in_own_order(problem, i);
        input->packed = packed_like(x, major_axis(x, i, input->k_major),
                                    plan->split ? LT_FLOAT16 : dtype, 1 + plan->split);
        plan->workspace.bytes[MATMUL_PACKED + i] = input->packed.bytes;
        int64_t lines = input_bytes(problem, i) / 4 / x->dims.size[k_axis(x, i)];
        plan->workspace.bytes[MATMUL_RANGES + i] = plan->split ? lines * sizeof(matmul_range) : 0;
    }
    plan->workspace.zeroed_parts = MATMUL_PACKED;
}

static int64_t workspace_allowance(const matmul_problem *problem) {
    return 2 * (input_bytes(problem, OPERAND_A) + input_bytes(problem, OPERAND_B)) +
           SPARE_WORKSPACE;
}

static int line_alignment(const matmul_plan *plan, int operand) {
    const struct matmul_input *input = &plan->inputs[operand];
    const lt_tensor *x =
        input->repacked ? &input->packed.matrices : &plan->problem.tensors[operand];
    int64_t pitch = x->stride[major_axis(x, operand, !input->k_major)] * lt_dtype_size(x->type);
    return 1 << __builtin_ctzll((uintptr_t)x->data | pitch | 128);
}

static matmul_sizes sizes_of(const matmul_plan *plan) {
    const lt_tensor *a = plan->problem.tensors, *out = a + OPERAND_OUT, batch = batch_of(*out);
    matmul_sizes sizes = {
        .batch = lt_numel(&batch),
        .m = rows_of(out),
        .n = columns_of(out),
        .k = columns_of(a),
        .element = plan->split ? 2 : lt_dtype_size(a->type),
        .out_element = lt_dtype_size(out->type),
        .planes = 1 + plan->split,
        .alignment = {line_alignment(plan, OPERAND_A), line_alignment(plan, OPERAND_B)},
        .most_partial_bytes = SPARE_WORKSPACE - (1 << 20)};
    static const int dimensions[OPERANDS][2] = {
        {MATMUL_M, MATMUL_K}, {MATMUL_K, MATMUL_N}, {MATMUL_M, MATMUL_N}};
    for (int i = 0; i < OPERANDS; i++)
        for (int j = 0, axis = row_axis(a); j < 2; j++, axis++)
            if (a[i].dims.size[axis] > 1)
                sizes.strides[i][dimensions[i][j]] =
                    min64(a[i].stride[axis] * lt_dtype_size(a[i].type), 128);
    return sizes;
}

static void add_partials(matmul_plan *plan) {
    const lt_tensor *out = &plan->problem.tensors[OPERAND_OUT];
    if (plan->tiling.splits == 1) return;
    plan->partials = packed_like(out, column_axis(out), LT_FLOAT32, plan->tiling.splits);
    plan->workspace.bytes[MATMUL_PARTIALS] = plan->partials.bytes;
}

static void plan_wgmma(const lt_device *device, matmul_plan *plan) {
    plan->method = LT_MATMUL_WGMMA;
    plan->split = plan->problem.tensors->type == LT_FLOAT32 && !plan->problem.options.tf32;
    choose_inputs(plan);
    matmul_sizes sizes = sizes_of(plan);
    plan->tiling = tiling_for(plan->method, device, &sizes, &plan->problem.options);
    add_partials(plan);
    for (int i = OPERAND_A; i <= OPERAND_B; i++)
        if (plan->inputs[i].repacked)
            plan->tiling.microseconds +=
                (1 + plan->split) * PASS_US +
                (2.0 + plan->split) * input_bytes(&plan->problem, i) / PASS_BYTES_PER_US;
    if (!plan->split) return;
    /* Scaling the sums back costs about a pass over them. */
    plan->tiling.microseconds += 4.0 * sizes.batch * sizes.m * sizes.n / PASS_BYTES_PER_US;
    plan->workspace.bytes[MATMUL_REDO] = 1 + sizes.batch * plan->tiling.splits *
                                                 ceil_div(sizes.m, MATMUL_REDO_ROWS) *
                                                 ceil_div(sizes.n, MATMUL_REDO_COLUMNS);
}

/* The methods that read their operands where they lie. */
static void plan_in_place(const lt_device *device, matmul_plan *plan) {
    const lt_matmul_options *options = &plan->problem.options;
    matmul_sizes sizes = sizes_of(plan);
    matmul_tiling staged = tiling_for(LT_MATMUL_PORTABLE, device, &sizes, options),
                  direct = tiling_for(LT_MATMUL_DIRECT, device, &sizes, options);
    bool is_direct = options->method ? options->method == LT_MATMUL_DIRECT
                                     : direct.microseconds < staged.microseconds;
    plan->method = is_direct ? LT_MATMUL_DIRECT : LT_MATMUL_PORTABLE;
    plan->tiling = is_direct ? direct : staged;
    add_partials(plan);
}

lt_status plan_matmul(const lt_device *device, const matmul_problem *problem, matmul_plan *plan) {
    const lt_matmul_options *options = &problem->options;
    bool forced = options->method == LT_MATMUL_WGMMA || options->tile[0] || options->cluster[0];
    bool in_place = options->method && options->method != LT_MATMUL_WGMMA;
    if (forced && in_place)
        return BAD_ARGUMENT("only the method 'wgmma' takes a tile or a cluster");
    if (forced && device->capability != HOPPER)
        return BAD_ARGUMENT("tile, cluster and the method 'wgmma' need Hopper, not %s",
                            device->arch);
    *plan = (matmul_plan){.problem = *problem};
    const lt_tensor *out = &plan->problem.tensors[OPERAND_OUT];
    if (lt_numel(out) == 0) return LT_OK;
    matmul_problem_simplify(&plan->problem);
    if (rows_of(out) > 1 && !runs_along(out, column_axis(out)) && columns_of(out) > 1)
        matmul_problem_transpose(&plan->problem);
    if (device->capability != HOPPER || in_place || columns_of(problem->tensors) == 0)
        return plan_in_place(device, plan), LT_OK;
    matmul_plan plain = *plan;
    plan_wgmma(device, plan);
    bool copies = plan->inputs[OPERAND_A].repacked || plan->inputs[OPERAND_B].repacked;
    if (forced || !copies) return LT_OK;
    plan_in_place(device, &plain);
    if (plain.tiling.microseconds <= plan->tiling.microseconds ||
        workspace_bytes(&plan->workspace) > workspace_allowance(&plain.problem))
        *plan = plain;
    return LT_OK;
}
