/* The library's own kernels. A plan's step names a file, a kernel and definitions, and each
 * different step is one variant: an operation puts there only the alignments that change its code.
 */
#pragma once

#include "runtime/tensor.h"
#include "runtime/util.h"

/* A step of `blocks` blocks in a row, without definitions. */
lt_step step_of(const char *file, const char *kernel, int64_t blocks, int threads);
/* Adds NAME=VALUE. The value must hold no space. */
void step_define(lt_step *step, const char *name, const char *value);
/* Makes the last value a list, with this as its next item. */
void step_extend(lt_step *step, const char *value);
void step_define_number(lt_step *step, const char *name, int64_t value);

lt_status step_launch(lt_context *context, const lt_step *step, const lt_value *values, int count);
#define STEP_LAUNCH(context, step, ...)                                                            \
    step_launch(context, step, (const lt_value[]){__VA_ARGS__},                                    \
                COUNT_OF(((const lt_value[]){__VA_ARGS__})))
