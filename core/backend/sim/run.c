#include "backend/sim/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "runtime/dtype.h"
#include "runtime/util.h"

static void report(sim_run *run, const sim_thread *thread, const char *message) {
    sim_index block = thread->block->copy->module->block;
    run->status = FAIL(LT_ERROR_DEVICE, "kernel %s, block (%u, %u, %u), thread (%u, %u, %u): %s",
                       run->function->name.data, block.x, block.y, block.z, thread->index.x,
                       thread->index.y, thread->index.z, message);
}

void sim_fault(sim_run *run, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    report(run, run->current, message);
    for (;;) fiber_suspend(run->current->fiber);
}

void sim_yield(sim_run *run) {
    if (run->ready_count == 0) return;
    run->ready[run->ready_count++] = run->current;
    fiber_suspend(run->current->fiber);
}

unsigned sim_sleep(sim_run *run, const void *awaited, const char *operation) {
    sim_thread *self = run->current;
    self->awaited = awaited;
    self->waiting_in = operation;
    fiber_suspend(self->fiber);
    return self->answer;
}

void sim_wake(sim_run *run, sim_thread *sleeper, unsigned answer) {
    sleeper->awaited = nullptr;
    sleeper->answer = answer;
    run->ready[run->ready_count++] = sleeper;
}

static int thread_count(const sim_run *run) { return run->block_count * run->block_threads; }

void sim_wake_all(sim_run *run, const void *awaited, unsigned answer) {
    for (int i = 0; i < thread_count(run); i++)
        if (run->threads[i].awaited == awaited) sim_wake(run, &run->threads[i], answer);
}

/* Often enough to break a sequence of atomics that is wrongly taken for one. */
void sim_offer_turn(sim_run *run) {
    if (next_random(&run->random) % 4 == 0) sim_yield(run);
}

static float widen(unsigned short bits, bool brain) {
    return (float)half_decode(bits, brain ? BFLOAT16_FRACTION : FLOAT16_FRACTION);
}

static unsigned short narrow(long double value, bool brain) {
    return half_encode(value, brain ? BFLOAT16_FRACTION : FLOAT16_FRACTION);
}

static const sim_host host = {.access = sim_access,
                              .fault = sim_fault,
                              .offer_turn = sim_offer_turn,
                              .barrier = sim_barrier_arrive,
                              .exchange = sim_exchange,
                              .widen = widen,
                              .narrow = narrow,
                              .shared_address = sim_shared_address,
                              .in_block = sim_in_block,
                              .cluster_barrier = sim_cluster_barrier,
                              .mbarrier_init = sim_mbarrier_init,
                              .mbarrier_arrive = sim_mbarrier_arrive,
                              .mbarrier_wait = sim_mbarrier_wait,
                              .tma_load = sim_tma_load,
                              .tma_store = sim_tma_store,
                              .copy_async = sim_copy_async,
                              .warp_mma = sim_warp_mma,
                              .wgmma = sim_wgmma,
                              .commit = sim_commit,
                              .drain = sim_drain};

static void thread_body(void *argument) {
    sim_run *run = argument;
    sim_thread *self = run->current;
    self->block->copy->module->call(run->arguments);
    sim_check_drained(run);
    self->finished = true;
    sim_collectives_leave(run, self);
    if (run->cluster_arrivals) sim_cluster_release(run);
    fiber_suspend(self->fiber);
}

static void take_turn(sim_run *run) {
    sim_thread **chosen = &run->ready[next_random(&run->random) % run->ready_count];
    sim_thread *thread = run->current = *chosen;
    *chosen = run->ready[--run->ready_count];
    if (!thread->fiber && !(thread->fiber = fiber_take(&run->machine->fibers, thread_body, run))) {
        run->status = FAIL(LT_ERROR_SYSTEM, "the simulator has no memory for another stack");
        return;
    }
    sim_module *module = thread->block->copy->module;
    address_range stack = fiber_stack(thread->fiber);
    module->thread = thread->index;
    module->stack = stack.start;
    module->stack_bytes = stack.size;
    fiber_resume(thread->fiber);
    if (!thread->finished) return;
    fiber_return(&run->machine->fibers, thread->fiber);
    thread->fiber = nullptr;
}

static sim_index index_of(const int64_t size[3]) { return (sim_index){size[0], size[1], size[2]}; }

