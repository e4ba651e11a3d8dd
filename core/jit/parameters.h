/* The names of kernels' parameters, which LT_ALIGN needs before the first compile. Their types
 * come from the compiler. */
#pragma once

#include "jit/sources.h"

typedef struct word {
    const char *start;
    int length;
} word;

typedef struct kernel_definition {
    word name;
    int count;                         /* -1 where the preprocessor decides the list */
    word parameters[LT_MAX_ARGUMENTS]; /* of length 0 where there is no name */
    bool grid_constant[LT_MAX_ARGUMENTS];
} kernel_definition;

/* Appends a kernel_definition for each name of a __global__ function in the user's files. */
lt_status definitions_scan(const source_set *sources, text *definitions);
/* `expression` may have a namespace and template arguments. NULL if it was not seen. */
kernel_definition *definitions_find(const text *definitions, const char *expression);
