/* Sampling's plan, and its launches. */
#pragma once

#include "ops/sampling/problem.h"

/* The last dimensions of the logits, the bitmask and the probabilities must have a stride of 1. */
lt_status sample_launch(const sample_problem *problem, const lt_sample_result *result,
                        int64_t *workspace);
