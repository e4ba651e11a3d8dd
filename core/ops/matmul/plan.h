/* How a matmul runs: a pure function of shapes, strides, alignments and the device. */
#pragma once

#include "matmul/job.h"
#include "ops/matmul/operand.h"
#include "ops/matmul/tiling.h"
#include "ops/workspace.h"

/* The parts of the workspace. Those of b follow those of a. */
enum { MATMUL_REDO = 0, MATMUL_RANGES = 1, MATMUL_PACKED = 3, MATMUL_PARTIALS = 5 };

typedef struct matmul_plan {
    matmul_problem problem; /* simplified, and perhaps transposed */
    lt_matmul_method method;
    bool split; /* float32 as two planes of float16 */
    matmul_tiling tiling;
    struct matmul_input {
        bool k_major, repacked;
        packed_layout packed;
    } inputs[2];
    packed_layout partials; /* with a plane for each split of K */
    workspace_layout workspace;
} matmul_plan;

lt_status plan_matmul(const lt_device *device, const matmul_problem *problem, matmul_plan *plan);

static inline int k_axis(const lt_tensor *input, int operand) {
    return operand == OPERAND_A ? column_axis(input) : row_axis(input);
}
static inline int major_axis(const lt_tensor *input, int operand, bool k_major) {
    return k_axis(input, k_major ? operand : 1 - operand);
}
