#include "comm/job.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "backend/backend.h"
#include "runtime/util.h"

enum { DEFAULT_TIMEOUT = 300, LONGEST_TIMEOUT = 1000000000 };

static comm_job job;

lt_status job_status(const char *failure) {
    if (!failure) return LT_OK;
    return FAIL(LT_ERROR_SYSTEM, "rank %d: %s", job.rank, failure);
}

/* It lies beside this library. Open MPI's own plugins need its symbols to be global. */
static lt_status open_plugin(const mpi_plugin **mpi) {
    SCOPED_TEXT path = {};
    library_folder(&path);
    text_print(&path, MPI_PLUGIN_FILE);
    LT_TRY(text_status(&path));
    void *library = dlopen(path.data, RTLD_NOW | RTLD_GLOBAL);
    if (!library || !(*mpi = dlsym(library, MPI_PLUGIN_SYMBOL)))
        return FAIL(LT_ERROR_SYSTEM,
                    "several ranks need lunatile built with MPI (libopenmpi-dev): %s", dlerror());
    return LT_OK;
}

lt_status mpi_version(text *version) {
    const mpi_plugin *mpi;
    LT_TRY(open_plugin(&mpi));
    text_print(version, "%.*s", (int)strcspn(mpi->version(), ",\n"), mpi->version());
    return LT_OK;
}

lt_status job_join(double timeout, const comm_job **out) {
    char *end = "";
    const char *given = setting("LUNATILE_COMM_TIMEOUT");
    if (timeout == 0) timeout = job.timeout ?: given ? strtod(given, &end) : DEFAULT_TIMEOUT;
    if (*end || !(timeout > 0 && timeout <= LONGEST_TIMEOUT))
        return BAD_ARGUMENT(
            "timeout (LUNATILE_COMM_TIMEOUT): expected a positive number of seconds");
    job.timeout = timeout;
    *out = &job;
    if (job.size) return LT_OK;
    launcher_place place = launcher_place_read();
    job.rank = place.rank;
    int size = 1;
    if (place.size > 1) {
        LT_TRY(open_plugin(&job.mpi));
        LT_TRY(job_status(job.mpi->start(timeout, &job.rank, &size)));
        if (size != place.size)
            return FAIL(LT_ERROR_SYSTEM,
                        "the launcher started %d ranks and MPI sees %d; with srun, pass --mpi=pmix",
                        place.size, size);
    }
    job.size = size;
    return LT_OK;
}
