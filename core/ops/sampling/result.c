#include "ops/sampling/result.h"

#include "ops/workspace.h"
#include "runtime/util.h"

/* Every member of a result is a tensor, so a new one cannot be left out of the broadcast. */
enum { FIELDS = sizeof(lt_sample_result) / sizeof(lt_tensor) };

static lt_tensor *field(lt_sample_result *result, int index) {
    return (lt_tensor *)((char *)result + index * sizeof(lt_tensor));
}

void sample_result_release(lt_sample_result *result) {
    for (int i = 0; i < FIELDS; i++) lt_tensor_release(field(result, i));
}

static lt_status given_or_zeros(lt_context *context, const lt_tensor *given, const lt_shape *shape,
                                lt_dtype dtype, lt_tensor *out) {
    lt_value zero = integer_value(0);
    if (given) return *out = tensor_share(given), LT_OK;
    LT_TRY(step_tensor(context, shape, dtype, out));
    return lt_copy(out, &zero);
}

lt_status sample_result_create(const sample_problem *p, lt_sample_result *result) {
    lt_context *context = tensor_context(p->args.logits);
    lt_shape each = vector_shape(p->sequences), top = p->rows;
    top.size[top.rank++] = p->args.logprobs;
    LT_TRY(step_tensor(context, &p->rows, LT_INT64, &result->tokens));
    if (p->args.logprobs >= 0) {
        LT_TRY(step_tensor(context, &p->rows, LT_FLOAT32, &result->logprob));
        LT_TRY(step_tensor(context, &top, LT_INT64, &result->top_ids));
        LT_TRY(step_tensor(context, &top, LT_FLOAT32, &result->top_logprobs));
    }
    if (!p->verifies) return LT_OK;
    LT_TRY(step_tensor(context, &each, LT_INT32, &result->accept_num));
    LT_TRY(given_or_zeros(context, p->args.step_idx, &each, LT_INT64, &result->step_idx));
    return given_or_zeros(context, p->args.stop_flags, &each, LT_BOOL, &result->stop_flags);
}

lt_status sample_result_deliver(const sample_problem *problem, lt_sample_result *result,
                                lt_sample_result *out) {
    const lt_tensor *present[FIELDS];
    int count = 0;
    for (int i = 0; i < FIELDS; i++)
        if (field(result, i)->storage) present[count++] = field(result, i);
    if (problem->args.group)
        LT_TRY_IN(lt_broadcast(problem->args.group, present, count, 0), "group: ");
    *out = *result;
    *result = (lt_sample_result){};
    return LT_OK;
}
