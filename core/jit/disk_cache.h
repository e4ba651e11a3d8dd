/* Compiled code on disk. It is only ever a short cut, so nothing here can fail. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "backend/backend.h"

/* False if the entry is absent or damaged. */
bool disk_cache_load(XXH128_hash_t key, binary *out);
void disk_cache_store(XXH128_hash_t key, const binary *code);
/* Makes the folder, and says whether it is fit for use. */
bool disk_cache_folder(text *path);
