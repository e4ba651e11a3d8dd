// The way to the simulator, and the functions that the compiler's sanitizers call.
#pragma once

typedef unsigned long size_t;
typedef long ptrdiff_t;

#include "sim/host.h"

#define SIM_UNCHECKED __attribute__((no_sanitize("kernel-address", "undefined")))

extern "C" __attribute__((visibility("protected"))) sim_module lt_sim_module;

namespace lt::sim {

SIM_UNCHECKED inline const sim_host &host() { return lt_sim_module.host; }

#define SIM_CALL(function, ...) lt_sim_module.host.function(lt_sim_module.run, ##__VA_ARGS__)
#define SIM_FAULT(...) (SIM_CALL(fault, __VA_ARGS__), __builtin_unreachable())

SIM_UNCHECKED __attribute__((always_inline)) inline void access(const void *address, size_t size,
                                                                bool writes) {
    if (size_t((const char *)address - lt_sim_module.stack) > lt_sim_module.stack_bytes - size ||
        size > lt_sim_module.stack_bytes)
        SIM_CALL(access, address, size, writes);
}

SIM_UNCHECKED inline void require_alignment(const volatile void *address, size_t bytes,
                                            const char *what) {
    size_t number = size_t(address);
    if (number % bytes)
        SIM_FAULT("misaligned address: %s needs %zu-byte alignment, and %p has %zu", what, bytes,
                  address, number & -number);
}

struct location {
    const char *file;
    unsigned line, column;
};

struct mismatch {
    location where;
    const char *type; // its name starts four bytes in
    unsigned char log_alignment;
};

} // namespace lt::sim

#define SIM_HOOK extern "C" SIM_UNCHECKED void
#define SIM_ACCESS_HOOKS(name, size, ...)                                                          \
    SIM_HOOK __asan_load##name##_noabort(void *p, ##__VA_ARGS__) { lt::sim::access(p, size, 0); }  \
    SIM_HOOK __asan_store##name##_noabort(void *p, ##__VA_ARGS__) { lt::sim::access(p, size, 1); }
SIM_ACCESS_HOOKS(1, 1)
SIM_ACCESS_HOOKS(2, 2)
SIM_ACCESS_HOOKS(4, 4)
SIM_ACCESS_HOOKS(8, 8)
SIM_ACCESS_HOOKS(16, 16)
SIM_ACCESS_HOOKS(N, size, long size)
SIM_HOOK __asan_handle_no_return() {}

SIM_HOOK __ubsan_handle_type_mismatch_v1(void *data, void *address) {
    auto *report = (lt::sim::mismatch *)data;
    SIM_FAULT("misaligned address: %s at %s:%u needs %d-byte alignment, and %p has %zu",
              report->type + 4, report->where.file, report->where.line, 1 << report->log_alignment,
              address, size_t(address) & -size_t(address));
}

SIM_HOOK __ubsan_handle_out_of_bounds(void *data, void *index) {
    auto *report = (lt::sim::mismatch *)data;
    SIM_FAULT("out of bounds: index %d of %s at %s:%u", int(size_t(index)), report->type + 4,
              report->where.file, report->where.line);
}

SIM_HOOK __ubsan_handle_divrem_overflow(void *data, void *, void *) {
    auto *where = (lt::sim::location *)data;
    SIM_FAULT("integer division by zero at %s:%u", where->file, where->line);
}
