/* The one assertion of these programs, which NDEBUG does not remove. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "lunatile.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (condition) break;                                                                      \
        fprintf(stderr, "%s:%d: not so: %s\nlast error: %s\n", __FILE__, __LINE__, #condition,     \
                lt_last_error());                                                                  \
        abort();                                                                                   \
    } while (0)
