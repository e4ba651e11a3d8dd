#include "jit/function.h"

#include <string.h>

#include "jit/disk_cache.h"
#include "runtime/util.h"

void preamble_define(text *preamble, const char *definition, size_t length) {
    const char *equals = memchr(definition, '=', length);
    int name = (int)(equals ? (size_t)(equals - definition) : length);
    text_print(preamble, "#define %.*s %.*s\n", name, definition,
               equals ? (int)length - name - 1 : 1, equals ? equals + 1 : "1");
}

static void include(text *main, const source_set *sources, int file) {
    text_print(main, "#include \"%s\"\n", sources_files(sources)[file].name);
}

/* The library's headers go ahead of the user's macros, so that an N or a T cannot break them. */
static lt_status write_main(const compiler *tool, const source_set *sources, const function *wanted,
                            text *main) {
    if (setting("LUNATILE_EXACT_LOADS")) text_print(main, "#define LT_EXACT_LOADS true\n");
    if (tool->before) include(main, sources, sources->before);
    include(main, sources, sources->prelude);
    for (int file = 0; file < sources_count(sources); file++)
        if (sources_is_embedded(sources, file, "lib/") ||
            sources_is_embedded(sources, file, "compat/"))
            include(main, sources, file);
    text_print(main, "#line 1 \"defines\"\n%s", wanted->preamble);
    include(main, sources, sources->entry);
    text_print(main, "#define LT_KERNEL %s\n", wanted->kernel);
    if (tool->after) include(main, sources, sources->after);
    return text_status(main);
}

static lt_status job_key(const compiler *tool, const compile_job *job, XXH128_hash_t *key) {
    SCOPED_TEXT all = {};
    LT_TRY(tool->identify(&all));
    text_print(&all, "\n%s %s\n%s", LT_VERSION, job->arch, job->main);
    for (int i = 0; i < job->header_count; i++)
        text_append(&all, job->headers[i].contents, strlen(job->headers[i].contents) + 1);
    LT_TRY(text_status(&all));
    *key = XXH3_128bits(all.data, all.size);
    return LT_OK;
}

static lt_status obtain(lt_context *context, const compiler *tool, const source_set *sources,
                        const function *wanted, binary *out) {
    SCOPED_TEXT main = {};
    LT_TRY(write_main(tool, sources, wanted, &main));
    compile_job job = {main.data, sources_files(sources), sources_count(sources), wanted->kernel,
                       context->facts.arch};
    XXH128_hash_t key;
    LT_TRY(job_key(tool, &job, &key));
    if (disk_cache_load(key, out)) {
        context->counters.disk_hits++;
        return LT_OK;
    }
    binary_free(out);
    lt_status status = tool->compile(&job, out);
    if (status != LT_OK) {
        binary_free(out);
        if (status == LT_ERROR_COMPILE) error_prefix("does not compile:\n");
        return status;
    }
    context->counters.compiles++;
    disk_cache_store(key, out);
    return LT_OK;
}

static void function_destroy(lt_context *context, shared_object *object) {
    function *built = (function *)object;
    if (built->handle) BACKEND(context, function_unload, built->handle);
    binary_free(&built->nvrtc);
    free(built->preamble);
    free(built->kernel);
    free(built);
}

static lt_status load(lt_context *context, const source_set *sources, function *built) {
    if (!built->preamble || !built->kernel) return NO_HOST_MEMORY();
    const compiler *tool = context->backend->compiler;
    [[gnu::cleanup(binary_free)]] binary other = {};
    binary *code = tool == &nvrtc_compiler ? &built->nvrtc : &other;
    LT_TRY(obtain(context, tool, sources, built, code));
    LT_TRY(BACKEND(context, function_load, &context->facts, code, &built->handle, &built->limits));
    return signature_read(&code->facts, &built->types);
}

lt_status function_build(lt_context *context, const source_set *sources, const char *preamble,
                         const char *kernel, function **out) {
    function *built = calloc(1, sizeof *built);
    if (!built) return NO_HOST_MEMORY();
    built->object = (shared_object){1, function_destroy};
    built->preamble = strdup(preamble ? preamble : "");
    built->kernel = strdup(kernel);
    lt_status status = load(context, sources, built);
    if (status == LT_OK) *out = built;
    else function_destroy(context, &built->object);
    return status;
}

lt_status function_report(lt_context *context, function *built, const source_set *sources,
                          lt_report *report) {
    binary *code = &built->nvrtc;
    if (!code->ptx.data) LT_TRY(obtain(context, &nvrtc_compiler, sources, built, code));
    *report = (lt_report){.registers = code->facts.registers,
                          .spill_bytes = code->facts.spill_bytes,
                          .stack_bytes = code->facts.stack_bytes,
                          .shared_bytes = code->facts.shared_bytes,
                          .ptx = code->ptx.data,
                          .cubin = code->image.data,
                          .cubin_size = code->image.size};
    return LT_OK;
}
