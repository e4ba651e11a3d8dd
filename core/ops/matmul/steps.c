#include "ops/matmul/steps.h"

#include "jit/builtin.h"
#include "ops/layout.h"
#include "ops/map.h"

enum {
    WARPGROUP = 128,
    LINE_BYTES = 128,
    MOST_STAGES = 12,
    BUFFERS = 2, /* for the output of each warp; a stage more is worth more than two of them */
    BARRIER_BYTES = 1024,
    BAND_ROWS = 2048, /* makes what a wave of the largest tiles reads about square */
    REDO_BLOCKS_EACH = 2,
    FINISH_THREADS = 128
};

typedef struct launcher {
    const matmul_plan *plan;
    workspace *space;
    lt_context *context;
    lt_tensor target; /* of the products: the output, or the parts of a split K */
    bool launched;    /* a kernel that the next one can overlap */
} launcher;

static lt_step next_step(launcher *run, const char *file, const char *kernel, int64_t blocks,
                         int threads) {
    lt_step step = step_of(file, kernel, blocks, threads);
    step.shape.overlaps = run->launched && run->context->facts.capability == HOPPER;
    run->launched = true;
    return step;
}

static lt_tensor placed(const launcher *run, lt_tensor layout, int part) {
    const lt_tensor *memory = workspace_part(run->space, part, layout.type).tensor;
    layout.data = memory->data;
    layout.storage = memory->storage;
    return layout;
}

/* Parts of a split K are plain sums, and only the last kernel has an epilogue. */
static matmul_output define_output(const launcher *run, lt_step *step, bool last) {
    static const char *const activations[] = {"none", "relu", "gelu", "silu"};
    const matmul_problem *problem = &run->plan->problem;
    const lt_tensor *out = last ? &problem->tensors[OPERAND_OUT] : &run->target;
    const lt_tensor *bias = last ? problem->bias : nullptr;
    lt_matmul_options options = last ? problem->options : (lt_matmul_options){.alpha = 1};
    step_define(step, "OUT", dtype_device_name(out->type));
    step_define(step, "BIAS_TYPE", dtype_device_name(bias ? bias->type : LT_FLOAT32));
    step_define_number(step, "BIAS",
                       !bias                 ? MATMUL_NO_BIAS
                       : problem->transposed ? MATMUL_BIAS_BY_ROW
                                             : MATMUL_BIAS_BY_COLUMN);
    step_define_number(step, "BETA", options.beta != 0);
    step_define(step, "ACTIVATION", activations[options.activation]);
    return (matmul_output){(int)rows_of(out),
                           (int)columns_of(out),
                           (float)options.alpha,
                           (float)options.beta,
                           {out->stride[row_axis(out)], out->stride[column_axis(out)]},
                           bias ? bias->stride[0] : 0};
}

static lt_value product_bias(const launcher *run) {
    return tensor_value(run->plan->tiling.splits == 1 ? run->plan->problem.bias : nullptr);
}

static int64_t target_unit(const launcher *run) {
    return run->plan->tiling.splits > 1 ? run->plan->partials.plane : batch_unit(&run->target);
}

static matmul_divisor divisor(int64_t value) { return (matmul_divisor){value, UINT32_MAX / value}; }

/* `a` and `b` are batches, in the units that the kernel wants. */
static lt_status describe_job(const launcher *run, lt_step *step, lt_tensor a, lt_tensor b,
                              matmul_tiling tiling, matmul_job *job) {
    lt_tensor layers[] = {a, b, batch_of(run->target),
                          batch_coordinates(&run->target, target_unit(run))};
    int64_t between_splits[] = {0, 0, run->plan->partials.plane, 1};
    for (int i = 0; i < COUNT_OF(layers); i++) {
        layers[i].stride[layers[i].dims.rank] = between_splits[i];
        layers[i].dims.size[layers[i].dims.rank++] = tiling.splits;
    }
    layout_merge(layers, COUNT_OF(layers));
    int64_t rows = (int64_t)tiling.rows * tiling.cluster[0],
            down = ceil_div(rows_of(&run->target), rows);
    int64_t across =
        ceil_div(columns_of(&run->target), (int64_t)tiling.columns * tiling.cluster[1]);
    int64_t items = down * across * lt_numel(layers), band = min64(BAND_ROWS / rows, down);
    if (items > INT32_MAX) return BAD_ARGUMENT("the result has more than 2^31 tiles");
    *job = (matmul_job){.items = items,
                        .tiles_across = across,
                        .layer_tiles = divisor(down * across),
                        .band_tiles = divisor(band * across),
                        .band_height = divisor(band),
                        .last_height = divisor(down % band ?: band),
                        .whole_bands = down / band,
                        .depth = (int)columns_of(run->plan->problem.tensors),
                        .splits = divisor(tiling.splits),
                        .split_depth = (int)tiling.split_depth,
                        .out = define_output(run, step, tiling.splits == 1),
                        .layers = layout_map(layers, COUNT_OF(layers))};
    return LT_OK;
}

