/* MPI behind core/comm/mpi_plugin.h. Nothing here blocks without a deadline, bar a clean exit. */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "comm/mpi_plugin.h"

enum { PIECE_BYTES = 1 << 30, DATA_TAG = 1 };

static MPI_Comm world;
static int own_rank;
/* Requests may then be pending on buffers that are gone, so MPI is not called again. */
static bool broken;
#define BROKEN "an earlier collective failed"

static struct {
    pthread_t thread;
    pid_t process;
    sem_t started, exiting;
    int threading;
} owner;

static const char *late(double seconds) {
    static char message[128];
    broken = true;
    snprintf(message, sizeof message, "a rank did not arrive within %g s" DEADLINE_HINT, seconds);
    return message;
}

static const char *failure(int code) {
    static char message[MPI_MAX_ERROR_STRING];
    if (code == MPI_SUCCESS) return nullptr;
    broken = true;
    MPI_Error_string(code, message, &(int){});
    return message;
}

static const char *await(int code, MPI_Request *request, MPI_Status *status, double seconds) {
    double deadline = MPI_Wtime() + seconds;
    for (int done = 0; code == MPI_SUCCESS && !done; sched_yield()) {
        code = MPI_Test(request, &done, status);
        if (!done && MPI_Wtime() > deadline) return late(seconds);
    }
    return failure(code);
}

/* MPI_Init waits for every rank and has no timeout, so a thread of its own calls it. MPI wants
 * MPI_Finalize from that same thread. */
static void *own_mpi(void *unused) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &owner.threading);
    sem_post(&owner.started);
    while (sem_wait(&owner.exiting) != 0) continue;
    MPI_Finalize();
    return unused;
}

/* Any other exit leaves MPI running, which makes the launcher end the job. */
static void finish(int status, void *unused) {
    (void)unused;
    if (status != 0 || broken || getpid() != owner.process) return;
    int by_program;
    MPI_Finalized(&by_program);
    if (by_program) return;
    sem_post(&owner.exiting);
    pthread_join(owner.thread, nullptr);
}

static const char *initialise(double seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    double end = (double)deadline.tv_sec + (double)deadline.tv_nsec / 1e9 + seconds;
    deadline = (struct timespec){(time_t)end, (long)((end - (double)(time_t)end) * 1e9)};
    owner.process = getpid();
    sem_init(&owner.started, false, 0);
    sem_init(&owner.exiting, false, 0);
    if (pthread_create(&owner.thread, nullptr, own_mpi, nullptr) != 0)
        return "cannot start a thread";
    while (sem_timedwait(&owner.started, &deadline) != 0)
        if (errno != EINTR) return late(seconds);
    on_exit(finish, nullptr);
    broken = owner.threading < MPI_THREAD_SERIALIZED;
    return broken ? "this MPI lacks MPI_THREAD_SERIALIZED" : nullptr;
}

static const char *start(double seconds, int *rank, int *size) {
    if (broken) return BROKEN;
    int running;
    MPI_Initialized(&running);
    const char *failed = running ? nullptr : initialise(seconds);
    if (failed) return failed;
    MPI_Request request;
    failed = await(MPI_Comm_idup(MPI_COMM_WORLD, &world, &request), &request, MPI_STATUS_IGNORE,
                   seconds);
    if (failed) return failed;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world, &own_rank);
    *rank = own_rank;
    return failure(MPI_Comm_size(world, size));
}

/* By messages that wait to be received, so that the root too notices a rank that never comes. */
static const char *broadcast(int first, int size, int root, void *bytes, size_t count,
                             double seconds) {
    const char *failed = broken ? BROKEN : nullptr;
    for (size_t done = 0; !failed && done < count; done += PIECE_BYTES) {
        int length = count - done < PIECE_BYTES ? (int)(count - done) : PIECE_BYTES,
            received = length;
        char *piece = (char *)bytes + done;
        MPI_Request request;
        MPI_Status status;
        for (int other = first; !failed && own_rank == first + root && other < first + size;
             other++)
            if (other != own_rank)
                failed =
                    await(MPI_Issend(piece, length, MPI_BYTE, other, DATA_TAG, world, &request),
                          &request, &status, seconds);
        if (own_rank == first + root) continue;
        failed = await(MPI_Irecv(piece, length, MPI_BYTE, first + root, DATA_TAG, world, &request),
                       &request, &status, seconds);
        if (!failed) MPI_Get_count(&status, MPI_BYTE, &received);
        if (received != length) failed = "the root sent tensors of another size";
    }
    return failed;
}

static const char *gather(const void *mine, void *all, int count, double seconds) {
    if (broken) return BROKEN;
    MPI_Request request;
    return await(MPI_Iallgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, world, &request),
                 &request, MPI_STATUS_IGNORE, seconds);
}

static const char *version() {
    static char name[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(name, &(int){});
    return name;
}

const mpi_plugin lt_mpi_plugin = {start, broadcast, gather, version};
