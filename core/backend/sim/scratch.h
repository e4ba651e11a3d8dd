/* A private temporary folder, removed with its files when its variable leaves scope. */
#pragma once

#include <limits.h>

#include "runtime/text.h"

typedef struct scratch_path {
    char text[PATH_MAX];
} scratch_path;

lt_status scratch_create(scratch_path *folder);
void scratch_remove(scratch_path *folder);
#define SCOPED_SCRATCH [[gnu::cleanup(scratch_remove)]] scratch_path
scratch_path scratch_file(const scratch_path *folder, const char *name);