static void define_tile(lt_step *step, int rows, int columns) {
    step_define_number(step, "TILE_M", rows);
    step_define_number(step, "TILE_N", columns);
}

/* For a kernel that reads the operands where they lie, with a block for each item. */
static lt_status describe_in_place(const launcher *run, lt_step *step, matmul_tiling tiling,
                                   matmul_job *job) {
    const lt_tensor *a = &run->plan->problem.tensors[OPERAND_A], *b = a + OPERAND_B;
    LT_TRY(describe_job(run, step, batch_of(*a), batch_of(*b), tiling, job));
    for (int i = 0; i < 2; i++) {
        job->a_stride[i] = a->stride[row_axis(a) + i];
        job->b_stride[i] = b->stride[row_axis(b) + i];
    }
    step->shape.grid[0] = job->items;
    step_define(step, "IN", dtype_device_name(a->type));
    return LT_OK;
}

static lt_status launch_direct(launcher *run) {
    const matmul_tiling *tiling = &run->plan->tiling;
    const lt_tensor *inputs = run->plan->problem.tensors;
    lt_step step =
        next_step(run, "matmul/direct.cu", "matmul_direct", 1, 1 << MATMUL_DIRECT_LANE_BITS);
    matmul_job job;
    LT_TRY(describe_in_place(run, &step, *tiling, &job));
    step_define_number(&step, "EACH_M", tiling->direct.rows);
    step_define_number(&step, "EACH_N", tiling->direct.columns);
    step_define_number(&step, "UNROLL", tiling->direct.unroll);
    step_define_number(&step, "BLOCKS_AT_ONCE", tiling->direct.blocks_at_once);
    return STEP_LAUNCH(run->context, &step, tensor_value(&inputs[OPERAND_A]),
                       tensor_value(&inputs[OPERAND_B]), tensor_value(&run->target),
                       product_bias(run), STRUCT_VALUE(tiling->direct.lanes), STRUCT_VALUE(job));
}

static lt_status launch_portable(launcher *run) {
    const matmul_plan *plan = run->plan;
    const lt_tensor *a = &plan->problem.tensors[OPERAND_A], *b = &plan->problem.tensors[OPERAND_B];
    matmul_tiling tiling = plan->tiling;
    if (plan->split) tiling.rows = tiling.columns = 64, tiling.cluster[0] = tiling.cluster[1] = 1;
    lt_step step =
        next_step(run, "matmul/portable.cu", "matmul_portable", 1, MATMUL_PORTABLE_THREADS);
    matmul_job job;
    LT_TRY(describe_in_place(run, &step, tiling, &job));
    if (plan->split)
        step.shape.grid[0] =
            min64(job.items, (int64_t)REDO_BLOCKS_EACH * run->context->facts.multiprocessors);
    define_tile(&step, tiling.rows, tiling.columns);
    step_define_number(&step, "A_K_MAJOR", runs_along(a, column_axis(a)));
    step_define_number(&step, "B_K_MAJOR", runs_along(b, row_axis(b)));
    step_define_number(&step, "REDO", plan->split);
    return STEP_LAUNCH(run->context, &step, tensor_value(a), tensor_value(b),
                       tensor_value(&run->target), product_bias(run),
                       workspace_part(run->space, MATMUL_REDO, LT_BOOL), STRUCT_VALUE(job));
}

/* Stages take the shared memory that the output's buffers leave. */
static void define_shared_memory(const launcher *run, lt_step *step) {
    const matmul_tiling *tiling = &run->plan->tiling;
    int element = lt_dtype_size(run->target.type), planes = 1 + run->plan->split;
    int chunk =
        run->plan->split || tiling->columns * element % LINE_BYTES ? 32 : LINE_BYTES / element;
    int64_t stage = (int64_t)planes * (tiling->rows + tiling->columns) * LINE_BYTES;
    int64_t buffer = (int64_t)tiling->rows * chunk * element;
    int64_t room = run->context->facts.shared_per_block - BARRIER_BYTES;
    int64_t stages = min64((room - BUFFERS * buffer) / stage, MOST_STAGES);
    step_define_number(step, "PLANES", planes);
    step_define_number(step, "CHUNK", chunk);
    step_define_number(step, "BUFFERS", BUFFERS);
    step_define_number(step, "STAGES", stages);
    step->shape.shared = stages * stage + BUFFERS * buffer + BARRIER_BYTES;
}

