/* A compiled kernel loaded into this process. */
#pragma once

#include "backend/backend.h"
#include "sim/host.h"

enum { SIM_MAX_CLUSTER = 8 };

typedef struct address_range {
    const char *start;
    size_t size;
} address_range;

static inline bool range_holds(address_range range, const void *address, size_t size) {
    size_t offset = (uintptr_t)address - (uintptr_t)range.start;
    return offset < range.size && size <= range.size - offset;
}

/* Each block of a cluster runs in a copy of its own, and so has its own shared memory. */
typedef struct module_copy {
    void *library;
    sim_module *module;
    address_range image; /* constants and __device__ variables */
} module_copy;

typedef struct sim_function {
    text name;
    text image;
    /* Shared memory is the module's thread-local block: static variables, then the dynamic buffer.
     * `is_static` has a flag for each byte before that buffer. */
    size_t dynamic_offset;
    bool *is_static;
    module_copy copies[SIM_MAX_CLUSTER];
} sim_function;

lt_status sim_function_load(const binary *code, sim_function **out, function_limits *limits);
void sim_function_unload(sim_function *loaded);
lt_status sim_function_copy(sim_function *loaded, int rank, module_copy **copy);
