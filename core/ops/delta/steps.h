/* The delta rule's plan as launches. */
#pragma once

#include "ops/delta/plan.h"

/* What the kernels read and write. Channels have a stride of 1, and each state is contiguous. */
typedef struct delta_tensors {
    const lt_tensor *inputs[DELTA_INPUTS], *offsets, *initial, *output, *final;
} delta_tensors;

lt_status delta_launch(const delta_problem *problem, const delta_plan *plan,
                       const delta_tensors *tensors);
