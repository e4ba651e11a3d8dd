/* The delta rule's recurrence on the host, in float64. */
#pragma once

#include "ops/delta/problem.h"
#include "reference/doubles.h"

/* With l2norm, q and k are normalised, and `norms` has what each of their rows was divided by. */
typedef struct recurrence {
    delta_problem problem;
    double *inputs[DELTA_INPUTS], *norms[DELTA_K + 1], *states;
    int64_t *offsets;
} recurrence;

/* Once `problem` is checked. */
lt_status recurrence_read(recurrence *rule);
void recurrence_free(recurrence *rule);
#define SCOPED_RECURRENCE [[gnu::cleanup(recurrence_free)]] recurrence

/* value = key' state, and state += key value'. */
void state_recall(const delta_problem *p, const double *state, const double *key, double *value);
void state_remember(const delta_problem *p, double *state, const double *key, const double *value);
/* `at` counts tokens times value heads. */
void recurrence_decay(const recurrence *rule, double *state, int64_t at);
void recurrence_step(const recurrence *rule, double *state, int64_t at);

/* Where that token's row of q, k, a or b starts. */
static inline int64_t key_place(const delta_problem *p, int64_t at) {
    return at / (p->heads / p->key_heads) * p->keys;
}
