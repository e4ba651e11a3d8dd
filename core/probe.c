/* What an experiment's record, or a puzzled user, asks about the installation. */
#include <stdio.h>

#include "comm/nccl.h"
#include "jit/disk_cache.h"

static lt_status cache_folder(text *path) {
    if (disk_cache_folder(path)) return LT_OK;
    return FAIL(LT_ERROR_SYSTEM, "%s is not a private folder; set LUNATILE_CACHE to one",
                path->data ?: "HOME");
}

lt_status lt_probe(lt_component component, char *found, size_t size) {
    static lt_status (*const probes[])(text *) = {[LT_DRIVER] = driver_version,
                                                  [LT_NVRTC] = nvrtc_version,
                                                  [LT_NCCL] = nccl_version,
                                                  [LT_MPI] = mpi_version,
                                                  [LT_CACHE] = cache_folder};
    if ((unsigned)component > LT_CACHE)
        return BAD_ARGUMENT("%d is not a component", (int)component);
    SCOPED_TEXT answer = {};
    LT_TRY(probes[component](&answer) ?: text_status(&answer));
    snprintf(found, size, "%s", answer.data);
    return LT_OK;
}

uint64_t lt_digest(const void *bytes, size_t size) { return XXH3_64bits(bytes, size); }
