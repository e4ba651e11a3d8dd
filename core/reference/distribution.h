/* What sampling draws from, on the host in float64. */
#pragma once

#include "ops/sampling/problem.h"

typedef struct ranked_token {
    double value;
    int64_t id;
} ranked_token;

/* A problem's tensors as doubles, or NULL where it has none. Settings have one for each sequence.
 */
typedef struct sample_inputs {
    const sample_problem *problem;
    double *logits, *allowed, *prompt, *output, *drafts, *draft_probs, *ends,
        *settings[SAMPLE_SETTINGS];
    ranked_token *order; /* room for a row */
} sample_inputs;

lt_status sample_inputs_read(const sample_problem *problem, sample_inputs *inputs);
void sample_inputs_free(sample_inputs *inputs);
#define SCOPED_INPUTS [[gnu::cleanup(sample_inputs_free)]] sample_inputs

/* Sorts `values` into inputs->order, with NaN as minus infinity. */
void rank_tokens(const sample_inputs *inputs, const double *values);
/* Log-odds against the top value: 0 between equal infinities. */
static inline double below_top(double value, double top) { return value == top ? 0 : value - top; }
/* All zeros if there is nothing to draw. */
void row_distribution(const sample_inputs *inputs, int64_t row, double *probabilities);
