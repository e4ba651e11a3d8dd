/* The delta rule's forward pass, in float64. */
#include "reference/recurrence.h"

lt_status lt_delta_reference(const lt_delta_args *args, lt_tensor *output, lt_tensor *state) {
    SCOPED_RECURRENCE rule = {};
    SCOPED double *outputs = nullptr;
    const delta_problem *p = &rule.problem;
    LT_TRY(delta_problem_check(args, &rule.problem));
    LT_TRY(recurrence_read(&rule));
    LT_TRY(doubles_zeroed(&args->v->dims, &outputs));
    for (int64_t i = 0; i < p->sequences * p->heads; i++) {
        double *matrix = rule.states + i * p->keys * p->values;
        for (int64_t t = rule.offsets[i / p->heads]; t < rule.offsets[i / p->heads + 1]; t++) {
            int64_t at = t * p->heads + i % p->heads;
            double *out = outputs + at * p->values;
            recurrence_step(&rule, matrix, at);
            state_recall(p, matrix, rule.inputs[DELTA_Q] + key_place(p, at), out);
            for (int64_t j = 0; j < p->values; j++) out[j] *= p->scale;
        }
    }
    SCOPED_TENSOR made = {};
    LT_TRY(doubles_write(tensor_context(args->q), &args->v->dims, outputs, &made));
    LT_TRY(doubles_write(tensor_context(args->q), &p->state_shape, rule.states, state));
    *output = tensor_move(&made);
    return LT_OK;
}
