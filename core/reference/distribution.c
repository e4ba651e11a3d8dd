#include "reference/distribution.h"

#include <math.h>
#include <string.h>

#include "reference/doubles.h"

static lt_status read_optional(const lt_tensor *x, double **values) {
    return x ? doubles_read(x, values) : LT_OK;
}

static lt_status read_ids(const sample_problem *p, const lt_tensor *x, double **ids) {
    LT_TRY(read_optional(x, ids));
    for (int64_t i = 0, count = x ? lt_numel(x) : 0; i < count; i++)
        if ((*ids)[i] < -1 || (*ids)[i] >= (double)p->vocabulary)
            return BAD_ARGUMENT("the token id %g is neither -1 nor in the vocabulary", (*ids)[i]);
    return LT_OK;
}

lt_status sample_inputs_read(const sample_problem *p, sample_inputs *in) {
    in->problem = p;
    LT_TRY(doubles_read(p->args.logits, &in->logits));
    LT_TRY(read_optional(p->args.allowed, &in->allowed));
    LT_TRY(read_ids(p, p->args.prompt_tokens, &in->prompt));
    LT_TRY(read_ids(p, p->args.output_tokens, &in->output));
    LT_TRY(read_ids(p, p->args.draft_tokens, &in->drafts));
    LT_TRY(read_optional(p->args.draft_probs, &in->draft_probs));
    LT_TRY(read_optional(p->args.eos, &in->ends));
    lt_shape each = vector_shape(p->sequences);
    for (int i = 0; i < SAMPLE_SETTINGS; i++) {
        const lt_value *given = &p->settings[i];
        LT_TRY(given->kind == LT_VALUE_TENSOR ? doubles_read(given->tensor, &in->settings[i])
                                              : doubles_zeroed(&each, &in->settings[i]));
        for (int64_t sequence = 0; sequence < p->sequences; sequence++) {
            if (given->kind != LT_VALUE_TENSOR)
                in->settings[i][sequence] = i < SAMPLE_TOP_K ? given->real : (double)given->integer;
            LT_TRY(sample_setting_check(i, in->settings[i][sequence]));
        }
    }
    return (in->order = calloc(p->vocabulary + 1, sizeof *in->order)) ? LT_OK : NO_HOST_MEMORY();
}

void sample_inputs_free(sample_inputs *in) {
    void *all[] = {in->logits, in->allowed,     in->prompt, in->output,
                   in->drafts, in->draft_probs, in->ends,   in->order};
    for (int i = 0; i < COUNT_OF(all); i++) free(all[i]);
    for (int i = 0; i < SAMPLE_SETTINGS; i++) free(in->settings[i]);
}

static int compare_tokens(const void *first, const void *second) {
    const ranked_token *a = first, *b = second;
    return a->value != b->value ? (a->value < b->value ? 1 : -1)
                                : (a->id > b->id) - (a->id < b->id);
}

void rank_tokens(const sample_inputs *in, const double *values) {
    for (int64_t id = 0; id < in->problem->vocabulary; id++)
        in->order[id] = (ranked_token){isnan(values[id]) ? -INFINITY : values[id], id};
    qsort(in->order, in->problem->vocabulary, sizeof *in->order, compare_tokens);
}

static void tally(const lt_tensor *x, const double *ids, int64_t sequence, int64_t most,
                  double each, double *counts) {
    for (int64_t i = 0; x && i < min64(x->dims.size[1], most); i++) {
        int64_t id = (int64_t)ids[sequence * x->dims.size[1] + i];
        if (id >= 0) counts[id] = each < 1 ? each : counts[id] + each;
    }
}

static void adjust_logits(const sample_inputs *in, int64_t row, double *values) {
    const sample_problem *p = in->problem;
    int64_t sequence = row / p->places;
    /* First a count for each token, with a half for one in the prompt. */
    memset(values, 0, p->vocabulary * sizeof *values);
    tally(p->args.prompt_tokens, in->prompt, sequence, INT64_MAX, 0.5, values);
    tally(p->args.output_tokens, in->output, sequence, INT64_MAX, 1, values);
    tally(p->args.draft_tokens, in->drafts, sequence, row % p->places, 1, values);
    double repetition = in->settings[SAMPLE_REPETITION][sequence];
    for (int64_t id = 0; id < p->vocabulary; id++) {
        double x = in->logits[row * p->vocabulary + id], times = floor(values[id]);
        if (values[id] > 0) x = x > 0 ? x / repetition : x * repetition;
        if (times > 0)
            x -= in->settings[SAMPLE_FREQUENCY][sequence] * times +
                 in->settings[SAMPLE_PRESENCE][sequence];
        bool allowed =
            !in->allowed ||
            (int64_t)in->allowed[row * ceil_div(p->vocabulary, 32) + id / 32] >> id % 32 & 1;
        values[id] = allowed ? x : -INFINITY;
    }
}

void row_distribution(const sample_inputs *in, int64_t row, double *probabilities) {
    int64_t size = in->problem->vocabulary, sequence = row / in->problem->places, kept = 0,
            used = 0;
    double temperature = in->settings[SAMPLE_TEMPERATURE][sequence],
           top_p = in->settings[SAMPLE_TOP_P][sequence];
    double k = temperature == 0 ? 1 : in->settings[SAMPLE_TOP_K][sequence], total = 0, prefix = 0;
    adjust_logits(in, row, probabilities);
    rank_tokens(in, probabilities);
    memset(probabilities, 0, size * sizeof *probabilities);
    ranked_token *order = in->order;
    for (double top = order->value;
         kept < size && (k == 0 || (double)kept < k) && order[kept].value > -INFINITY; kept++) {
        double weight = kept ? exp(below_top(order[kept].value, top) / temperature) : 1;
        if (weight < in->settings[SAMPLE_MIN_P][sequence]) break;
        total += order[kept].value = weight;
    }
    while (used < kept && (used == 0 || top_p == 1 || prefix < top_p * total * (1 - 1e-12)))
        prefix += order[used++].value;
    for (int64_t i = 0; i < used; i++) probabilities[order[i].id] = order[i].value / prefix;
}

lt_status lt_sample_distribution(const lt_sample_args *args, lt_tensor *out) {
    sample_problem problem;
    SCOPED_INPUTS inputs = {};
    SCOPED double *all = nullptr;
    LT_TRY(sample_problem_check(args, args && args->draft_tokens, &problem));
    LT_TRY(sample_inputs_read(&problem, &inputs));
    LT_TRY(doubles_zeroed(&problem.args.logits->dims, &all));
    for (int64_t row = 0; row < shape_numel(&problem.rows); row++)
        row_distribution(&inputs, row, all + row * problem.vocabulary);
    return doubles_write(tensor_context(problem.args.logits), &problem.args.logits->dims, all, out);
}
