#include "runtime/context.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "runtime/graph.h"
#include "runtime/util.h"

/* The least that any supported GPU offers a block (sm_86 and sm_89). */
enum { PORTABLE_SHARED_BYTES = 99 * 1024, OLDEST_CAPABILITY = 80 };

const char *lt_version() { return LT_VERSION; }

double lt_clock_us() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Reads the digits that follow `prefix`, and returns what comes after them, or NULL. */
static const char *number_after(const char *prefix, const char *string, int *number) {
    size_t length = strlen(prefix);
    if (strncmp(string, prefix, length) != 0) return nullptr;
    size_t digits = strspn(string + length, "0123456789");
    if (digits == 0 || digits > 4) return nullptr;
    *number = (int)strtol(string + length, nullptr, 10);
    return string + length + digits;
}

static lt_status open_device(lt_context *context, const char *name) {
    int index = -1 - launcher_place_read().local_rank;
    const char *rest = name ? number_after("cuda:", name, &index) : nullptr;
    bool simulated = name && strcmp(name, "sim") == 0, absent = false;
    if (name && !simulated && strcmp(name, "cuda") != 0 && !(rest && !*rest))
        return BAD_ARGUMENT("device (LUNATILE_DEVICE): expected sim, cuda or cuda:N, got '%s'",
                            name);
    context->backend = simulated ? &sim_backend : &cuda_backend;
    lt_status status =
        context->backend->open(simulated ? 0 : index, &context->facts, &context->device, &absent);
    if (!absent || name) return status;
    context->backend = &sim_backend;
    context->facts.fell_back = true;
    return context->backend->open(0, &context->facts, &context->device, &absent);
}

static lt_status choose_target(lt_device *facts, const char *requested) {
    int native = facts->capability;
    if (native < OLDEST_CAPABILITY)
        return FAIL(LT_ERROR_DEVICE,
                    "%s is sm_%d, and lunatile needs sm_80 or later; "
                    "LUNATILE_DEVICE=sim runs on the CPU",
                    facts->name, native);
    snprintf(facts->arch, sizeof facts->arch, "sm_%d%s", native, native == HOPPER ? "a" : "");
    if (!requested || strcmp(requested, facts->arch) == 0) return LT_OK;

    int capability = 0;
    const char *rest = number_after("compute_", requested, &capability);
    if (!rest || *rest || capability < OLDEST_CAPABILITY || capability > native)
        return BAD_ARGUMENT("LUNATILE_ARCH: expected %s, or compute_80 up to compute_%d, got '%s'",
                            facts->arch, native, requested);
    if (capability == HOPPER)
        return BAD_ARGUMENT("LUNATILE_ARCH: compute_90 lacks instructions that Hopper's kernels "
                            "use; take %s or compute_89",
                            facts->arch);
    snprintf(facts->arch, sizeof facts->arch, "compute_%d", capability);
    facts->capability = capability;
    if (capability < native) facts->shared_per_block = PORTABLE_SHARED_BYTES;
    return LT_OK;
}

static lt_status start(lt_context *context, const char *device) {
    LT_TRY(open_device(context, device ? device : setting("LUNATILE_DEVICE")));
    LT_TRY(choose_target(&context->facts, setting("LUNATILE_ARCH")));
    if (getentropy(&context->generator, sizeof context->generator) != 0)
        return FAIL(LT_ERROR_SYSTEM, "cannot seed the random generator");
    LT_TRY(BACKEND(context, stream_create, &context->capture_stream));
    return streams_open(context);
}

lt_status lt_context_create(const char *device, lt_context **out) {
    lt_context *context = calloc(1, sizeof *context);
    if (!context) return NO_HOST_MEMORY();
    context->references = 1;
    lt_status status = start(context, device);
    if (status == LT_OK) *out = context;
    else lt_context_release(context);
    return status;
}

void lt_context_release(lt_context *context) {
    if (!context || --context->references > 0) return;
    if (context->device) {
        cache_flush(context);
        if (context->functions.state) context->functions.destroy(context, context->functions.state);
        if (context->capture_stream) BACKEND(context, stream_destroy, context->capture_stream);
        streams_close(context);
        BACKEND(context, close);
    }
    free(context);
}

const lt_device *lt_context_device(const lt_context *context) { return &context->facts; }
const lt_counters *lt_context_counters(const lt_context *context) { return &context->counters; }
void lt_seed(lt_context *context, uint64_t seed) { context->generator = seed; }

bool lt_context_is_lost(lt_context *context) {
    return !context->capturing && BACKEND(context, synchronize) == LT_ERROR_LOST;
}

lt_status lt_synchronize(lt_context *context) {
    LT_TRY(refuse_in_capture(context, "wait for the device"));
    LT_TRY(BACKEND(context, synchronize));
    return device_error_check(context);
}
