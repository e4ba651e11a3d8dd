/* Chooses how to find a mode. A pure function of shapes, dtypes, alignments and the device. */
#pragma once

#include "mode/job.h"
#include "ops/mode/problem.h"
#include "ops/workspace.h"

typedef enum mode_method {
    MODE_SORT,
    MODE_COUNTERS,
    MODE_HISTOGRAM,
    MODE_HASH,
    MODE_PARTITION
} mode_method;

/* The parts of the workspace. Those before MODE_HEAVY_KEYS start as zeros. */
enum {
    MODE_TOTALS,
    MODE_FINISHED,
    MODE_STATES,
    MODE_OVERFLOW_COUNT,
    MODE_ROW_TABLES,
    MODE_HEAVY_KEYS,
    MODE_KEYS,
    MODE_STARTS,
    MODE_SCRATCH,
    MODE_WINNERS
};

enum { MODE_MAX_STEPS = 3 };

typedef struct mode_plan {
    mode_method method;
    mode_job job;
    lt_dtype count_dtype; /* of the kernels' counters, which are unsigned */
    int step_count;
    lt_step steps[MODE_MAX_STEPS];
    workspace_layout workspace;
} mode_plan;

void plan_mode(const lt_device *device, const mode_problem *problem, mode_plan *plan);
