/* NVRTC as a compiler. It needs no GPU, so the simulator's reports come from it too. */
#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/backend.h"
#include "backend/cuda/driver.h"
#include "runtime/util.h"

// clang-format off
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) \
    X(nvrtcAddNameExpression) X(nvrtcGetLoweredName) X(nvrtcCompileProgram) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetPTXSize) X(nvrtcGetPTX) \
    X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
// clang-format on

typedef struct nvrtc_api {
    NVRTC_FUNCTIONS(DECLARE_FUNCTION)
    int major, minor;
} nvrtc_api;

/* An installation has its own copy, if the one that it was built with was the checkout's. */
static const char *library_path() {
    static thread_local char own[PATH_MAX];
    SCOPED_TEXT folder = {};
    library_folder(&folder);
    snprintf(own, sizeof own, "%slunatile%s", folder.data ?: "", strrchr(LT_NVRTC_LIBRARY, '/'));
    return setting("LUNATILE_NVRTC") ?: access(own, F_OK) == 0 ? own : LT_NVRTC_LIBRARY;
}

static lt_status missing_library() {
    return FAIL(LT_ERROR_SYSTEM, "cannot load NVRTC from %s; set LUNATILE_NVRTC to its path",
                library_path());
}

static lt_status load_library(nvrtc_api *api) {
    const char *path = library_path(), *slash = strrchr(path, '/');
    void *library = dlopen(path, RTLD_NOW);
    if (!library) return missing_library();
    NVRTC_FUNCTIONS(LOAD_FUNCTION)
    api->nvrtcVersion(&api->major, &api->minor);
    /* NVRTC asks the loader for its builtins by bare name, which misses a private folder. */
    SCOPED_TEXT builtins = {};
    text_print(&builtins, "%.*slibnvrtc-builtins.so.%d.%d", slash ? (int)(slash - path + 1) : 0,
               path, api->major, api->minor);
    LT_TRY(text_status(&builtins));
    dlopen(builtins.data, RTLD_NOW);
    return LT_OK;
}

lt_status nvrtc_version(text *version) {
    nvrtc_api api;
    LT_TRY(load_library(&api));
    text_print(version, "%d.%d", api.major, api.minor);
    return LT_OK;
}

/* The file stands for the version, so that a process with a full cache never loads 100 MB. */
static lt_status identify(text *identity) {
    struct stat file;
    if (stat(library_path(), &file) != 0) return missing_library();
    text_print(identity, "nvrtc %s %lld %lld", library_path(), (long long)file.st_size,
               (long long)file.st_mtime);
    return LT_OK;
}

#define CHECK(call)                                                                                \
    do {                                                                                           \
        nvrtcResult result_ = api->call;                                                           \
        if (result_ != NVRTC_SUCCESS)                                                              \
            return FAIL(LT_ERROR_COMPILE, "NVRTC: %s", api->nvrtcGetErrorString(result_));         \
    } while (0)

static lt_status fetch(const nvrtc_api *api, nvrtcProgram program,
                       nvrtcResult (*measure)(nvrtcProgram, size_t *),
                       nvrtcResult (*copy)(nvrtcProgram, char *), text *out) {
    size_t size = 0;
    nvrtcResult result = measure(program, &size);
    char *bytes = text_extend(out, size);
    LT_TRY(text_status(out));
    if (result == NVRTC_SUCCESS) result = copy(program, bytes);
    if (result == NVRTC_SUCCESS) return LT_OK;
    return FAIL(LT_ERROR_COMPILE, "NVRTC: %s", api->nvrtcGetErrorString(result));
}

/* The number that stands before `unit` in the assembler's report, or 0. */
static int32_t figure(const char *report, const char *unit) {
    const char *start = strstr(report, unit), *next = strstr(report, "Compiling entry");
    if (!start || (next && next < start)) return 0;
    while (start > report && start[-1] >= '0' && start[-1] <= '9') start--;
    return (int32_t)strtol(start, nullptr, 10);
}

static lt_status read_report(const char *log, binary *out) {
    SCOPED_TEXT heading = {};
    text_print(&heading, "entry function '%s'", out->symbol.data);
    LT_TRY(text_status(&heading));
    const char *report = strstr(log, heading.data);
    if (!report) return FAIL(LT_ERROR_COMPILE, "it is not a __global__ function\n%s", log);
    out->facts.registers = figure(report, " registers");
    out->facts.spill_bytes =
        figure(report, " bytes spill stores") + figure(report, " bytes spill loads");
    out->facts.stack_bytes = figure(report, " bytes stack frame");
    out->facts.shared_bytes = figure(report, " bytes smem");
    return LT_OK;
}

static lt_status build(const nvrtc_api *api, nvrtcProgram program, const compile_job *job,
                       binary *out) {
    SCOPED_TEXT address = {}, signature = {}, log = {};
    text_print(&address, "&%s", job->kernel);
    text_print(&signature, "&lt::detail::signature_symbol<LT_SIGNATURE(%s)>", job->kernel);
    LT_TRY(text_status(&address));
    LT_TRY(text_status(&signature));
    CHECK(nvrtcAddNameExpression(program, address.data));
    CHECK(nvrtcAddNameExpression(program, signature.data));

    /* Always a real target: only then does the assembler run, and report registers. */
    char target[48];
    snprintf(target, sizeof target, "-arch=sm%s", strchr(job->arch, '_'));
    const char *options[] = {target,      "-std=c++20",         "-default-device",
                             "-lineinfo", "--ptxas-options=-v", "--no-cache"};
    /* From 12.9 NVRTC has a cache of its own, and a hit there loses the report. */
    bool has_cache = api->major * 100 + api->minor >= 1209;
    nvrtcResult result = api->nvrtcCompileProgram(program, COUNT_OF(options) - !has_cache, options);
    LT_TRY(fetch(api, program, api->nvrtcGetProgramLogSize, api->nvrtcGetProgramLog, &log));
    if (result != NVRTC_SUCCESS)
        return FAIL(LT_ERROR_COMPILE, "%s",
                    *log.data ? log.data : api->nvrtcGetErrorString(result));

    const char *lowered;
    CHECK(nvrtcGetLoweredName(program, signature.data, &lowered));
    binary_read_signature(out, lowered);
    CHECK(nvrtcGetLoweredName(program, address.data, &lowered));
    text_print(&out->symbol, "%s", lowered);
    LT_TRY(text_status(&out->symbol));
    LT_TRY(read_report(log.data, out));
    LT_TRY(fetch(api, program, api->nvrtcGetPTXSize, api->nvrtcGetPTX, &out->ptx));
    return fetch(api, program, api->nvrtcGetCUBINSize, api->nvrtcGetCUBIN, &out->image);
}

static lt_status compile(const compile_job *job, binary *out) {
    nvrtc_api loaded, *api = &loaded;
    LT_TRY(load_library(api));
    int count = job->header_count;
    SCOPED const char **strings = calloc(2 * (size_t)count + 1, sizeof(char *));
    if (!strings) return NO_HOST_MEMORY();
    for (int i = 0; i < count; i++) {
        strings[i] = job->headers[i].contents;
        strings[count + i] = job->headers[i].name;
    }
    nvrtcProgram program;
    CHECK(nvrtcCreateProgram(&program, job->main, "lunatile", count, strings, strings + count));
    lt_status status = build(api, program, job, out);
    api->nvrtcDestroyProgram(&program);
    return status;
}

const compiler nvrtc_compiler = {.identify = identify, .compile = compile};
