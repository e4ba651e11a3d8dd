/* The fortified longjmp refuses to change stacks. */
#undef _FORTIFY_SOURCE
#include "backend/sim/fiber.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

/* A GPU thread can have 512 KiB of local memory. Only touched pages cost anything. */
enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16, CACHE_COLOURS = 256, COLOUR_BYTES = 192 };

/* Lives at the top of its own stack. swapcontext makes a system call at each switch, so ucontext
 * only gets a fiber onto its stack, and _longjmp does the rest. */
struct fiber {
    jmp_buf start, place, caller;
    bool fresh;
    void (*body)(void *);
    void *argument;
    char *mapping;
    fiber *next_idle;
};

static thread_local fiber *being_created;

static void enter() {
    fiber *volatile self = being_created;
    if (!_setjmp(self->start)) _longjmp(self->caller, 1);
    self->body(self->argument);
}

static fiber *create(fiber_pool *pool) {
    char *mapping = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    mprotect(mapping, GUARD_BYTES, PROT_NONE);
    /* Stacks that all ended on a megabyte would fight over one cache set. */
    size_t colour = (size_t)(pool->created++ % CACHE_COLOURS) * COLOUR_BYTES;
    fiber *volatile made = (fiber *)(mapping + STACK_BYTES - colour) - 1;
    made->mapping = mapping;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = made->mapping, .ss_size = (char *)made - made->mapping};
    makecontext(&context, enter, 0);
    being_created = made;
    if (!_setjmp(made->caller)) setcontext(&context);
    return made;
}

fiber *fiber_take(fiber_pool *pool, void (*body)(void *), void *argument) {
    fiber *taken = pool->idle ? pool->idle : create(pool);
    if (!taken) return nullptr;
    pool->idle = taken->next_idle;
    taken->fresh = true;
    taken->body = body;
    taken->argument = argument;
    return taken;
}

void fiber_return(fiber_pool *pool, fiber *done) {
    done->next_idle = pool->idle;
    pool->idle = done;
}

void fiber_pool_close(fiber_pool *pool) {
    for (fiber *idle; (idle = pool->idle); munmap(idle->mapping, STACK_BYTES))
        pool->idle = idle->next_idle;
}

void fiber_resume(fiber *next) {
    if (!_setjmp(next->caller)) _longjmp(next->fresh ? next->start : next->place, 1);
}

void fiber_suspend(fiber *self) {
    self->fresh = false;
    if (!_setjmp(self->place)) _longjmp(self->caller, 1);
}

address_range fiber_stack(const fiber *owner) {
    const char *bottom = owner->mapping + GUARD_BYTES;
    return (address_range){bottom, (const char *)owner - bottom};
}
