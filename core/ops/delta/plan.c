#include "ops/delta/plan.h"

#include <math.h>

#include "runtime/util.h"

enum {
    SHORTEST_CHUNKED = 5,    /* tokens in the average sequence */
    WIDEST_PAIRED_KEY = 128, /* two warpgroups have no registers for more */
    SHORTEST_PART = 512,
    SCAN_STEP_TOKENS = 150 /* that a block gets through while the scan takes one step */
};

/* A part that never forgets its first state is run three times, so fewer parts would lose. The
 * backward pass takes far longer than that, and gains from two. */
static void plan_cuts(const lt_device *device, const delta_problem *p, delta_plan *plan) {
    int64_t tokens = p->batch * p->tokens;
    int64_t at_once = max64(device->multiprocessors / (p->heads * plan->value_slices), 1);
    int64_t length =
        max64(ceil_div(tokens, at_once), (int64_t)sqrt((double)p->tokens * SCAN_STEP_TOKENS));
    length = p->args.part_length > 0 ? max64(p->args.part_length, 2 * (int64_t)DELTA_SAVED_EVERY)
                                     : max64(length, SHORTEST_PART);
    int64_t cut_from = (p->trains ? 3 : 5) * length / 2;
    if (p->tokens < cut_from) return;
    plan->part_length = length;
    plan->cut_from = cut_from;
    plan->cuts =
        p->packed ? tokens / length + tokens / cut_from : p->batch * ceil_div(p->tokens, length);
    plan->pieces = p->packed ? p->sequences + tokens / length : plan->cuts;
}

static int64_t kept_states(const delta_problem *p) {
    return p->heads * (p->packed ? p->tokens / DELTA_SAVED_EVERY + p->sequences
                                 : p->batch * ceil_div(p->tokens, DELTA_SAVED_EVERY));
}

static void plan_backward(const delta_problem *p, delta_plan *plan) {
    plan->row_lanes = (int)min64(ceil_pow2(ceil_div(p->values, 4)), 32);
    int64_t slices = plan->chunked ? plan->value_slices : ceil_div(p->values, 4L * plan->row_lanes);
    for (int i = 0; i < DELTA_INPUTS; i++) {
        if (!p->inputs[i] || i == DELTA_V) continue;
        int64_t parts = slices * (i < DELTA_GATE ? p->heads / max64(p->key_heads, 1) : 1);
        if (!plan->chunked && p->inputs[i]->dims.rank == 3) parts *= p->keys;
        plan->parts[i] = parts > 1 || (i < DELTA_GATE && p->args.l2norm) ? parts : 0;
    }
    if (plan->chunked) return;
    int64_t rows = p->batch * p->tokens * p->heads, *bytes = plan->workspace.bytes;
    bytes[DELTA_RECALLS] = bytes[DELTA_PULLS] = rows * p->values * sizeof(float);
    bytes[DELTA_NORMS] = p->args.l2norm ? 2 * rows * sizeof(float) : 0;
    if (p->tokens > DELTA_SAVED_EVERY)
        bytes[DELTA_ROWS] = kept_states(p) * p->keys * p->values * sizeof(float);
}

lt_status plan_delta(const lt_device *device, const delta_problem *p, delta_plan *plan) {
    bool possible = device->capability == HOPPER && p->args.q->type != LT_FLOAT32;
    if (p->args.method == LT_DELTA_CHUNKS && !possible)
        return BAD_ARGUMENT("the method 'chunks' needs Hopper, and float16 or bfloat16");
    bool pays = p->batch * p->tokens >= SHORTEST_CHUNKED * p->sequences;
    *plan = (delta_plan){.chunked =
                             p->args.method ? p->args.method == LT_DELTA_CHUNKS : possible && pays,
                         .state_groups = p->values > 64 && p->keys <= WIDEST_PAIRED_KEY ? 2 : 1,
                         .cut_from = INT32_MAX,
                         .pieces = p->sequences};
    plan->key_slices = ceil_div(p->keys, 64 * (int64_t)plan->state_groups);
    plan->value_slices = ceil_div(p->values, 64 * (int64_t)plan->state_groups);
    if (plan->chunked && p->heads > 0) plan_cuts(device, p, plan);
    int64_t parts = plan->cuts * p->heads, *bytes = plan->workspace.bytes;
    bytes[DELTA_PIECES] = p->packed || plan->cuts ? plan->pieces * sizeof(delta_piece) : 0;
    bytes[DELTA_CUTS] = plan->cuts * sizeof(delta_piece);
    bytes[DELTA_CARRIED] = parts * p->keys * p->values * sizeof(float);
    if (p->args.d_o) plan_backward(p, plan);

    int64_t slices = p->trains && plan->chunked ? kept_states(p) * plan->value_slices : 0;
    bytes = plan->saved.bytes;
    bytes[DELTA_TRANSITIONS] = parts * p->keys * p->keys * sizeof(float);
    bytes[DELTA_HORIZONS] = parts * plan->key_slices * sizeof(int32_t);
    bytes[DELTA_STATES] =
        slices * round_up(p->keys, 16) * 64 * plan->state_groups * sizeof(uint16_t);
    bytes[DELTA_DIGESTS] = slices * 2 * sizeof(uint32_t);
    return LT_OK;
}