/* Fits the output's view to what TMA can store, and says whether that is anything. The parts of a
 * split K have padding to spare. */
static bool define_stores(const launcher *run, lt_step *step, lt_tensor *view) {
    int64_t granule = 16 / lt_dtype_size(view->type), columns = columns_of(view);
    int64_t mapped = (run->plan->tiling.splits > 1 ? columns + granule - 1 : columns) & -granule;
    if (!tma_reaches(&run->target, column_axis(&run->target))) mapped = 0;
    view->dims.size[column_axis(view)] = mapped;
    step_define_number(step, "MAPPED",
                       mapped >= columns ? MATMUL_ALL_MAPPED
                       : mapped          ? MATMUL_MOST_MAPPED
                                         : MATMUL_NOT_MAPPED);
    step_define_number(step, "LANES_DOWN", mapped == 0 && runs_along(view, row_axis(view)));
    return mapped > 0;
}

static lt_status launch_wgmma(launcher *run) {
    const matmul_plan *plan = run->plan;
    matmul_tiling tiling = plan->tiling;
    lt_tensor views[OPERANDS], batches[2];
    for (int i = OPERAND_A; i <= OPERAND_B; i++) {
        const struct matmul_input *input = &plan->inputs[i];
        lt_tensor x = input->repacked ? placed(run, input->packed.matrices, MATMUL_PACKED + i)
                                      : plan->problem.tensors[i];
        int64_t unit = input->repacked ? input->packed.plane : batch_unit(&x);
        views[i] = tma_view(&x, unit, 1 + plan->split);
        batches[i] = batch_coordinates(&x, unit);
    }
    lt_step step =
        next_step(run, "matmul/wgmma.cu", "matmul_wgmma", 1, WARPGROUP * (tiling.rows / 64 + 1));
    matmul_job job;
    LT_TRY(describe_job(run, &step, batches[OPERAND_A], batches[OPERAND_B], tiling, &job));
    define_tile(&step, tiling.rows, tiling.columns);
    views[OPERAND_OUT] = tma_view(&run->target, target_unit(run), tiling.splits);
    bool mapped = define_stores(run, &step, &views[OPERAND_OUT]);
    tensors_swap_axes(&views[OPERAND_B], 1, 1, 2);
    lt_tensor_map maps[] = {
        {.tensor = &views[OPERAND_A]},
        {.tensor = plan->inputs[OPERAND_A].k_major ? &views[OPERAND_A] : nullptr, .edge = true},
        {.tensor = &views[OPERAND_B]},
        {.tensor = plan->inputs[OPERAND_B].k_major ? &views[OPERAND_B] : nullptr, .edge = true},
        {.tensor = mapped ? &views[OPERAND_OUT] : nullptr}};

    int cluster = tiling.cluster[0] * tiling.cluster[1];
    step.shape.grid[0] = cluster * min64(job.items, run->context->facts.multiprocessors / cluster);
    for (int axis = 0; axis < 3 && cluster > 1; axis++)
        step.shape.cluster[axis] = axis ? 1 : cluster;
    bool tf32 = views->type == LT_FLOAT32;
    step_define(&step, "IN", tf32 ? "lt::tf32" : dtype_device_name(views->type));
    step_define_number(&step, "TF32", tf32);
    step_define_number(&step, "A_K_MAJOR", plan->inputs[OPERAND_A].k_major);
    step_define_number(&step, "B_K_MAJOR", plan->inputs[OPERAND_B].k_major);
    step_define_number(&step, "CLUSTER_M", tiling.cluster[0]);
    step_define_number(&step, "CLUSTER_N", tiling.cluster[1]);
    define_shared_memory(run, &step);
    return STEP_LAUNCH(run->context, &step, map_value(&maps[0]), map_value(&maps[1]),
                       map_value(&maps[2]), map_value(&maps[3]), map_value(&maps[4]),
                       tensor_value(&run->target), product_bias(run),
                       workspace_part(run->space, MATMUL_RANGES, LT_UINT8),
                       workspace_part(run->space, MATMUL_RANGES + 1, LT_UINT8),
                       workspace_part(run->space, MATMUL_REDO, LT_BOOL), STRUCT_VALUE(job));
}

