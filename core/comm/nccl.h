/* NCCL, opened at run time, under a deadline. */
#pragma once

#include "comm/job.h"

typedef struct nccl_group nccl_group;

/* Every rank of the world calls it once, before any group is made. */
lt_status nccl_prepare(lt_context *context, const comm_job *job);
/* The `size` ranks from `first` call it. A communicator lasts as long as the process: destroying
 * one hangs while a graph holds it. */
lt_status nccl_create(lt_context *context, const comm_job *job, int first, int size,
                      nccl_group **group);
lt_status nccl_broadcast(lt_context *context, nccl_group *group, void *address, size_t bytes,
                         int root);
lt_status nccl_version(text *version);
