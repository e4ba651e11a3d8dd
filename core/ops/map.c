#include "ops/map.h"

#include <string.h>

#include "jit/builtin.h"
#include "ops/layout.h"
#include "runtime/graph.h"
#include "tensor/map.h"

enum {
    THREADS = 256,
    VECTOR_BYTES = 16,
    SECTOR_BYTES = 32,
    LOADS_IN_FLIGHT = 4,     /* of each thread */
    RESIDENT_THREADS = 2048, /* on a multiprocessor */
    SHORTEST_TILE_SIDE = 16,
    LONGEST_TILE_SIDE = 128,
    TILE_SIDE_BYTES = 256,
    SHORTEST_PEELED_ROW = 64,
    FEWEST_STAGED = 1 << 18 /* below this, a second launch costs more than strided reads */
};

/* The output, then the operands. A constant has no storage and strides of 0. */
typedef struct map_views {
    lt_tensor all[LT_MAX_OPERANDS + 1];
    int count;
} map_views;

static bool holds_vectors(const lt_tensor *view, int width) {
    return lt_alignment(view) >= width * lt_dtype_size(view->type);
}

static int vector_width(const map_views *views) {
    int axis = last_axis(views->all), width = VECTOR_BYTES;
    for (const lt_tensor *view = views->all; view < views->all + views->count; view++) {
        if (view->stride[axis] > 1) return 1;
        if (view->storage) width = min64(width, VECTOR_BYTES / lt_dtype_size(view->type));
    }
    bool peelable = views->all->dims.size[axis] >= SHORTEST_PEELED_ROW;
    return peelable || holds_vectors(views->all, width) ? width : 1;
}

static void define_types(lt_step *step, const map_job *job, const map_views *views) {
    step_define(step, "OUT", dtype_device_name(views->all->type));
    step_define(step, "STORED", dtype_device_name(views->all[1].type));
    for (int k = 2; k < views->count; k++) step_extend(step, dtype_device_name(views->all[k].type));
    step_define(step, "USED", dtype_device_name(job->operands->used));
    for (int k = 1; k < job->arity; k++)
        step_extend(step, dtype_device_name(job->operands[k].used));
}

static lt_status launch_chunks(const map_job *job, map_views *views) {
    lt_tensor *out = views->all;
    lt_context *context = tensor_context(out);
    int axis = last_axis(out), width = vector_width(views);
    int64_t columns = out->dims.size[axis];
    bool peels = !holds_vectors(out, width), aligned = !peels;
    map_source sources[LT_MAX_OPERANDS];
    bool streams = axis == 0 && width > 1;
    for (int k = 0; k < job->arity; k++) {
        const lt_tensor *view = &views->all[k + 1];
        sources[k] = (map_source){view->data, job->operands[k].constant};
        aligned &= view->stride[axis] == 0 || holds_vectors(view, width);
        streams &= !view->storage || lt_dtype_size(view->type) == lt_dtype_size(out->type);
        if (view->storage && !context->explaining)
            LT_TRY(work_uses_block(context->current, view->storage->block, false));
    }
    out->dims.size[axis] += peels ? width - 1 : 0;
    layout_coarsen(views->all, views->count, axis, width);
    index_map maps[LT_MAX_OPERANDS / INDEX_MAP_OPERANDS + 1];
    int map_count = 0;
    for (int k = 0; k < views->count; k += INDEX_MAP_OPERANDS) {
        views->all[k].dims = out->dims;
        maps[map_count++] = layout_map(views->all + k, min64(views->count - k, INDEX_MAP_OPERANDS));
    }

    /* Shorter code starts sooner, and one whole vector for each thread keeps memory busy. */
    int64_t chunks = lt_numel(out);
    bool one_wave = chunks <= (int64_t)context->facts.multiprocessors * RESIDENT_THREADS;
    int64_t unroll = streams || one_wave ? 1 : ceil_div(LOADS_IN_FLIGHT, job->arity);
    lt_step step = step_of("tensor/map.cu", "map", ceil_div(chunks, THREADS * unroll), THREADS);
    step.source = job->source;
    define_types(&step, job, views);
    step_define(&step, "FUNCTION", job->function);
    step_define_number(&step, "ARITY", job->arity);
    step_define_number(&step, "WIDTH", width);
    step_define_number(&step, "UNROLL", unroll);
    step_define_number(&step, "PEELS", peels);
    step_define_number(&step, "INPUT_ALIGN", aligned ? VECTOR_BYTES : 1);
    return STEP_LAUNCH(context, &step, tensor_value(out), integer_value(chunks),
                       integer_value(columns), ARRAY_VALUE(sources, job->arity),
                       ARRAY_VALUE(maps, map_count));
}

