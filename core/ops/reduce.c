/* Sums, means and extremes along a dimension. */
#include "tensor/reduce.h"

#include "jit/builtin.h"
#include "ops/layout.h"

enum {
    VECTOR_BYTES = 16,
    FEWEST_CHUNKS = 4,  /* of a thread: one round of loads */
    ENOUGH_CHUNKS = 16, /* to outweigh finding its row and merging its result */
    SHORTEST_VECTOR_ROW = 16,
    FEWEST_BUNDLED = 1 << 16, /* vectors: fewer are not worth the longer code */
    WARP = 32
};

static bool is_sum(lt_reduction reduction) { return reduction == LT_SUM || reduction == LT_MEAN; }
static bool is_position(lt_reduction kind) { return kind == LT_ARGMAX || kind == LT_ARGMIN; }

static lt_dtype value_dtype(lt_reduction reduction, lt_dtype dtype) {
    if (!is_sum(reduction) || lt_dtype_is_float(dtype)) return dtype;
    return reduction == LT_SUM ? LT_INT64 : LT_FLOAT32;
}

static int lanes_for(int64_t chunks, int64_t most) {
    return (int)min64(ceil_pow2(ceil_div(chunks, FEWEST_CHUNKS)), min64(most, REDUCE_THREADS));
}

/* Adjacent threads, and a load's elements, go where memory is adjacent: along a row, or across. */
static lt_step plan(lt_reduction reduction, const lt_tensor *x, int axis, const lt_tensor *out,
                    reduce_job *job) {
    lt_tensor rows[] = {tensor_without(x, axis), *out};
    layout_sort(rows, 2);
    layout_merge(rows, 2);
    int last = last_axis(rows), vector = VECTOR_BYTES / lt_dtype_size(x->type);
    *job = (reduce_job){.outputs = lt_numel(out),
                        .abreast = rows->dims.size[last],
                        .length = x->dims.size[axis],
                        .step = x->stride[axis],
                        .divisor = reduction == LT_MEAN ? (double)x->dims.size[axis] : 1,
                        .lanes_adjacent = x->stride[axis] <= rows->stride[last]};
    bool along = job->step == 1 && job->length >= SHORTEST_VECTOR_ROW;
    bool across = !job->lanes_adjacent && rows->stride[last] == 1 && job->abreast >= vector &&
                  lt_numel(x) / vector >= FEWEST_BUNDLED;
    if (across) layout_coarsen(rows, 2, last, vector);
    job->rows = layout_map(rows, 2);
    job->bundles = lt_numel(rows);
    int64_t chunks = ceil_div(job->length, along ? vector : 1);
    /* A bundle's totals take registers, and fewer blocks must each have more loads in flight. */
    int at_once = across ? 2 : 5;
    int64_t wanted = (int64_t)tensor_context(x)->facts.multiprocessors * at_once;
    int64_t abreast = min64(ceil_pow2(job->bundles), across ? WARP / 2 : WARP);
    int64_t to_fill = min64(ceil_pow2(wanted * REDUCE_THREADS / job->bundles), ceil_pow2(chunks));
    int64_t to_coalesce = job->lanes_adjacent && job->length >= SHORTEST_VECTOR_ROW ? 8 : 1;
    int64_t worthwhile = lanes_for(chunks, max64(ceil_pow2(chunks / ENOUGH_CHUNKS), to_coalesce));
    job->lanes = (int)min64(max64(to_fill, worthwhile),
                            REDUCE_THREADS / (job->lanes_adjacent ? 1 : abreast));
    int64_t groups = ceil_div(job->bundles, REDUCE_THREADS / job->lanes);
    job->groups = (unsigned)groups;
    job->splits =
        (int)clamp64(chunks / job->lanes / FEWEST_CHUNKS / 2, 1, max64(wanted / groups, 1));

    lt_step step = step_of("tensor/reduce.cu", "reduce", groups * job->splits, REDUCE_THREADS);
    step_define_number(&step, "BLOCKS_AT_ONCE", at_once);
    step_define_number(&step, "UNROLL", !across ? 4 : vector > 8 ? 8 : 6);
    step_define(&step, "ELEMENT", dtype_device_name(x->type));
    step_define(&step, "OUT", dtype_device_name(out->type));
    step_define(&step, "ACCUMULATOR", reduction == LT_MEAN ? "double" : "wide");
    step_define(&step, "DIRECTION",
                is_sum(reduction)                               ? "0"
                : reduction == LT_MAX || reduction == LT_ARGMAX ? "1"
                                                                : "-1");
    step_define_number(&step, "POSITIONS", is_position(reduction));
    step_define_number(&step, "WIDTH", along || across ? vector : 1);
    step_define_number(&step, "ACROSS", across);
    step_define_number(&step, "INPUT_ALIGN", lt_alignment(x) < VECTOR_BYTES ? 1 : VECTOR_BYTES);
    return step;
}

static lt_status launch(lt_reduction reduction, const lt_tensor *x, int axis,
                        const lt_tensor *out) {
    lt_context *context = tensor_context(x);
    reduce_job job;
    lt_step step = plan(reduction, x, axis, out, &job);
    lt_value none = tensor_value(nullptr), earlier = none;
    SCOPED_TENSOR partials = {};
    if (job.splits > 1) {
        lt_shape bytes = vector_shape(job.outputs * job.splits * REDUCE_PARTIAL_BYTES);
        LT_TRY(lt_empty(context, &bytes, LT_UINT8, &partials));
        earlier = tensor_value(&partials);
        LT_TRY(
            STEP_LAUNCH(context, &step, tensor_value(x), none, earlier, none, STRUCT_VALUE(job)));
        job.lanes = lanes_for(job.splits, REDUCE_THREADS);
        step.shape.grid[0] = ceil_div(job.outputs * job.lanes, REDUCE_THREADS);
        step.shape.overlaps = context->facts.capability == HOPPER;
    }
    return STEP_LAUNCH(context, &step, tensor_value(x), earlier, none, tensor_value(out),
                       STRUCT_VALUE(job));
}

lt_status lt_reduce(lt_reduction reduction, const lt_tensor *tensor, int64_t dim, lt_tensor *out) {
    if ((unsigned)reduction >= LT_REDUCTION_COUNT)
        return BAD_ARGUMENT("%d is not a reduction", (int)reduction);
    LT_TRY(tensor_check(tensor, nullptr));
    SCOPED_TENSOR flat = {}, result = {};
    if (dim == LT_ALL_DIMS) {
        lt_shape all = vector_shape(lt_numel(tensor));
        lt_tensor in_order = *tensor;
        if (!is_position(reduction)) layout_sort(&in_order, 1);
        LT_TRY(lt_reshape(&in_order, &all, &flat));
        return lt_reduce(reduction, &flat, 1, out);
    }
    int axis;
    LT_TRY(shape_axis(&tensor->dims, dim, &axis));
    if (tensor->dims.size[axis] == 0 && !is_sum(reduction))
        return BAD_ARGUMENT("dimension %d is empty, so it has no extreme", axis + 1);
    lt_shape shape = shape_without(&tensor->dims, axis);
    lt_dtype dtype = is_position(reduction) ? LT_INT64 : value_dtype(reduction, tensor->type);
    LT_TRY(lt_empty(tensor_context(tensor), &shape, dtype, &result));
    if (lt_numel(&result) > 0) LT_TRY(launch(reduction, tensor, axis, &result));
    *out = tensor_move(&result);
    return LT_OK;
}