static sim_index index_in(sim_index size, uint64_t number) {
    return (sim_index){number % size.x, number / size.x % size.y, number / size.x / size.y};
}

static void start_block(sim_run *run, int rank, sim_index index) {
    sim_block *block = &run->blocks[rank];
    *block = (sim_block){.copy = block->copy,
                         .shared = block->shared,
                         .threads = run->threads + (ptrdiff_t)rank * run->block_threads,
                         .live = run->block_threads};
    sim_module *module = block->copy->module;
    module->block = index;
    poison(block->shared, run->function->dynamic_offset + run->shape->shared);
    for (int number = 0; number < run->block_threads; number++) {
        block->threads[number] = (sim_thread){
            .block = block, .number = number, .index = index_in(module->block_size, number)};
        block->warps[number / WARP_LANES].live |= 1u << number % WARP_LANES;
        run->ready[run->ready_count++] = &block->threads[number];
    }
}

static void run_cluster(sim_run *run, sim_index size, sim_index place) {
    for (int rank = 0; rank < run->block_count; rank++) {
        sim_index within = index_in(size, rank);
        start_block(run, rank,
                    (sim_index){place.x * size.x + within.x, place.y * size.y + within.y,
                                place.z * size.z + within.z});
    }
    while (run->ready_count > 0 && run->status == LT_OK) take_turn(run);
    for (sim_thread *thread = run->threads; thread < run->threads + thread_count(run); thread++) {
        for (int queue = 0; queue < SIM_QUEUES; queue++) text_free(&thread->queues[queue].waiting);
        if (!thread->fiber) continue;
        fiber_return(&run->machine->fibers, thread->fiber);
        if (run->status != LT_OK) continue;
        char message[256];
        snprintf(message, sizeof message,
                 "deadlock: it waits in %s, a barrier that can never complete", thread->waiting_in);
        report(run, thread, message);
    }
    if (run->loads.size && run->status == LT_OK)
        report(run, run->threads, "the block ends before a TMA load that nothing waited for");
    text_free(&run->loads);
}

/* Steps through the clusters by a random stride that reaches them all. */
static void run_grid(sim_run *run, sim_index cluster) {
    const int64_t *grid = run->shape->grid;
    sim_index clusters = {grid[0] / cluster.x, grid[1] / cluster.y, grid[2] / cluster.z};
    uint64_t count = (uint64_t)clusters.x * clusters.y * clusters.z;
    uint64_t next = next_random(&run->random) % count, stride = next_random(&run->random) % count;
    while (common_divisor(count, stride) != 1) stride++;
    for (uint64_t done = 0; done < count && run->status == LT_OK; done++) {
        run_cluster(run, cluster, index_in(clusters, next));
        next = (next + stride) % count;
    }
}

static lt_status attach_block(sim_run *run, int rank) {
    sim_block *block = &run->blocks[rank];
    LT_TRY(sim_function_copy(run->function, rank, &block->copy));
    sim_module *module = block->copy->module;
    module->host = host;
    module->run = run;
    module->cluster_rank = rank;
    module->cluster_size = run->block_count;
    module->block_size = index_of(run->shape->block);
    module->grid_size = index_of(run->shape->grid);
    block->shared = module->dynamic_shared() - run->function->dynamic_offset;
    return LT_OK;
}

lt_status sim_launch(sim_machine *machine, sim_function *function, const lt_launch_shape *shape,
                     void **arguments) {
    sim_index cluster = shape->cluster[0] ? index_of(shape->cluster) : (sim_index){1, 1, 1};
    sim_run run = {.machine = machine,
                   .function = function,
                   .shape = shape,
                   .arguments = arguments,
                   .random = machine->seed,
                   .block_count = (int)(cluster.x * cluster.y * cluster.z),
                   .block_threads = (int)(shape->block[0] * shape->block[1] * shape->block[2])};
    SCOPED sim_thread *threads = run.threads = calloc(thread_count(&run), sizeof(sim_thread));
    SCOPED sim_thread **ready = run.ready = calloc(thread_count(&run), sizeof(sim_thread *));
    if (!threads || !ready) return NO_HOST_MEMORY();
    for (int rank = 0; rank < run.block_count; rank++) LT_TRY(attach_block(&run, rank));
    run_grid(&run, cluster);
    fflush(stdout); /* what the kernel printed */
    return run.status;
}
