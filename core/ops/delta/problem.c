#include "ops/delta/problem.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "runtime/util.h"

enum { MOST_TOKENS = 2000000000, MOST_STATES = 1 << 27 };

const char *delta_input_name(const delta_problem *problem, int input) {
    static const char *const names[DELTA_INPUTS] = {"q", "k", "v", "a", "b", "g", "beta"};
    return problem->args.rule == LT_DPLR && input == DELTA_GATE ? "gk" : names[input];
}

static lt_status check_shape(const lt_tensor *x, lt_shape want, const char *layout) {
    if (shapes_equal(&x->dims, &want)) return LT_OK;
    return BAD_ARGUMENT("expected the shape %s = %s, got %s", layout, shape_show(&want).text,
                        shape_show(&x->dims).text);
}

static lt_status check_heads(const lt_tensor *x, const lt_context *context, const char *layout) {
    LT_TRY(tensor_check(x, context));
    if (!lt_dtype_is_float(x->type) || x->type == LT_FLOAT64)
        return BAD_ARGUMENT("expected float16, bfloat16 or float32, got %s",
                            lt_dtype_name(x->type));
    if (x->dims.rank != 4 || x->dims.size[3] < 1 || x->dims.size[3] > DELTA_LARGEST_HEAD)
        return BAD_ARGUMENT("expected the shape %s with a head size of 1 to %d, got %s", layout,
                            DELTA_LARGEST_HEAD, shape_show(&x->dims).text);
    if (x->dims.size[1] > MOST_TOKENS)
        return BAD_ARGUMENT("expected at most %d tokens, got %" PRId64, MOST_TOKENS,
                            x->dims.size[1]);
    return LT_OK;
}

static lt_status check_input(const delta_problem *p, int input) {
    const lt_tensor *x = p->inputs[input], *q = p->args.q;
    bool dplr = p->args.rule == LT_DPLR, scalar_kind = input >= DELTA_GATE;
    bool belongs = input == DELTA_A || input == DELTA_B ? dplr : input != DELTA_BETA || !dplr;
    if (!belongs) return x ? BAD_ARGUMENT("this rule takes none") : LT_OK;
    if (!x) return input == DELTA_GATE && !p->per_channel ? LT_OK : tensor_check(x, nullptr);
    LT_TRY(tensor_check(x, tensor_context(q)));
    if (x->type != q->type && !(scalar_kind && x->type == LT_FLOAT32))
        return BAD_ARGUMENT("expected %s%s, as q is, got %s", scalar_kind ? "float32 or " : "",
                            lt_dtype_name(q->type), lt_dtype_name(x->type));
    lt_shape shape = {4, {p->batch, p->tokens, p->heads, input == DELTA_V ? p->values : p->keys}};
    if (input == DELTA_V) return check_shape(x, shape, dplr ? "[B, T, H, V]" : "[B, T, HV, V]");
    if (!scalar_kind || dplr) return check_shape(x, q->dims, "[B, T, H, K]");
    shape.rank = input == DELTA_GATE && p->per_channel ? 4 : 3;
    return check_shape(x, shape, shape.rank == 4 ? "[B, T, HV, K]" : "[B, T, HV]");
}

lt_status delta_offsets_check(const delta_problem *problem, const int64_t *offsets) {
    int64_t last = problem->sequences;
    if (offsets[0] != 0 || offsets[last] != problem->tokens)
        return BAD_ARGUMENT("cu_seqlens: expected offsets from 0 to T = %" PRId64 ", got %" PRId64
                            " to %" PRId64,
                            problem->tokens, offsets[0], offsets[last]);
    for (int64_t i = 0; i < last; i++)
        if (offsets[i] > offsets[i + 1])
            return BAD_ARGUMENT("cu_seqlens: offsets must not decrease, and %" PRId64
                                " is followed by %" PRId64,
                                offsets[i], offsets[i + 1]);
    return LT_OK;
}

static lt_status count_sequences(delta_problem *p) {
    const lt_tensor *offsets = p->args.cu_seqlens;
    p->packed = offsets || p->args.host_seqlens;
    p->sequences = p->batch;
    if (!p->packed) return LT_OK;
    if (offsets) {
        LT_TRY(tensor_check(offsets, tensor_context(p->args.q)));
        if (lt_dtype_is_float(offsets->type) || offsets->type == LT_BOOL || offsets->dims.rank != 1)
            return BAD_ARGUMENT("expected integers in one dimension, got %s of shape %s",
                                lt_dtype_name(offsets->type), shape_show(&offsets->dims).text);
    }
    p->sequences = (offsets ? offsets->dims.size[0] : p->args.host_seqlen_count) - 1;
    if (p->sequences < 0) return BAD_ARGUMENT("expected N + 1 offsets, got none");
    if (p->sequences == 0 && p->tokens > 0)
        return BAD_ARGUMENT("one offset leaves no sequence for the tokens");
    return p->batch == 1 ? LT_OK
                         : BAD_ARGUMENT("packed sequences need B = 1, got %" PRId64, p->batch);
}

