/* How the delta rule runs: a pure function of shapes and the device. */
#pragma once

#include "ops/delta/problem.h"
#include "ops/workspace.h"

/* The parts of the workspace. The last four are the portable backward pass's. */
enum {
    DELTA_PIECES,
    DELTA_CUTS,
    DELTA_CARRIED,
    DELTA_RECALLS,
    DELTA_PULLS,
    DELTA_NORMS,
    DELTA_ROWS
};
/* The parts of what the forward pass leaves for the backward one. */
enum { DELTA_TRANSITIONS, DELTA_HORIZONS, DELTA_STATES, DELTA_DIGESTS };

typedef struct delta_plan {
    bool chunked;
    int state_groups; /* warpgroups, each with 64 of the state's columns */
    int64_t key_slices, value_slices;
    /* A sequence of `cut_from` tokens or more is cut into parts of at most `part_length`. Lengths
     * may be known only on the device, so the counts are upper bounds. */
    int64_t cut_from, part_length, pieces, cuts;
    /* The backward pass finds a gradient in this many float32 parts, or with 0 writes it itself. */
    int64_t parts[DELTA_INPUTS];
    int row_lanes; /* that share a row of the state in the portable backward pass */
    workspace_layout workspace, saved;
} delta_plan;

lt_status plan_delta(const lt_device *device, const delta_problem *problem, delta_plan *plan);
