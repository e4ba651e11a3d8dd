/* The simulator's device memory: poisoned when fresh, and known to the byte. */
#pragma once

#include "backend/sim/module.h"

typedef struct sim_heap {
    text ranges;  /* of address_range, in order of address */
    text foreign; /* of address_range, which may overlap */
    int64_t bytes;
    int poison_file; /* 0 until needed */
} sim_heap;

static const int64_t sim_heap_capacity = (int64_t)4 << 30;

lt_status heap_allocate(sim_heap *heap, size_t bytes, void **address);
void heap_free(sim_heap *heap, void *address);
lt_status heap_adopt(sim_heap *heap, address_range range);
void heap_disown(sim_heap *heap, address_range range);
void heap_close(sim_heap *heap);
/* The allocation that holds the address, or else lies nearest to it; empty if there are none. */
address_range heap_nearest(const sim_heap *heap, const void *address);
/* Fills with bits that are NaN in every floating-point dtype, and large in the integer ones. */
void poison(void *address, size_t bytes);
