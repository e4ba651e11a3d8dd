/* Launches the elementwise kernel. */
#pragma once

#include "runtime/tensor.h"

typedef struct map_operand {
    lt_dtype used;           /* what the function gets */
    const lt_tensor *tensor; /* NULL for a constant */
    uint64_t constant;       /* the bits of an element of that dtype */
} map_operand;

typedef struct map_job {
    const char *function; /* of tensor/operators.cuh, or of `source` */
    const char *source;
    int arity;
    const map_operand *operands;
} map_job;

/* The operands broadcast to `out`, and overlap it only by being the same view. */
lt_status map_launch(const map_job *job, const lt_tensor *out);
/* A copy or a cast between views that do not overlap. */
lt_status copy_apart(lt_tensor target, lt_tensor source);
