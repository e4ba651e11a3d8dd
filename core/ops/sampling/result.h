/* The outputs of sampling. */
#pragma once

#include "ops/sampling/problem.h"

void sample_result_release(lt_sample_result *result);
#define SCOPED_RESULT [[gnu::cleanup(sample_result_release)]] lt_sample_result

/* Makes the fields that the call fills in. Steps and stops are the caller's own, or else zeros. */
lt_status sample_result_create(const sample_problem *problem, lt_sample_result *result);
/* Gives every rank of the group its first rank's fields, then hands them over. */
lt_status sample_result_deliver(const sample_problem *problem, lt_sample_result *result,
                                lt_sample_result *out);
