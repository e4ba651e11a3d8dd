/* Fibers: each has a stack of its own, and runs until it hands control back. */
#pragma once

#include "backend/sim/module.h"

typedef struct fiber fiber;

/* Idle fibers, kept from launch to launch. */
typedef struct fiber_pool {
    fiber *idle;
    int created;
} fiber_pool;

/* A fiber that will call `body` when first resumed, or NULL. The body never returns: it ends by
 * suspending for the last time. */
fiber *fiber_take(fiber_pool *pool, void (*body)(void *), void *argument);
/* Whatever it was doing is abandoned. */
void fiber_return(fiber_pool *pool, fiber *done);
void fiber_pool_close(fiber_pool *pool);

void fiber_resume(fiber *next);
void fiber_suspend(fiber *self);
address_range fiber_stack(const fiber *owner);
