/* This process's place in the job that a launcher started. There is one for the whole process. */
#pragma once

#include "comm/mpi_plugin.h"
#include "runtime/context.h"

typedef struct comm_job {
    int rank, size;
    _Atomic double timeout; /* seconds; the threads that watch NCCL read it */
    const mpi_plugin *mpi;  /* NULL for a process that is alone */
} comm_job;

/* The first call joins the job. A `timeout` of 0 keeps the present one. */
lt_status job_join(double timeout, const comm_job **job);
/* For what an mpi_plugin call returned. */
lt_status job_status(const char *failure);
lt_status mpi_version(struct text *version);
