#pragma once

#include "tensor/index_map.h"

/* Without a pointer, it is the constant. */
typedef struct map_source {
    const void *pointer;
    unsigned long long constant;
} map_source;
