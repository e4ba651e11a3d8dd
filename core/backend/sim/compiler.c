/* The host's g++ as a compiler of CUDA sources: every access is instrumented, and the hooks in
 * kernels_src/sim bring it to the simulator. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/backend.h"
#include "backend/sim/elf.h"
#include "backend/sim/scratch.h"
#include "runtime/util.h"
#include "sim/host.h"

/* Left unowned after each static shared variable, so that an overrun lands on nothing. */
enum { SHARED_GAP_BYTES = 128 };

/* -O0 compiles three times as fast as -O1, and checks a vector whole even if only part is used. */
#define COMPILE_FLAGS                                                                              \
    "-c", "-pipe", "-std=c++20", "-O0", "-w", "-nostdinc", "-fPIC", "-fvisibility=hidden",         \
        "-fno-builtin", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics",                 \
        "-fno-gnu-unique", "-fno-extern-tls-init", "-fno-strict-aliasing", "-fwrapv",              \
        "-fno-stack-protector", "-fstack-clash-protection", "-fcf-protection=none",                \
        "-fdata-sections", "-ffunction-sections", "-fmax-errors=5", "-fno-diagnostics-show-caret", \
        "-fsanitize=kernel-address,alignment,bounds,integer-divide-by-zero",                       \
        "--param=asan-instrumentation-with-call-threshold=0", "--param=asan-stack=0",              \
        "--param=asan-globals=0"

/* Runs g++ in `folder`, and leaves all that it prints in `log`. */
static lt_status run_compiler(const scratch_path *folder, const char *const *arguments, text *log) {
    scratch_path log_path = scratch_file(folder, "log");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log_path.text,
                                     O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, folder->text);
    pid_t child;
    int failure = posix_spawnp(&child, "g++", &actions, nullptr, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure) return FAIL(LT_ERROR_SYSTEM, "the simulator needs g++: %s", strerror(failure));
    int ending = -1;
    while (waitpid(child, &ending, 0) < 0 && errno == EINTR) continue;
    LT_TRY(file_read(log_path.text, log));
    return ending == 0 ? LT_OK : FAIL(LT_ERROR_COMPILE, "%s", log->data);
}

static lt_status identify(text *identity) {
    static thread_local char version[256];
    if (!*version) {
        SCOPED_SCRATCH folder = {};
        SCOPED_TEXT log = {};
        LT_TRY(scratch_create(&folder));
        LT_TRY(run_compiler(&folder, (const char *[]){"g++", "--version", nullptr}, &log));
        snprintf(version, sizeof version, "%s", log.data);
    }
    static const char *const flags[] = {COMPILE_FLAGS};
    text_print(identity, "%s", version);
    for (int i = 0; i < COUNT_OF(flags); i++) text_print(identity, "%s", flags[i]);
    return LT_OK;
}

static lt_status write_source(const scratch_path *folder, const char *name, const char *contents) {
    return file_write(scratch_file(folder, name).text, contents, strlen(contents));
}

/* Static shared variables get their gaps. The undefined ones are `extern __shared__`, and the
 * linker script binds them all to the one dynamic buffer. */
static lt_status prepare_object(const scratch_path *folder, binary *out) {
    SCOPED_TEXT object = {}, script = {};
    LT_TRY(file_read(scratch_file(folder, "kernel.o").text, &object));
    elf_view elf = elf_open(&object);
    for (int i = 0; i < elf.section_count; i++)
        if (elf.sections[i].sh_type == SHT_NOBITS && (elf.sections[i].sh_flags & SHF_TLS))
            elf.sections[i].sh_size += SHARED_GAP_BYTES;
    text_print(&script, "\n");
    for (int i = 0; i < elf.symbol_count; i++) {
        const char *name = elf.names + elf.symbols[i].st_name;
        if (strstr(name, "signature_symbol")) binary_read_signature(out, name);
        if (elf_is_thread_local(&elf.symbols[i]) && elf.symbols[i].st_shndx == SHN_UNDEF)
            text_print(&script, "HIDDEN(\"%s\" = " SIM_DYNAMIC_SYMBOL ");\n", name);
    }
    LT_TRY(text_status(&script));
    LT_TRY(write_source(folder, "dynamic.ld", script.data));
    return file_write(scratch_file(folder, "kernel.o").text, object.data, object.size);
}

static lt_status compile(const compile_job *job, binary *out) {
    SCOPED_SCRATCH folder = {};
    SCOPED_TEXT log = {};
    LT_TRY(scratch_create(&folder));
    LT_TRY(write_source(&folder, "kernel.cpp", job->main));
    for (int i = 0; i < job->header_count; i++)
        LT_TRY(write_source(&folder, job->headers[i].name, job->headers[i].contents));

    char arch[48];
    snprintf(arch, sizeof arch, "-D__CUDA_ARCH__=%ld0",
             strtol(strchr(job->arch, '_') + 1, nullptr, 10));
    const char *features =
        strcmp(job->arch, "sm_90a") == 0 ? "-D__CUDA_ARCH_FEAT_SM90_ALL" : nullptr;
    LT_TRY(run_compiler(
        &folder, (const char *[]){"g++", COMPILE_FLAGS, "kernel.cpp", arch, features, nullptr},
        &log));
    LT_TRY(prepare_object(&folder, out));
    LT_TRY(run_compiler(&folder,
                        (const char *[]){"g++", "-shared", "-nostdlib", "-fuse-ld=bfd", "kernel.o",
                                         "dynamic.ld", "-okernel.so", "-lm", "-lc", "-lgcc",
                                         "-Wl,--gc-sections,--sort-section=name,-z,defs", nullptr},
                        &log));
    text_print(&out->symbol, "%s", job->kernel);
    LT_TRY(text_status(&out->symbol));
    return file_read(scratch_file(&folder, "kernel.so").text, &out->image);
}

const compiler sim_compiler = {
    .before = "sim/before.cuh", .after = "sim/after.cuh", .identify = identify, .compile = compile};
