/* A thread's asynchronous work, in committed groups. It is done at the last moment: at the wait. */
#include <string.h>

#include "backend/sim/run.h"

void sim_defer(sim_run *run, int queue, sim_task task) {
    sim_queue *tasks = &run->current->queues[queue];
    task.group = tasks->committed;
    text_append(&tasks->waiting, &task, sizeof task);
    if (tasks->waiting.failed) sim_fault(run, "the simulator is out of host memory");
}

void sim_commit(sim_run *run, int queue) { run->current->queues[queue].committed++; }

void sim_drain(sim_run *run, int queue, int pending) {
    sim_offer_turn(run);
    sim_queue *tasks = &run->current->queues[queue];
    text *waiting = &tasks->waiting;
    size_t done = 0;
    for (sim_task task; done < waiting->size; done += sizeof task) {
        memcpy(&task, waiting->data + done, sizeof task);
        if (task.group >= tasks->committed - pending) break;
        task.perform(run, &task);
    }
    if (done) memmove(waiting->data, waiting->data + done, waiting->size -= done);
}

void sim_check_drained(sim_run *run) {
    const sim_queue *queues = run->current->queues;
    if (queues[SIM_STORES].waiting.size)
        sim_fault(run, "it ends before its TMA stores have read their tiles: call tma_store_wait");
    if (queues[SIM_PRODUCTS].waiting.size)
        sim_fault(run, "it ends before its products have: call mma_wait");
}

static void perform_copy(sim_run *run, const sim_task *task) {
    (void)run;
    memset(task->copy.target, 0, task->copy.bytes);
    if (task->copy.present) memcpy(task->copy.target, task->copy.source, task->copy.present);
}

void sim_copy_async(sim_run *run, void *target, const void *source, int bytes, int present) {
    sim_shared_address(run, target);
    sim_access(run, source, present, false);
    sim_access(run, target, bytes, true);
    poison(target, bytes);
    sim_defer(run, SIM_COPIES,
              (sim_task){.perform = perform_copy, .copy = {target, source, bytes, present}});
}
