/* One compiled variant of a kernel, loaded on the device. */
#pragma once

#include "jit/arguments.h"
#include "jit/sources.h"
#include "runtime/graph.h"

typedef struct function {
    shared_object object; /* graphs keep it too */
    void *handle;
    function_limits limits;
    signature types;
    char *preamble;
    char *kernel;
    binary nvrtc; /* empty on the simulator until a report is asked for */
} function;

/* Compiles, or finds on disk, `kernel` of `sources` with the #define lines in `preamble`. */
lt_status function_build(lt_context *context, const source_set *sources, const char *preamble,
                         const char *kernel, function **out);
/* `sources` are those that it was built from. */
lt_status function_report(lt_context *context, function *built, const source_set *sources,
                          lt_report *report);
/* Appends the line for "NAME=VALUE" or "NAME". */
void preamble_define(text *preamble, const char *definition, size_t length);
