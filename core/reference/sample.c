/* Sampling and verification by sorting, in float64. It has random numbers of its own, so it agrees
 * with the kernels in distribution. */
#include <math.h>
#include <string.h>

#include "ops/sampling/result.h"
#include "reference/distribution.h"
#include "reference/doubles.h"

typedef struct host_result {
    double *tokens, *logprob, *top_ids, *top_logprobs, *accept_num, *step_idx, *stop_flags, *row;
} host_result;

static void host_free(host_result *host) {
    double *all[] = {host->tokens,     host->logprob,  host->top_ids,    host->top_logprobs,
                     host->accept_num, host->step_idx, host->stop_flags, host->row};
    for (int i = 0; i < COUNT_OF(all); i++) free(all[i]);
}

static double uniform(const sample_inputs *in, uint64_t fresh, int64_t row, int stream) {
    const sample_problem *p = in->problem;
    int64_t sequence = row / p->places;
    uint64_t state = fresh,
             parts[] = {0, (uint64_t)in->settings[SAMPLE_POSITION][sequence] + row % p->places,
                        p->settings[SAMPLE_SEED].kind == LT_VALUE_TENSOR ? 0 : sequence + 1,
                        stream};
    memcpy(parts, &in->settings[SAMPLE_SEED][sequence], sizeof *parts);
    for (int i = 0; i < COUNT_OF(parts); i++) state = next_random(&state) ^ parts[i];
    return (double)(next_random(&state) >> 11) * 0x1p-53;
}

static int64_t pick(const double *weights, int64_t size, double share) {
    double total = 0;
    int64_t last = -1;
    for (int64_t id = 0; id < size; id++) total += weights[id];
    total *= share;
    for (int64_t id = 0; id < size && total >= 0; id++)
        if (weights[id] > 0) total -= weights[last = id];
    return last;
}

static int64_t draft_of(const sample_inputs *in, int64_t row) {
    int64_t places = in->problem->places;
    return row % places < places - 1 ? (int64_t)in->drafts[row - row / places] : -1;
}

static int64_t draw(const sample_inputs *in, uint64_t fresh, int64_t row, double *p) {
    int64_t size = in->problem->vocabulary, draft = draft_of(in, row);
    row_distribution(in, row, p);
    int64_t plain = pick(p, size, uniform(in, fresh, row, 0));
    if (!in->draft_probs || draft < 0) return plain;
    const double *q = in->draft_probs + (row - row / in->problem->places) * size;
    if (uniform(in, fresh, row, 1) * q[draft] < p[draft]) return draft;
    for (int64_t id = 0; id < size; id++) p[id] = fmax(p[id] - q[id], 0);
    int64_t corrected = pick(p, size, uniform(in, fresh, row, 2));
    return corrected < 0 ? plain : corrected;
}

static void emit(const sample_inputs *in, int64_t sequence, host_result *out) {
    const sample_problem *p = in->problem;
    double *step = &out->step_idx[sequence], *stop = &out->stop_flags[sequence],
           limit = in->settings[SAMPLE_MAX_LEN][sequence];
    int64_t row = sequence * p->places, end = row + p->places;
    if (*step >= limit) *stop = 1;
    for (bool agrees = true; agrees && !*stop && out->tokens[row] >= 0; row++) {
        out->accept_num[sequence]++;
        *stop = ++*step >= limit;
        for (int64_t i = 0; in->ends && i < lt_numel(p->args.eos); i++)
            *stop = *stop || out->tokens[row] == in->ends[i];
        agrees = out->tokens[row] == (double)draft_of(in, row);
    }
    while (row < end) out->tokens[row++] = -1;
}

static void report(const sample_inputs *in, int64_t row, host_result *out) {
    int64_t size = in->problem->vocabulary, count = in->problem->args.logprobs, finite = 0;
    rank_tokens(in, in->logits + row * size);
    double total = 0, top = in->order->value;
    while (finite < size && in->order[finite].value > -INFINITY)
        total += exp(below_top(in->order[finite++].value, top));
    out->logprob[row] = -INFINITY;
    for (int64_t i = 0; i < max64(finite, count); i++) {
        double logprob = i < finite ? below_top(in->order[i].value, top) - log(total) : -INFINITY;
        if (i < finite && (double)in->order[i].id == out->tokens[row]) out->logprob[row] = logprob;
        if (i >= count) continue;
        out->top_ids[row * count + i] = i < finite ? (double)in->order[i].id : -1;
        out->top_logprobs[row * count + i] = logprob;
    }
}

static lt_status store(const double *values, const lt_tensor *target) {
    SCOPED_TENSOR wide = {};
    LT_TRY(doubles_write(tensor_context(target), &target->dims, values, &wide));
    lt_value source = tensor_value(&wide);
    return lt_copy(target, &source);
}

lt_status lt_sample_reference(const lt_sample_args *args, lt_sample_result *out) {
    sample_problem p;
    SCOPED_INPUTS in = {};
    SCOPED_RESULT result = {};
    [[gnu::cleanup(host_free)]] host_result host = {};
    LT_TRY(sample_problem_check(args, args && args->draft_tokens, &p));
    LT_TRY(sample_inputs_read(&p, &in));
    LT_TRY(sample_result_create(&p, &result));
    const struct {
        lt_tensor *tensor;
        double **values;
        bool updated;
    } fields[] = {{&result.tokens, &host.tokens, false},
                  {&result.logprob, &host.logprob, false},
                  {&result.top_ids, &host.top_ids, false},
                  {&result.top_logprobs, &host.top_logprobs, false},
                  {&result.accept_num, &host.accept_num, false},
                  {&result.step_idx, &host.step_idx, true},
                  {&result.stop_flags, &host.stop_flags, true}};
    for (int i = 0; i < COUNT_OF(fields); i++)
        LT_TRY(fields[i].updated && p.verifies
                   ? doubles_read(fields[i].tensor, fields[i].values)
                   : doubles_zeroed(&fields[i].tensor->dims, fields[i].values));
    LT_TRY(doubles_zeroed(&(lt_shape){1, {p.vocabulary}}, &host.row));

    uint64_t fresh = p.seeded ? 0 : next_random(&tensor_context(args->logits)->generator);
    int64_t rows = shape_numel(&p.rows);
    for (int64_t row = 0; row < rows; row++)
        host.tokens[row] = (double)draw(&in, fresh, row, host.row);
    for (int64_t sequence = 0; p.verifies && sequence < p.sequences; sequence++)
        emit(&in, sequence, &host);
    for (int64_t row = 0; args->logprobs >= 0 && row < rows; row++) report(&in, row, &host);
    for (int i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].tensor->storage) LT_TRY(store(*fields[i].values, fields[i].tensor));
    return sample_result_deliver(&p, &result, out);
}