static matmul_split describe_split(const matmul_plan *plan, int operand) {
    const struct matmul_input *input = &plan->inputs[operand];
    lt_tensor x = distinct_matrices(plan->problem.tensors[operand]), batch = batch_of(x);
    int along = major_axis(&x, operand, input->k_major),
        across = major_axis(&x, operand, !input->k_major);
    int64_t down = ceil_div(x.dims.size[across], MATMUL_SPLIT_LINES);
    int64_t blocks_across = ceil_div(x.dims.size[along], MATMUL_SPLIT_LENGTH);
    return (matmul_split){.lines = (int)x.dims.size[across],
                          .length = (int)x.dims.size[along],
                          .k_major = input->k_major,
                          .blocks_down = down,
                          .blocks_across = blocks_across,
                          .blocks = down * blocks_across * lt_numel(&batch),
                          .line_stride = x.stride[across],
                          .step = x.stride[along],
                          .pitch = input->packed.matrices.stride[across],
                          .plane = input->packed.plane,
                          .matrices = layout_map(&batch, 1)};
}

static lt_status launch_split(launcher *run) {
    const matmul_plan *plan = run->plan;
    const lt_tensor *inputs = plan->problem.tensors;
    matmul_split jobs[] = {describe_split(plan, OPERAND_A), describe_split(plan, OPERAND_B)};
    bool aligned = true;
    for (int i = OPERAND_A; i <= OPERAND_B; i++)
        aligned &= tma_reaches(&inputs[i], major_axis(&inputs[i], i, plan->inputs[i].k_major));
    for (int writes = 0; writes < 2; writes++) {
        lt_step step = next_step(run, "matmul/split.cu", "matmul_split_operands",
                                 (int64_t)jobs[0].blocks + jobs[1].blocks, MATMUL_SPLIT_THREADS);
        step_define_number(&step, "ALIGNED", aligned);
        step_define_number(&step, "WRITES", writes);
        LT_TRY(STEP_LAUNCH(
            run->context, &step, tensor_value(&inputs[OPERAND_A]), tensor_value(&inputs[OPERAND_B]),
            workspace_part(run->space, MATMUL_RANGES, LT_UINT8),
            workspace_part(run->space, MATMUL_RANGES + 1, LT_UINT8),
            workspace_part(run->space, MATMUL_PACKED, LT_FLOAT16),
            workspace_part(run->space, MATMUL_PACKED + 1, LT_FLOAT16), STRUCT_VALUE(jobs)));
    }
    return LT_OK;
}

static lt_status launch_repack(launcher *run, int operand) {
    const struct matmul_input *input = &run->plan->inputs[operand];
    if (!input->repacked) return LT_OK;
    lt_tensor packed =
        distinct_matrices(placed(run, input->packed.matrices, MATMUL_PACKED + operand));
    run->launched = true;
    return copy_apart(packed, distinct_matrices(run->plan->problem.tensors[operand]));
}

static lt_status launch_finish(launcher *run) {
    const lt_tensor *out = &run->plan->problem.tensors[OPERAND_OUT];
    lt_tensor views[] = {*out, run->target, {.dims = out->dims}};
    views[0].stride[row_axis(out)] = views[0].stride[column_axis(out)] = 0;
    views[2].stride[row_axis(out)] = 1;
    layout_coarsen(views, COUNT_OF(views), column_axis(out), 4);
    index_map layout = layout_map(views, COUNT_OF(views));
    int64_t count = lt_numel(views);
    lt_step step = next_step(run, "matmul/finish.cu", "matmul_finish",
                             ceil_div(count, FINISH_THREADS), FINISH_THREADS);
    matmul_output job = define_output(run, &step, true);
    return STEP_LAUNCH(run->context, &step, tensor_value(&run->target), tensor_value(out),
                       tensor_value(run->plan->problem.bias),
                       integer_value(run->plan->tiling.splits),
                       integer_value(run->plan->partials.plane), integer_value(count),
                       STRUCT_VALUE(job), STRUCT_VALUE(layout));
}

lt_status matmul_launch(const matmul_plan *plan, workspace *space) {
    launcher run = {plan, space, tensor_context(plan->problem.tensors),
                    plan->problem.tensors[OPERAND_OUT], false};
    if (lt_numel(&run.target) == 0) return LT_OK;
    if (plan->tiling.splits > 1)
        run.target = placed(&run, plan->partials.matrices, MATMUL_PARTIALS);
    if (plan->split) LT_TRY(launch_split(&run));
    for (int i = OPERAND_A; i <= OPERAND_B && !plan->split; i++) LT_TRY(launch_repack(&run, i));
    if (plan->method == LT_MATMUL_WGMMA) LT_TRY(launch_wgmma(&run));
    if (plan->method == LT_MATMUL_DIRECT) LT_TRY(launch_direct(&run));
    if (plan->method == LT_MATMUL_PORTABLE || plan->split) LT_TRY(launch_portable(&run));
    return plan->tiling.splits > 1 ? launch_finish(&run) : LT_OK;
}
