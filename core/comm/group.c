/* Groups of consecutive ranks, and their broadcast. NCCL carries a GPU's tensors, and MPI the
 * simulator's. */
#include <string.h>

#include "comm/nccl.h"
#include "ops/map.h"
#include "runtime/graph.h"
#include "runtime/util.h"

enum { PACKED_ALIGNMENT = 16 };

struct lt_group {
    lt_context *context;
    const comm_job *job;
    int first, size;
    nccl_group *nccl;
    lt_group *next;
};

/* Each group is made once, and lasts as long as the process. */
static lt_group *groups;

static lt_status find_group(lt_context *context, const comm_job *job, int size, lt_group **out) {
    for (*out = groups; *out; *out = (*out)->next)
        if ((*out)->context == context && (*out)->size == size) return LT_OK;
    LT_TRY(refuse_in_capture(context, "make a group"));
    lt_group made = {context, job, job->rank / size * size, size, nullptr, groups};
    if (size > 1 && context->backend == &cuda_backend) {
        LT_TRY(nccl_prepare(context, job));
        LT_TRY(nccl_create(context, job, made.first, size, &made.nccl));
    }
    if (!(*out = malloc(sizeof made))) return NO_HOST_MEMORY();
    context_retain(context);
    **out = made;
    groups = *out;
    return LT_OK;
}

lt_status lt_world(lt_context *context, double timeout, lt_group **world) {
    const comm_job *job;
    LT_TRY(job_join(timeout, &job));
    return find_group(context, job, job->size, world);
}

lt_status lt_tensor_parallel(lt_group *group, int32_t size, lt_group **part) {
    if (size < 1 || group->size % size)
        return BAD_ARGUMENT("a group of %d ranks does not divide into groups of %d", group->size,
                            size);
    return find_group(group->context, group->job, size, part);
}

int32_t lt_group_rank(const lt_group *group) { return group->job->rank - group->first; }
int32_t lt_group_size(const lt_group *group) { return group->size; }

typedef struct host_broadcast {
    const lt_group *group;
    void *address;
    int64_t bytes;
    int root;
} host_broadcast;
static_assert(sizeof(host_broadcast) <= MAX_PARAMETER_BYTES,
              "it is recorded as a launch's arguments are");

static lt_status broadcast_on_host(const void *argument) {
    const host_broadcast *call = argument;
    const lt_group *group = call->group;
    return job_status(group->job->mpi->broadcast(group->first, group->size, call->root,
                                                 call->address, call->bytes, group->job->timeout));
}

static lt_status broadcast_bytes(lt_group *group, const lt_tensor *dense, int root) {
    lt_context *context = group->context;
    host_broadcast call = {group, dense->data, tensor_bytes(dense), root};
    if (call.bytes == 0) return LT_OK;
    LT_TRY(work_uses_block(context->current, dense->storage->block, true));
    if (group->nccl) return nccl_broadcast(context, group->nccl, call.address, call.bytes, root);
    return BACKEND(context, call_host, work_queue(context->current), broadcast_on_host, &call,
                   sizeof call);
}

static lt_status move_packed(const lt_tensor *packed, const lt_tensor *const *tensors, int count,
                             bool packs) {
    char *next = packed->data;
    for (int i = 0; i < count; next += round_up(tensor_bytes(tensors[i++]), PACKED_ALIGNMENT)) {
        lt_tensor part = tensor_outline(&tensors[i]->dims, tensors[i]->type);
        part.data = next;
        part.storage = packed->storage;
        LT_TRY(packs ? copy_apart(part, *tensors[i]) : copy_apart(*tensors[i], part));
    }
    return LT_OK;
}

lt_status lt_broadcast(lt_group *group, const lt_tensor *const *tensors, int32_t count,
                       int32_t root) {
    if (root < 0 || root >= group->size)
        return BAD_ARGUMENT("root: expected a rank of this group, 0 to %d, got %d", group->size - 1,
                            root);
    lt_shape bytes = vector_shape(0);
    for (int i = 0; i < count; i++) {
        LT_TRY_IN(tensor_check(tensors[i], group->context), "tensor %d: ", i + 1);
        LT_TRY_IN(tensor_check_writable(tensors[i]), "tensor %d: ", i + 1);
        /* The last is not padded, so that a lone tensor is the same bytes packed or not. */
        bytes.size[0] = round_up(bytes.size[0], PACKED_ALIGNMENT) + tensor_bytes(tensors[i]);
    }
    if (group->size == 1) return LT_OK;
    if (count == 1 && lt_is_contiguous(tensors[0])) return broadcast_bytes(group, tensors[0], root);
    SCOPED_TENSOR packed = {};
    bool sends = lt_group_rank(group) == root;
    LT_TRY(lt_empty(group->context, &bytes, LT_UINT8, &packed));
    if (sends) LT_TRY(move_packed(&packed, tensors, count, true));
    LT_TRY(broadcast_bytes(group, &packed, root));
    return sends ? LT_OK : move_packed(&packed, tensors, count, false);
}
