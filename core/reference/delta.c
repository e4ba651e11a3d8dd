/* The delta rule as its recurrence, in float64. */
#include <math.h>
#include <string.h>

#include "ops/delta/problem.h"
#include "reference/doubles.h"

enum { LARGEST_HEAD = 256 };

typedef struct host_arrays {
    double *inputs[DELTA_INPUTS], *output, *states;
    int64_t *offsets;
} host_arrays;

static void arrays_free(host_arrays *arrays) {
    for (int i = 0; i < DELTA_INPUTS; i++) free(arrays->inputs[i]);
    free(arrays->output);
    free(arrays->states);
    free(arrays->offsets);
}

static void normalise(double *rows, int64_t count, int64_t length) {
    for (double *row = rows; row < rows + count; row += length) {
        double squares = 1e-6;
        for (int64_t i = 0; i < length; i++) squares += row[i] * row[i];
        for (int64_t i = 0; i < length; i++) row[i] /= sqrt(squares);
    }
}

static void recall(const delta_problem *p, const double *state, const double *key, double *value) {
    memset(value, 0, p->values * sizeof *value);
    for (int64_t i = 0; i < p->keys; i++)
        for (int64_t j = 0; j < p->values; j++) value[j] += key[i] * state[i * p->values + j];
}

static void remember(const delta_problem *p, double *state, const double *key,
                     const double *value) {
    for (int64_t i = 0; i < p->keys; i++)
        for (int64_t j = 0; j < p->values; j++) state[i * p->values + j] += key[i] * value[j];
}

static void step(const delta_problem *p, const host_arrays *host, double *state, int64_t token,
                 int64_t head) {
    double *const *in = host->inputs, recalled[LARGEST_HEAD];
    int64_t at = token * p->heads + head, key_at = at / (p->heads / p->key_heads) * p->keys;
    const double *k = in[DELTA_K] + key_at, *v = in[DELTA_V] + at * p->values;
    if (p->args.rule == LT_DPLR) recall(p, state, in[DELTA_A] + key_at, recalled);
    for (int64_t i = 0; in[DELTA_GATE] && i < p->keys; i++) {
        double decay = exp(in[DELTA_GATE][p->per_channel ? at * p->keys + i : at]);
        for (int64_t j = 0; j < p->values; j++) state[i * p->values + j] *= decay;
    }
    if (p->args.rule == LT_DPLR) {
        remember(p, state, in[DELTA_B] + key_at, recalled);
        remember(p, state, k, v);
    } else {
        recall(p, state, k, recalled);
        for (int64_t j = 0; j < p->values; j++)
            recalled[j] = in[DELTA_BETA][at] * (v[j] - recalled[j]);
        remember(p, state, k, recalled);
    }
    double *out = host->output + at * p->values;
    recall(p, state, in[DELTA_Q] + key_at, out);
    for (int64_t j = 0; j < p->values; j++) out[j] *= p->scale;
}

static lt_status read_all(const delta_problem *p, host_arrays *host) {
    const lt_delta_args *args = &p->args;
    for (int i = 0; i < DELTA_INPUTS; i++)
        if (p->inputs[i]) LT_TRY(doubles_read(p->inputs[i], &host->inputs[i]));
    for (int64_t i = 0, count = args->gate ? lt_numel(args->gate) : 0; i < count; i++)
        if (host->inputs[DELTA_GATE][i] > 0)
            return BAD_ARGUMENT("a gate is above 0; gates are logarithms");
    for (int i = DELTA_Q; args->l2norm && i <= DELTA_K; i++)
        normalise(host->inputs[i], lt_numel(args->q), p->keys);
    LT_TRY(doubles_zeroed(&args->v->dims, &host->output));
    LT_TRY(args->initial_state ? doubles_read(args->initial_state, &host->states)
                               : doubles_zeroed(&p->state_shape, &host->states));
    if (!(host->offsets = calloc(p->sequences + 1, sizeof(int64_t)))) return NO_HOST_MEMORY();
    if (args->cu_seqlens) LT_TRY(lt_read_wide(args->cu_seqlens, host->offsets));
    for (int64_t i = 0; !args->cu_seqlens && i <= p->sequences; i++)
        host->offsets[i] = p->packed ? args->host_seqlens[i] : i * p->tokens;
    return p->packed ? delta_offsets_check(p, host->offsets) : LT_OK;
}

lt_status lt_delta_reference(const lt_delta_args *args, lt_tensor *output, lt_tensor *state) {
    delta_problem p;
    __attribute__((cleanup(arrays_free))) host_arrays host = {0};
    LT_TRY(delta_problem_check(args, &p));
    LT_TRY(read_all(&p, &host));
    for (int64_t i = 0; i < p.sequences * p.heads; i++)
        for (int64_t token = host.offsets[i / p.heads]; token < host.offsets[i / p.heads + 1];
             token++)
            step(&p, &host, host.states + i * p.keys * p.values, token, i % p.heads);
    SCOPED_TENSOR made = {0};
    LT_TRY(doubles_write(tensor_context(args->q), &args->v->dims, host.output, &made));
    LT_TRY(doubles_write(tensor_context(args->q), &p.state_shape, host.states, state));
    *output = tensor_move(&made);
    return LT_OK;
}
