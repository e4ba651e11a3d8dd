/* The delta rule's backward pass, in float64: the chain rule on each step of the recurrence. */
#include <math.h>
#include <string.h>

#include "reference/recurrence.h"

typedef struct backward_pass {
    recurrence rule;
    double *d_o, *d[DELTA_GRADIENTS]; /* the initial state's starts as the final state's */
    int64_t span;                     /* tokens between the states in `marks` */
    double *marks, *states;           /* the latter for each token of one span, and its end */
} backward_pass;

static void pass_free(backward_pass *pass) {
    recurrence_free(&pass->rule);
    for (int i = 0; i < DELTA_GRADIENTS; i++) free(pass->d[i]);
    free(pass->d_o);
    free(pass->marks);
    free(pass->states);
}

static double dot(const double *x, const double *y, int64_t length) {
    double sum = 0;
    for (int64_t i = 0; i < length; i++) sum += x[i] * y[i];
    return sum;
}

/* key += state value */
static void add_product(const delta_problem *p, double *key, const double *state,
                        const double *value) {
    for (int64_t i = 0; i < p->keys; i++) key[i] += dot(state + i * p->values, value, p->values);
}

static void add_to_gate(backward_pass *pass, int64_t at, const double *decayed,
                        const double *gradient) {
    const delta_problem *p = &pass->rule.problem;
    for (int64_t i = 0; pass->d[DELTA_GATE] && i < p->keys; i++)
        pass->d[DELTA_GATE][p->per_channel ? at * p->keys + i : at] +=
            dot(decayed + i * p->values, gradient + i * p->values, p->values);
}

/* These take `gradient` from the state after a token to the state before it. */
static void dplr_back(backward_pass *pass, int64_t at, const double *before, const double *decayed,
                      double *gradient) {
    const delta_problem *p = &pass->rule.problem;
    double *const *in = pass->rule.inputs, recalled[DELTA_LARGEST_HEAD], pulled[DELTA_LARGEST_HEAD];
    int64_t key = key_place(p, at), value = at * p->values;
    state_recall(p, before, in[DELTA_A] + key, recalled);
    state_recall(p, gradient, in[DELTA_B] + key, pulled);
    state_recall(p, gradient, in[DELTA_K] + key, pass->d[DELTA_V] + value);
    add_product(p, pass->d[DELTA_K] + key, gradient, in[DELTA_V] + value);
    add_product(p, pass->d[DELTA_B] + key, gradient, recalled);
    add_product(p, pass->d[DELTA_A] + key, before, pulled);
    add_to_gate(pass, at, decayed, gradient);
    recurrence_decay(&pass->rule, gradient, at);
    state_remember(p, gradient, in[DELTA_A] + key, pulled);
}

static void kda_back(backward_pass *pass, int64_t at, const double *decayed, double *gradient) {
    const delta_problem *p = &pass->rule.problem;
    double *const *in = pass->rule.inputs, written[DELTA_LARGEST_HEAD], pulled[DELTA_LARGEST_HEAD];
    int64_t key = key_place(p, at), value = at * p->values;
    state_recall(p, decayed, in[DELTA_K] + key, written);
    state_recall(p, gradient, in[DELTA_K] + key, pulled);
    for (int64_t j = 0; j < p->values; j++) {
        double missing = in[DELTA_V][value + j] - written[j], beta = in[DELTA_BETA][at];
        pass->d[DELTA_BETA][at] += missing * pulled[j];
        pass->d[DELTA_V][value + j] = beta * pulled[j];
        written[j] = beta * missing, pulled[j] *= -beta;
    }
    add_product(p, pass->d[DELTA_K] + key, gradient, written);
    add_product(p, pass->d[DELTA_K] + key, decayed, pulled);
    state_remember(p, gradient, in[DELTA_K] + key, pulled);
    add_to_gate(pass, at, decayed, gradient);
    recurrence_decay(&pass->rule, gradient, at);
}

