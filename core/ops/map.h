/* Launches the elementwise kernel. */
#pragma once

#include "runtime/tensor.h"

enum { MAP_MAX_ARITY = 3 };

typedef struct map_operand {
    const lt_tensor *tensor; /* NULL for a constant */
    uint64_t constant;       /* the bits of an element of the compute dtype */
} map_operand;

typedef struct map_job {
    const char *function; /* of tensor/operators.cuh */
    lt_dtype compute;
    int arity; /* with three operands, the first is a condition */
    map_operand operands[MAP_MAX_ARITY];
} map_job;

/* The operands broadcast to `out`, and must not overlap it. */
lt_status map_launch(const map_job *job, const lt_tensor *out);
/* A copy or a cast between views that do not overlap. */
lt_status copy_apart(lt_tensor target, lt_tensor source);
