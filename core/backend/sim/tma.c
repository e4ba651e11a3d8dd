/* The tensor memory accelerator. A load poisons its tile at once, and lands only when a thread
 * waits for its barrier. A store reads its tile only when its own thread waits. */
#include <string.h>

#include "backend/sim/run.h"

static_assert(sizeof(tensor_map_fields) <= TENSOR_MAP_BYTES, "a map holds its fields as they are");

static int box_bytes(const tensor_map_fields *map) { return map->box_lines * map->box_width; }

/* Where the box's element lies in the tensor, or NULL if it is outside. */
static char *global_element(const sim_box *box, int line, int position) {
    const tensor_map_fields *map = &box->map;
    char *address = map->address;
    for (int axis = 0; axis < map->rank; axis++) {
        int64_t index = (int64_t)box->at[axis] + (axis == 0 ? position : axis == 1 ? line : 0);
        if (index < 0 || index >= (int64_t)map->size[axis]) return nullptr;
        address += index * map->stride[axis];
    }
    return address;
}

static void move_box(const sim_box *box, bool loads) {
    const tensor_map_fields *map = &box->map;
    int size = (int)map->stride[0];
    for (int offset = 0; offset < box_bytes(map); offset += size) {
        char *global = global_element(box, offset / map->box_width, offset % map->box_width / size);
        char *shared = (char *)sim_swizzle((uintptr_t)box->shared + offset, map->box_width);
        if (!loads && global) memcpy(global, shared, size);
        else if (loads && !global) memset(shared, 0, size);
        else if (loads && map->rounds) *(uint32_t *)shared = sim_round_to_tf32(*(uint32_t *)global);
        else if (loads) memcpy(shared, global, size);
    }
}

static sim_box checked_box(sim_run *run, const void *shared, const tensor_map_fields *map,
                           const int *at) {
    sim_box box = {.map = *map, .shared = (char *)shared};
    if (!map->rank) sim_fault(run, "TMA through a null tensor map");
    memcpy(box.at, at, sizeof box.at);
    sim_access(run, shared, box_bytes(map), true);
    if (sim_shared_address(run, shared) % 128)
        sim_fault(run, "misaligned address: TMA needs a tile aligned to 128 bytes");
    if (at[0] * (int64_t)map->stride[0] % 16)
        sim_fault(run,
                  "misaligned address: TMA needs a multiple of 16 bytes along the major order, "
                  "and index %d is not one",
                  at[0]);
    return box;
}

void sim_tma_load(sim_run *run, void *shared, const void *map, const int *at, void *barrier,
                  unsigned blocks) {
    sim_box box = checked_box(run, shared, map, at);
    if (!blocks) blocks = 1u << (run->current->block - run->blocks);
    for (; blocks; blocks &= blocks - 1) {
        box.shared = sim_in_block(run, shared, __builtin_ctz(blocks));
        box.barrier = sim_in_block(run, barrier, __builtin_ctz(blocks));
        for (int offset = 0; offset < box_bytes(map); offset += 16)
            poison((void *)sim_swizzle((uintptr_t)box.shared + offset, box.map.box_width), 16);
        text_append(&run->loads, &box, sizeof box);
        if (run->loads.failed) sim_fault(run, "the simulator is out of host memory");
        sim_wake_all(run, box.barrier, 0);
    }
}

bool sim_tma_land(sim_run *run, const void *barrier) {
    sim_box *first = (sim_box *)run->loads.data;
    for (size_t i = 0, count = run->loads.size / sizeof *first; i < count; i++) {
        if (first[i].barrier != barrier) continue;
        sim_box box = first[i];
        memmove(first + i, first + i + 1, (count - i - 1) * sizeof box);
        run->loads.size -= sizeof box;
        move_box(&box, true);
        sim_mbarrier_update(run, box.barrier, 0, -box_bytes(&box.map));
        return true;
    }
    return false;
}

static void perform_store(sim_run *run, const sim_task *task) {
    (void)run;
    move_box(&task->box, false);
}

void sim_tma_store(sim_run *run, const void *shared, const void *map, const int *at) {
    sim_box box = checked_box(run, shared, map, at);
    for (int axis = 0; axis < box.map.rank; axis++)
        if (at[axis] < 0) sim_fault(run, "a TMA store cannot start at the index %d", at[axis]);
    sim_defer(run, SIM_STORES, (sim_task){.perform = perform_store, .box = box});
}
