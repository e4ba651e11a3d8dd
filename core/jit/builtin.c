#include "jit/builtin.h"

#include <string.h>

#include "jit/disk_cache.h"
#include "jit/launch.h"

enum { TABLE_LISTS = 512 };

typedef struct table_entry {
    struct table_entry *next;
    XXH128_hash_t key;
    function *built;
} table_entry;

lt_step step_of(const char *file, const char *kernel, int64_t blocks, int threads) {
    return (lt_step){.file = file,
                     .kernel = kernel,
                     .shape = {.grid = {blocks, 1, 1}, .block = {threads, 1, 1}}};
}

/* Planning is on every call's path, and snprintf would be most of its time. */
static void append(lt_step *step, char separator, const char *word) {
    char *end = step->defines + step->defines_length,
         *last = step->defines + sizeof step->defines - 1;
    if (end > step->defines && end < last) *end++ = separator;
    while (*word && end < last) *end++ = *word++;
    *end = 0;
    step->defines_length = (int32_t)(end - step->defines);
}

void step_define(lt_step *step, const char *name, const char *value) {
    append(step, ' ', name);
    append(step, '=', value);
}

void step_extend(lt_step *step, const char *value) { append(step, ',', value); }

void step_define_number(lt_step *step, const char *name, int64_t value) {
    char digits[24] = {}, *first = digits + sizeof digits - 1;
    do *--first = (char)('0' + value % 10);
    while (value /= 10);
    step_define(step, name, first);
}

static void table_destroy(lt_context *context, void *state) {
    table_entry **lists = state;
    for (int list = 0; list < TABLE_LISTS; list++)
        for (table_entry *entry; (entry = lists[list]); free(entry)) {
            lists[list] = entry->next;
            object_release(context, &entry->built->object);
        }
    free(lists);
}

#define SCOPED_SOURCES [[gnu::cleanup(sources_free)]] source_set

static lt_status build(lt_context *context, const lt_step *step, function **out) {
    SCOPED_SOURCES sources = {};
    SCOPED_TEXT preamble = {};
    if (step->source) text_print(&preamble, "%s", step->source);
    for (const char *next = step->defines; *next; next += *next == ' ') {
        preamble_define(&preamble, next, strcspn(next, " "));
        next += strcspn(next, " ");
    }
    LT_TRY(text_status(&preamble));
    LT_TRY(sources_from_embedded(&sources, context->backend->compiler, step->file));
    lt_status status = function_build(context, &sources, preamble.data, step->kernel, out);
    if (status != LT_OK && !step->source) error_prefix("%s (%s) ", step->kernel, step->defines);
    return status;
}

static lt_status find(lt_context *context, const lt_step *step, function **out) {
    attachment *table = &context->functions;
    if (!table->state)
        *table = (attachment){calloc(TABLE_LISTS, sizeof(table_entry *)), table_destroy};
    if (!table->state) return NO_HOST_MEMORY();
    /* No two files have a kernel of the same name. */
    uint64_t seed = XXH3_64bits(step->kernel, strlen(step->kernel));
    if (step->source) seed = XXH3_64bits_withSeed(step->source, strlen(step->source), seed);
    XXH128_hash_t key = XXH3_128bits_withSeed(step->defines, step->defines_length, seed);
    table_entry **link = (table_entry **)table->state + key.low64 % TABLE_LISTS;
    while (*link && !XXH128_isEqual((*link)->key, key)) link = &(*link)->next;
    if (!*link) {
        SCOPED table_entry *entry = calloc(1, sizeof *entry);
        if (!entry) return NO_HOST_MEMORY();
        entry->key = key;
        LT_TRY(build(context, step, &entry->built));
        *link = entry;
        entry = nullptr;
    }
    *out = (*link)->built;
    return LT_OK;
}

lt_status step_launch(lt_context *context, const lt_step *step, const lt_value *values, int count) {
    function *built;
    int culprit;
    LT_TRY(launch_shape_check(&context->facts, &step->shape));
    if (context->explaining) {
        context->explaining->steps[context->explaining->step_count++] = *step;
        return LT_OK;
    }
    LT_TRY(find(context, step, &built));
    return function_launch(built, &step->shape, context->current, values, count, &culprit);
}

lt_status lt_step_report(lt_context *context, const lt_step *step, lt_report *report) {
    SCOPED_SOURCES sources = {};
    function *built;
    LT_TRY(find(context, step, &built));
    LT_TRY(sources_from_embedded(&sources, context->backend->compiler, step->file));
    return function_report(context, built, &sources, report);
}
