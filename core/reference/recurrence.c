#include "reference/recurrence.h"

#include <math.h>
#include <string.h>

void recurrence_free(recurrence *rule) {
    for (int i = 0; i < DELTA_INPUTS; i++) free(rule->inputs[i]);
    for (int i = 0; i < COUNT_OF(rule->norms); i++) free(rule->norms[i]);
    free(rule->states);
    free(rule->offsets);
}

static lt_status normalise(const lt_shape *shape, double *rows, double **norms) {
    lt_shape heads = shape_without(shape, 3);
    int64_t length = shape->size[3];
    LT_TRY(doubles_zeroed(&heads, norms));
    for (int64_t row = 0; row < shape_numel(&heads); row++, rows += length) {
        double squares = 1e-6;
        for (int64_t i = 0; i < length; i++) squares += rows[i] * rows[i];
        (*norms)[row] = sqrt(squares);
        for (int64_t i = 0; i < length; i++) rows[i] /= (*norms)[row];
    }
    return LT_OK;
}

void state_recall(const delta_problem *p, const double *state, const double *key, double *value) {
    memset(value, 0, p->values * sizeof *value);
    for (int64_t i = 0; i < p->keys; i++)
        for (int64_t j = 0; j < p->values; j++) value[j] += key[i] * state[i * p->values + j];
}

void state_remember(const delta_problem *p, double *state, const double *key, const double *value) {
    for (int64_t i = 0; i < p->keys; i++)
        for (int64_t j = 0; j < p->values; j++) state[i * p->values + j] += key[i] * value[j];
}

void recurrence_decay(const recurrence *rule, double *state, int64_t at) {
    const delta_problem *p = &rule->problem;
    const double *gates = rule->inputs[DELTA_GATE];
    for (int64_t i = 0; gates && i < p->keys; i++) {
        double decay = exp(gates[p->per_channel ? at * p->keys + i : at]);
        for (int64_t j = 0; j < p->values; j++) state[i * p->values + j] *= decay;
    }
}

void recurrence_step(const recurrence *rule, double *state, int64_t at) {
    const delta_problem *p = &rule->problem;
    double *const *in = rule->inputs, recalled[DELTA_LARGEST_HEAD];
    const double *k = in[DELTA_K] + key_place(p, at), *v = in[DELTA_V] + at * p->values;
    if (p->args.rule == LT_DPLR) {
        state_recall(p, state, in[DELTA_A] + key_place(p, at), recalled);
        recurrence_decay(rule, state, at);
        state_remember(p, state, in[DELTA_B] + key_place(p, at), recalled);
        state_remember(p, state, k, v);
        return;
    }
    recurrence_decay(rule, state, at);
    state_recall(p, state, k, recalled);
    for (int64_t j = 0; j < p->values; j++) recalled[j] = in[DELTA_BETA][at] * (v[j] - recalled[j]);
    state_remember(p, state, k, recalled);
}

lt_status recurrence_read(recurrence *rule) {
    const delta_problem *p = &rule->problem;
    const lt_delta_args *args = &p->args;
    for (int i = 0; i < DELTA_INPUTS; i++)
        if (p->inputs[i]) LT_TRY(doubles_read(p->inputs[i], &rule->inputs[i]));
    for (int64_t i = 0, count = args->gate ? lt_numel(args->gate) : 0; i < count; i++)
        if (rule->inputs[DELTA_GATE][i] > 0)
            return BAD_ARGUMENT("a gate is above 0; gates are logarithms");
    for (int i = DELTA_Q; args->l2norm && i <= DELTA_K; i++)
        LT_TRY(normalise(&args->q->dims, rule->inputs[i], &rule->norms[i]));
    LT_TRY(args->initial_state ? doubles_read(args->initial_state, &rule->states)
                               : doubles_zeroed(&p->state_shape, &rule->states));
    if (!(rule->offsets = calloc(p->sequences + 1, sizeof(int64_t)))) return NO_HOST_MEMORY();
    if (args->cu_seqlens) LT_TRY(lt_read_wide(args->cu_seqlens, rule->offsets));
    for (int64_t i = 0; !args->cu_seqlens && i <= p->sequences; i++)
        rule->offsets[i] = p->packed ? args->host_seqlens[i] : i * p->tokens;
    return p->packed ? delta_offsets_check(p, rule->offsets) : LT_OK;
}
