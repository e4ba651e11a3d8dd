/* Integer helpers, settings, and host memory that is freed when its variable leaves scope. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline void free_pointer_at(void *variable) { free(*(void **)variable); }
#define SCOPED [[gnu::cleanup(free_pointer_at)]]

static inline int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t clamp64(int64_t x, int64_t low, int64_t high) {
    return min64(max64(x, low), high);
}
static inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
static inline int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}
static inline int ceil_log2(int64_t x) { return x <= 1 ? 0 : 64 - __builtin_clzll(x - 1); }
static inline int64_t ceil_pow2(int64_t x) { return (int64_t)1 << ceil_log2(x); }

/* SplitMix64: advances `state` and returns its next well-mixed value. */
static inline uint64_t next_random(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15u;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
    return z ^ (z >> 31);
}

/* An environment variable, or NULL if it is unset or empty. */
static inline const char *setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : nullptr;
}
