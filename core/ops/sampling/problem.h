/* A checked call of lt_sample or lt_verify. Sampling is verifying with no drafts. */
#pragma once

#include "runtime/tensor.h"
#include "sampling/job.h"

typedef struct sample_problem {
    lt_sample_args args;
    bool verifies;
    int64_t sequences, places, vocabulary;
    lt_shape rows; /* the logits' shape without the vocabulary */
    /* Each is a tensor for the sequences, or a number: real before SAMPLE_TOP_K, integer from it
     * on. */
    lt_value settings[SAMPLE_SETTINGS];
    bool seeded, penalised;
} sample_problem;

lt_status sample_problem_check(const lt_sample_args *args, bool verifies, sample_problem *problem);
lt_status sample_setting_check(int setting, double value);
