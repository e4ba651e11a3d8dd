/* What the library needs of MPI. Its ABI varies, so it lives in a plugin that is opened only under
 * a launcher. A call returns NULL, or why it failed; those with `seconds` wait no longer than that.
 */
#pragma once

#include <stddef.h>

typedef struct mpi_plugin {
    const char *(*start)(double seconds, int *rank, int *size);
    /* Among the `size` consecutive ranks from `first`. `root` counts within them. */
    const char *(*broadcast)(int first, int size, int root, void *bytes, size_t count,
                             double seconds);
    /* `all` gets `count` bytes from each rank of the world. */
    const char *(*gather)(const void *mine, void *all, int count, double seconds);
    const char *(*version)(void);
} mpi_plugin;

extern const mpi_plugin lt_mpi_plugin;
#define MPI_PLUGIN_SYMBOL "lt_mpi_plugin"
#define DEADLINE_HINT " (LUNATILE_COMM_TIMEOUT sets the deadline)"
#define MPI_PLUGIN_FILE "liblunatile_mpi.so"
