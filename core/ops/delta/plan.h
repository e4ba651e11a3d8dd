/* How the delta rule runs: a pure function of shapes and the device. */
#pragma once

#include "ops/delta/problem.h"
#include "ops/workspace.h"

enum { DELTA_PIECES, DELTA_CUTS, DELTA_TRANSITIONS, DELTA_CARRIED, DELTA_HORIZONS };

typedef struct delta_plan {
    bool chunked;
    int state_groups; /* warpgroups, each with 64 of the state's columns */
    int64_t key_slices, value_slices;
    /* A sequence of `cut_from` tokens or more is cut into parts of at most `part_length`. Lengths
     * may be known only on the device, so the counts are upper bounds. */
    int64_t cut_from, part_length, pieces, cuts;
    workspace_layout workspace;
} delta_plan;

lt_status plan_delta(const lt_device *device, const delta_problem *problem, delta_plan *plan);
