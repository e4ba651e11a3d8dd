/* One call of the delta rule, in either direction: the tensors that its kernels use, and what they
 * all are told. */
#pragma once

#include "jit/builtin.h"
#include "ops/delta/plan.h"

/* The tensors that kernels read, after the inputs and the initial state. */
enum { DELTA_OFFSETS = DELTA_INITIAL + 1, DELTA_D_O, DELTA_D_STATE, DELTA_GIVEN };

typedef struct delta_call {
    delta_problem problem;
    delta_plan plan;
    lt_context *context;
    /* The user's tensors, or copies: channels have a stride of 1, and each state is contiguous. */
    const lt_tensor *given[DELTA_GIVEN];
    lt_tensor copies[DELTA_GIVEN];
    int64_t temporary_bytes; /* beside the plan's */
    workspace space, saved;
    delta_job job;
} delta_call;

/* Once `problem` is checked: plans, copies what kernels cannot read, and lists the pieces. */
lt_status delta_call_open(delta_call *call);
void delta_call_close(delta_call *call);
#define SCOPED_CALL [[gnu::cleanup(delta_call_close)]] delta_call

static inline bool delta_has_work(const delta_call *call) {
    return call->problem.sequences * call->problem.heads > 0;
}
/* All that the layout of the saved work depends on, for a user to read. */
void delta_describe(const delta_call *call, lt_delta_saved *saved);
delta_strides delta_strides_of(const lt_tensor *x, int head_axis);

/* Steps with the definitions that their kind of kernel takes. */
lt_step delta_rule_step(const delta_call *call, const char *file, const char *kernel,
                        int64_t blocks, int threads);
lt_step delta_share_step(const delta_call *call, const char *file, const char *kernel,
                         const lt_tensor *final);
lt_step delta_chunk_step(const delta_call *call, const char *file, const char *kernel,
                         int64_t each_head, int preparing_warps, int64_t shared);

#define GIVEN(index) tensor_value(call->given[index])
#define PART(part, dtype) workspace_part(&call->space, part, dtype)
#define SAVED(part, dtype) workspace_part(&call->saved, part, dtype)
#define DELTA_ARGUMENTS                                                                            \
    GIVEN(DELTA_Q), GIVEN(DELTA_K), GIVEN(DELTA_V), GIVEN(DELTA_A), GIVEN(DELTA_B),                \
        GIVEN(DELTA_GATE), GIVEN(DELTA_BETA), GIVEN(DELTA_INITIAL), PART(DELTA_PIECES, LT_UINT8)

/* Without an output and a final state, it runs only for what the backward pass needs. */
lt_status delta_launch_forward(delta_call *call, const lt_tensor *output, const lt_tensor *final);
lt_status delta_launch_scan(delta_call *call, bool reverse, const lt_tensor *final);
lt_status delta_run_backward(delta_call *call, delta_gradients *gradients);
