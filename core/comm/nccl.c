#include "comm/nccl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jit/builtin.h"
#include "runtime/graph.h"
#include "tensor/device_error.h"

/* NCCL 2 has kept these, so building needs no header. */
typedef struct nccl_id {
    char bytes[128];
} nccl_id;
enum { NCCL_UINT8 = 1, WATCH_INTERVAL_US = 50000 };

static struct {
    int (*ncclGetUniqueId)(nccl_id *id);
    int (*ncclCommInitRank)(void **communicator, int size, nccl_id id, int rank);
    int (*ncclBroadcast)(const void *from, void *to, size_t count, int type, int root,
                         void *communicator, void *stream);
    int (*ncclCommAbort)(void *communicator);
    const char *(*ncclGetErrorString)(int result);
    int (*ncclGetVersion)(int *code);
} api;

struct nccl_group {
    const comm_job *job;
    void *communicator;
    int *error_word;
    int *on_device;     /* odd while the device is in a collective */
    atomic_int on_host; /* odd while the host is in a call, which may be connecting */
    atomic_bool aborted;
    lt_tensor order; /* each collective writes it, so that they follow each other across streams */
};

static lt_status checked(int result, const char *call) {
    return result ? FAIL(LT_ERROR_DEVICE, "%s failed: %s", call, api.ncclGetErrorString(result))
                  : LT_OK;
}
#define CALL(function, ...) checked(api.function(__VA_ARGS__), #function)

typedef struct rank_place {
    char host[64], gpu[16];
} rank_place;

/* NCCL refuses two ranks on one GPU, unless it takes them for two hosts and connects them by
 * sockets. */
static lt_status allow_shared_gpus(const lt_context *context, const comm_job *job) {
    rank_place mine = {};
    gethostname(mine.host, sizeof mine.host - 1);
    memcpy(mine.gpu, context->facts.uuid, sizeof mine.gpu);
    SCOPED rank_place *all = calloc(job->size, sizeof *all);
    if (!all) return NO_HOST_MEMORY();
    LT_TRY(job_status(job->mpi->gather(&mine, all, sizeof mine, job->timeout)));
    bool shared = false, one_host = true;
    for (int rank = 0; rank < job->size; rank++) {
        one_host &= strcmp(all[rank].host, mine.host) == 0;
        for (int other = 0; other < rank; other++)
            shared |= memcmp(&all[rank], &all[other], sizeof mine) == 0;
    }
    if (!shared) return LT_OK;
    char name[32];
    snprintf(name, sizeof name, "lunatile-rank-%d", job->rank);
    setenv("NCCL_HOSTID", name, true);
    setenv("NCCL_IB_DISABLE", "1", false);
    if (one_host) setenv("NCCL_SOCKET_IFNAME", "lo", false);
    return LT_OK;
}

static lt_status load() {
    void *library = dlopen("libnccl.so.2", RTLD_NOW);
    if (!library)
        return FAIL(LT_ERROR_SYSTEM, "ranks on GPUs need NCCL (NVIDIA's libnccl2 package): %s",
                    dlerror());
#define LOAD(name) LT_TRY(library_symbol(library, #name, &api.name))
    LOAD(ncclGetUniqueId);
    LOAD(ncclCommInitRank);
    LOAD(ncclBroadcast);
    LOAD(ncclCommAbort);
    LOAD(ncclGetErrorString);
    LOAD(ncclGetVersion);
    return LT_OK;
}

lt_status nccl_version(text *version) {
    int code;
    LT_TRY(load());
    LT_TRY(CALL(ncclGetVersion, &code));
    text_print(version, "%d.%d.%d", code / 10000, code / 100 % 100, code % 100);
    return LT_OK;
}

lt_status nccl_prepare(lt_context *context, const comm_job *job) {
    static bool prepared;
    if (!prepared) LT_TRY(allow_shared_gpus(context, job) ?: load());
    prepared = true;
    return LT_OK;
}

/* NCCL has no timeout. Aborting ends its kernels, so the wait that they held up returns the error.
 */
static void *watch(void *argument) {
    nccl_group *group = argument;
    int seen[2] = {};
    for (double since[2] = {};; usleep(WATCH_INTERVAL_US)) {
        int counts[2] = {__atomic_load_n(group->on_device, __ATOMIC_RELAXED), group->on_host};
        for (int i = 0; i < 2; i++) {
            if (counts[i] != seen[i] || counts[i] % 2 == 0) since[i] = lt_clock_us();
            seen[i] = counts[i];
            if (lt_clock_us() - since[i] < group->job->timeout * 1e6) continue;
            group->aborted = true;
            __atomic_store_n(group->error_word, DEVICE_ERROR_LATE_RANK, __ATOMIC_SEQ_CST);
            api.ncclCommAbort(group->communicator);
            return nullptr;
        }
    }
}

static lt_status mark(lt_context *context, const nccl_group *group) {
    lt_step step = step_of("comm/mark.cu", "comm_mark", 1, 1);
    return STEP_LAUNCH(context, &step, STRUCT_VALUE(group->on_device));
}

lt_status nccl_broadcast(lt_context *context, nccl_group *group, void *address, size_t bytes,
                         int root) {
    if (group->aborted) return job_status("a rank did not arrive at an earlier collective");
    LT_TRY(work_uses_block(context->current, group->order.storage->block, true));
    LT_TRY(mark(context, group));
    group->on_host++;
    lt_status status = CALL(ncclBroadcast, address, address, bytes, NCCL_UINT8, root,
                            group->communicator, work_queue(context->current));
    group->on_host++;
    LT_TRY(mark(context, group));
    return group->aborted ? job_status("a rank did not arrive in time" DEADLINE_HINT) : status;
}

lt_status nccl_create(lt_context *context, const comm_job *job, int first, int size,
                      nccl_group **out) {
    nccl_id id;
    if (job->rank == first) LT_TRY(CALL(ncclGetUniqueId, &id));
    /* The second round tells all that all have come, as NCCL's own start would wait for ever. */
    for (int round = 0; round < 2; round++)
        LT_TRY(job_status(job->mpi->broadcast(first, size, 0, &id, sizeof id, job->timeout)));
    nccl_group *group = *out = calloc(1, sizeof *group);
    if (!group) return NO_HOST_MEMORY();
    group->job = job;
    LT_TRY(lt_empty(context, &(lt_shape){}, LT_INT64, &group->order));
    LT_TRY(device_error_word(context, &group->error_word));
    LT_TRY(BACKEND(context, map_word, &group->on_device));
    /* NCCL takes the thread's current device, which any call to the driver makes this context's. */
    LT_TRY(BACKEND(context, stream_synchronize, context->current->handle));
    LT_TRY(CALL(ncclCommInitRank, &group->communicator, size, id, job->rank - first));
    pthread_t watcher;
    if (pthread_create(&watcher, nullptr, watch, group) != 0)
        return FAIL(LT_ERROR_SYSTEM, "cannot start a thread");
    pthread_detach(watcher);
    /* Connects now, while all are here and nothing is being captured. */
    LT_TRY(nccl_broadcast(context, group, group->order.data, tensor_bytes(&group->order), 0));
    return lt_synchronize(context);
}
