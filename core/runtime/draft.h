/* A file that takes another's place whole, or not at all. */
#pragma once

#include <stdio.h>

#include "runtime/text.h"

typedef struct draft {
    FILE *file;
    text path, target;
    bool unnamed; /* it gets `path` only when it is published */
} draft;

/* Removes what was not published. */
void draft_close(draft *pending);
#define SCOPED_DRAFT [[gnu::cleanup(draft_close)]] draft

lt_status draft_open(const char *path, draft *pending);
lt_status draft_write(draft *pending, const void *bytes, size_t size);
/* With `durable`, the contents reach the disk before the name does. */
lt_status draft_publish(draft *pending, bool durable);