static lt_status check_like_q(const delta_problem *p, const lt_tensor *x, lt_shape shape,
                              const char *layout) {
    LT_TRY(tensor_check(x, tensor_context(p->args.q)));
    if (x->type != p->args.q->type && x->type != LT_FLOAT32)
        return BAD_ARGUMENT("expected float32 or q's dtype, got %s", lt_dtype_name(x->type));
    return check_shape(x, shape, layout);
}

static lt_status check_initial_state(const delta_problem *p) {
    const lt_tensor *state = p->args.initial_state;
    if (!state) return p->args.inplace ? BAD_ARGUMENT("inplace needs one") : LT_OK;
    LT_TRY(check_like_q(p, state, p->state_shape, "[N, HV, K, V]"));
    if (!p->args.inplace) return LT_OK;
    if (state->type != LT_FLOAT32)
        return BAD_ARGUMENT("inplace needs float32, got %s", lt_dtype_name(state->type));
    return tensor_check_writable(state);
}

lt_status delta_problem_check(const lt_delta_args *args, delta_problem *p) {
    if (!args || (unsigned)args->rule > LT_KDA || (unsigned)args->method > LT_DELTA_TOKENS)
        return BAD_ARGUMENT("expected arguments with a known rule and method");
    LT_TRY_IN(check_heads(args->q, nullptr, "[B, T, H, K]"), "q: ");
    LT_TRY_IN(check_heads(args->v, tensor_context(args->q), "[B, T, HV, V]"), "v: ");
    const int64_t *size = args->q->dims.size;
    bool dplr = args->rule == LT_DPLR;
    *p = (delta_problem){.args = *args,
                         .inputs = {args->q, args->k, args->v, args->a, args->b, args->gate,
                                    args->beta, args->initial_state},
                         .batch = size[0],
                         .tokens = size[1],
                         .key_heads = size[2],
                         .keys = size[3],
                         .heads = dplr ? size[2] : args->v->dims.size[2],
                         .values = args->v->dims.size[3],
                         .trains = args->saved || args->d_o,
                         .per_channel = args->rule != LT_GATED,
                         .scale = args->scale ? *args->scale : 1 / sqrt((double)size[3])};
    if (p->key_heads ? p->heads % p->key_heads : p->heads)
        return BAD_ARGUMENT("v: expected a multiple of q's %" PRId64 " heads, got %" PRId64,
                            p->key_heads, p->heads);
    for (int input = DELTA_K; input < DELTA_INPUTS; input++)
        LT_TRY_IN(check_input(p, input), "%s: ", delta_input_name(p, input));
    if (dplr && args->l2norm) return BAD_ARGUMENT("l2norm: this rule takes none");
    if (!(fabs(p->scale) <= FLT_MAX))
        return BAD_ARGUMENT("scale: expected a number finite in float32, got %g", p->scale);
    if (args->max_align < 0 || args->max_align > 16 || (args->max_align & (args->max_align - 1)))
        return BAD_ARGUMENT("max_align: expected 1, 2, 4, 8 or 16, got %d", args->max_align);
    LT_TRY_IN(count_sequences(p), "cu_seqlens: ");
    if (p->packed && !args->cu_seqlens) LT_TRY(delta_offsets_check(p, args->host_seqlens));
    if (p->sequences > MOST_STATES / max64(p->heads, 1))
        return BAD_ARGUMENT("expected at most 2^27 sequences times heads, got %" PRId64
                            " x %" PRId64,
                            p->sequences, p->heads);
    p->state_shape = (lt_shape){4, {p->sequences, p->heads, p->keys, p->values}};
    LT_TRY_IN(check_initial_state(p), "initial_state: ");
    return LT_OK;
}

lt_status delta_backward_check(const lt_delta_args *args, delta_problem *p) {
    if (args && args->inplace)
        return BAD_ARGUMENT("inplace: the forward call has overwritten the initial state; leave "
                            "inplace out, and give a copy of that state from before the call");
    LT_TRY(delta_problem_check(args, p));
    LT_TRY_IN(check_like_q(p, args->d_o, args->v->dims, "[B, T, HV, V]"), "d_o: ");
    if (args->d_state)
        LT_TRY_IN(check_like_q(p, args->d_state, p->state_shape, "[N, HV, K, V]"), "d_state: ");
    return LT_OK;
}

void delta_gradients_release(delta_gradients *gradients) {
    for (int i = 0; i < DELTA_GRADIENTS; i++) lt_tensor_release(&gradients->all[i]);
}

lt_delta_gradients delta_gradients_move(delta_gradients *gradients) {
    lt_delta_gradients moved = gradients->named;
    *gradients = (delta_gradients){};
    return moved;
}