/* `before` is followed by the state after the token, which is not needed again. */
static void step_back(backward_pass *pass, int64_t at, double *before, double *gradient) {
    const delta_problem *p = &pass->rule.problem;
    double *after = before + p->keys * p->values, *d_out = pass->d_o + at * p->values;
    for (int64_t j = 0; j < p->values; j++) d_out[j] *= p->scale;
    add_product(p, pass->d[DELTA_Q] + key_place(p, at), after, d_out);
    state_remember(p, gradient, pass->rule.inputs[DELTA_Q] + key_place(p, at), d_out);
    double *decayed = memcpy(after, before, p->keys * p->values * sizeof *after);
    recurrence_decay(&pass->rule, decayed, at);
    if (p->args.rule == LT_DPLR) dplr_back(pass, at, before, decayed, gradient);
    else kda_back(pass, at, decayed, gradient);
}

static void run_state(backward_pass *pass, int64_t index) {
    const recurrence *rule = &pass->rule;
    int64_t heads = rule->problem.heads, size = rule->problem.keys * rule->problem.values;
    int64_t begin = rule->offsets[index / heads], length = rule->offsets[index / heads + 1] - begin;
    int64_t first = begin * heads + index % heads;
    double *state = rule->states + index * size;
    for (int64_t t = 0; t < length; t++) {
        if (t % pass->span == 0)
            memcpy(pass->marks + t / pass->span * size, state, size * sizeof *state);
        recurrence_step(rule, state, first + t * heads);
    }
    for (int64_t mark = ceil_div(length, pass->span) - 1; mark >= 0; mark--) {
        int64_t start = mark * pass->span, count = min64(length - start, pass->span);
        state = memcpy(pass->states, pass->marks + mark * size, size * sizeof *state);
        for (int64_t t = start; t < start + count; t++) {
            state = memcpy(state + size, state, size * sizeof *state);
            recurrence_step(rule, state, first + t * heads);
        }
        for (int64_t i = count - 1; i >= 0; i--)
            step_back(pass, first + (start + i) * heads, pass->states + i * size,
                      pass->d[DELTA_INITIAL] + index * size);
    }
}

static void through_norms(backward_pass *pass, int input) {
    const delta_problem *p = &pass->rule.problem;
    for (int64_t row = 0; row < p->batch * p->tokens * p->key_heads; row++) {
        double *unit = pass->rule.inputs[input] + row * p->keys,
               *d = pass->d[input] + row * p->keys;
        double along = dot(unit, d, p->keys);
        for (int64_t i = 0; i < p->keys; i++)
            d[i] = (d[i] - along * unit[i]) / pass->rule.norms[input][row];
    }
}

static lt_status read_pass(backward_pass *pass) {
    const delta_problem *p = &pass->rule.problem;
    LT_TRY(recurrence_read(&pass->rule));
    LT_TRY(doubles_read(p->args.d_o, &pass->d_o));
    for (int i = 0; i < DELTA_INPUTS; i++)
        if (p->inputs[i]) LT_TRY(doubles_zeroed(&p->inputs[i]->dims, &pass->d[i]));
    LT_TRY(p->args.d_state ? doubles_read(p->args.d_state, &pass->d[DELTA_INITIAL])
                           : doubles_zeroed(&p->state_shape, &pass->d[DELTA_INITIAL]));
    pass->span = (int64_t)sqrt((double)p->tokens) + 1;
    lt_shape kept = {3, {pass->span + 1, p->keys, p->values}};
    return doubles_zeroed(&kept, &pass->marks) ?: doubles_zeroed(&kept, &pass->states);
}

lt_status lt_delta_backward_reference(const lt_delta_args *args, lt_delta_gradients *gradients) {
    [[gnu::cleanup(pass_free)]] backward_pass pass = {};
    const delta_problem *p = &pass.rule.problem;
    LT_TRY(delta_backward_check(args, &pass.rule.problem));
    LT_TRY(read_pass(&pass));
    for (int64_t i = 0; i < p->sequences * p->heads; i++) run_state(&pass, i);
    for (int i = DELTA_Q; args->l2norm && i <= DELTA_K; i++) through_norms(&pass, i);
    SCOPED_GRADIENTS made = {};
    for (int i = 0; i < DELTA_GRADIENTS; i++)
        if (p->inputs[i])
            LT_TRY(doubles_write(tensor_context(args->q), &p->inputs[i]->dims, pass.d[i],
                                 &made.all[i]));
    *gradients = delta_gradients_move(&made);
    return LT_OK;
}