/* The dimension along which a source runs, if the target runs along another; else -1. */
static int turned_axis(const lt_tensor *target, const lt_tensor *source) {
    int last = last_axis(target);
    if (target->stride[last] != 1 || source->stride[last] <= 1 ||
        target->dims.size[last] < SHORTEST_TILE_SIDE)
        return -1;
    for (int axis = 0; axis < last; axis++)
        if (source->stride[axis] == 1 && source->dims.size[axis] >= SHORTEST_TILE_SIDE) return axis;
    return -1;
}

static int tile_side(const lt_tensor *x) {
    return (int)min64(TILE_SIDE_BYTES / lt_dtype_size(x->type), LONGEST_TILE_SIDE);
}

static lt_status launch_tiles(const lt_tensor *target, const lt_tensor *source, int turned) {
    lt_tensor both[] = {*target, *source};
    int last = last_axis(target), element = lt_dtype_size(target->type);
    int wide = tile_side(target), high = tile_side(source);
    int peel = lt_alignment(target) < VECTOR_BYTES ? SECTOR_BYTES : 0;
    tensors_swap_axes(both, 2, turned, last - 1);
    int64_t columns = both->dims.size[last], rows = both->dims.size[last - 1];
    both->dims.size[last] += peel ? peel / element - 1 : 0;
    layout_coarsen(both, 2, last, wide);
    layout_coarsen(both, 2, last - 1, high);
    index_map tiles = layout_map(both, 2);
    lt_step step = step_of("tensor/transpose.cu", "transpose", lt_numel(both), THREADS);
    step_define(&step, "OUT", dtype_device_name(target->type));
    step_define(&step, "A", dtype_device_name(source->type));
    step_define_number(&step, "COLUMNS", wide);
    step_define_number(&step, "ROWS", high);
    step_define_number(&step, "THREADS", THREADS);
    step_define_number(&step, "PEEL", peel);
    step_define_number(&step, "INPUT_ALIGN",
                       lt_alignment(source) < VECTOR_BYTES ? 1 : VECTOR_BYTES);
    return STEP_LAUNCH(tensor_context(target), &step, tensor_value(target), tensor_value(source),
                       integer_value(columns), integer_value(rows), STRUCT_VALUE(tiles));
}

/* From operand `k` on, those that run across the output are first turned into copies. */
static lt_status launch_staged(const map_job *job, map_views *views, int k) {
    int turned = -1;
    while (k < views->count && (turned = turned_axis(views->all, &views->all[k])) < 0) k++;
    if (turned < 0) return launch_chunks(job, views);
    SCOPED_TENSOR copy = {};
    LT_TRY(lt_empty(tensor_context(views->all), &views->all->dims, views->all[k].type, &copy));
    LT_TRY(launch_tiles(&copy, &views->all[k], turned));
    views->all[k] = copy;
    return launch_staged(job, views, k + 1);
}

lt_status map_launch(const map_job *job, const lt_tensor *out) {
    map_views views;
    views.all[0] = *out;
    views.count = job->arity + 1;
    for (int k = 0; k < job->arity; k++) {
        const map_operand *operand = &job->operands[k];
        views.all[k + 1] = (lt_tensor){.type = operand->used, .dims = out->dims};
        if (operand->tensor)
            LT_TRY(tensor_expanded(operand->tensor, &out->dims, &views.all[k + 1]));
    }
    int64_t size = lt_numel(out);
    if (size == 0) return LT_OK;
    layout_sort(views.all, views.count);
    layout_merge(views.all, views.count);
    for (int k = 1; k < views.count; k++)
        if (!views.all[k].storage) views.all[k].stride[0] = 0; /* merging gives one element a 1 */
    int turned =
        strcmp(job->function, "op::copy") == 0 ? turned_axis(views.all, views.all + 1) : -1;
    if (turned >= 0) return launch_tiles(views.all, views.all + 1, turned);
    return size < FEWEST_STAGED ? launch_chunks(job, &views) : launch_staged(job, &views, 1);
}
