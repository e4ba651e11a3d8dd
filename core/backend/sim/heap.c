#include "backend/sim/heap.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/util.h"

/* A gap on each side keeps a near miss from landing in a neighbour. From TILE_BYTES up, memory is
 * copy-on-write pages of one poisoned tile, so that what is never touched costs nothing. */
enum { GAP_BYTES = 4096, ALIGNMENT = 256, TILE_BYTES = 4 << 20 };

void poison(void *address, size_t bytes) {
    unsigned char *start = address;
    memcpy(start, (uintptr_t)start % 2 ? "\x7f\xfb" : "\xfb\x7f", min64(bytes, 2));
    for (size_t done = 2; done < bytes; done *= 2)
        memcpy(start + done, start, min64(done, bytes - done));
}

static address_range *ranges_of(const sim_heap *heap) { return (address_range *)heap->ranges.data; }
static size_t range_count(const sim_heap *heap) {
    return heap->ranges.size / sizeof(address_range);
}

/* How many allocations start at or before the address. */
static size_t count_up_to(const sim_heap *heap, const void *address) {
    size_t low = 0, high = range_count(heap);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)ranges_of(heap)[middle].start <= (uintptr_t)address) low = middle + 1;
        else high = middle;
    }
    return low;
}

static address_range nearest_own(const sim_heap *heap, const void *address) {
    if (range_count(heap) == 0) return (address_range){};
    size_t next = count_up_to(heap, address);
    const address_range *after = ranges_of(heap) + next;
    if (next == 0 || next == range_count(heap)) return next == 0 ? *after : after[-1];
    int64_t past = (intptr_t)address - (intptr_t)(after[-1].start + after[-1].size);
    return past < (intptr_t)after->start - (intptr_t)address ? after[-1] : *after;
}

address_range heap_nearest(const sim_heap *heap, const void *address) {
    address_range best = nearest_own(heap, address);
    for (size_t i = 0; i < heap->foreign.size / sizeof best; i++) {
        address_range range = ((address_range *)heap->foreign.data)[i];
        if (range_holds(range, address, 1) &&
            (!range_holds(best, address, 1) || range.start + range.size > best.start + best.size))
            best = range;
    }
    return best;
}

lt_status heap_adopt(sim_heap *heap, address_range range) {
    return text_push(&heap->foreign, &range, sizeof range);
}

void heap_disown(sim_heap *heap, address_range range) {
    address_range *found = (address_range *)heap->foreign.data;
    while (found->start != range.start || found->size != range.size) found++;
    heap->foreign.size -= sizeof range;
    *found = *(address_range *)(heap->foreign.data + heap->foreign.size);
}

static bool open_poison_file(sim_heap *heap) {
    SCOPED char *tile = malloc(TILE_BYTES);
    int file = tile ? memfd_create("poison", MFD_CLOEXEC) : -1;
    if (file < 0) return false;
    poison(tile, TILE_BYTES);
    if (write(file, tile, TILE_BYTES) == TILE_BYTES) heap->poison_file = file;
    else close(file);
    return heap->poison_file != 0;
}

static size_t footprint(size_t bytes) { return round_up(bytes, ALIGNMENT) + (size_t)2 * GAP_BYTES; }

static char *reserve(sim_heap *heap, size_t size) {
    if (size < TILE_BYTES) {
        char *start = aligned_alloc(ALIGNMENT, size);
        if (start) poison(start, size);
        return start;
    }
    if (!heap->poison_file && !open_poison_file(heap)) return nullptr;
    char *start = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    for (size_t done = 0; done < size; done += TILE_BYTES)
        if (mmap(start + done, min64(TILE_BYTES, size - done), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_FIXED, heap->poison_file, 0) == MAP_FAILED) {
            munmap(start, size);
            return nullptr;
        }
    return start;
}

static void give_back(address_range range) {
    char *start = (char *)range.start - GAP_BYTES;
    if (footprint(range.size) < TILE_BYTES) free(start);
    else munmap(start, footprint(range.size));
}

lt_status heap_allocate(sim_heap *heap, size_t bytes, void **address) {
    char *start = (int64_t)bytes <= sim_heap_capacity - heap->bytes
                      ? reserve(heap, footprint(bytes))
                      : nullptr;
    if (!start) return FAIL(LT_ERROR_MEMORY, "out of memory");
    address_range range = {start + GAP_BYTES, bytes};
    size_t place = count_up_to(heap, range.start), later = range_count(heap) - place;
    if (text_push(&heap->ranges, &range, sizeof range) != LT_OK) {
        give_back(range);
        return NO_HOST_MEMORY();
    }
    memmove(ranges_of(heap) + place + 1, ranges_of(heap) + place, later * sizeof range);
    ranges_of(heap)[place] = range;
    heap->bytes += (int64_t)bytes;
    *address = start + GAP_BYTES;
    return LT_OK;
}

void heap_free(sim_heap *heap, void *address) {
    size_t next = count_up_to(heap, address);
    address_range *range = ranges_of(heap) + next - 1;
    heap->bytes -= (int64_t)range->size;
    give_back(*range);
    memmove(range, range + 1, (range_count(heap) - next) * sizeof *range);
    heap->ranges.size -= sizeof *range;
}

void heap_close(sim_heap *heap) {
    text_free(&heap->ranges);
    text_free(&heap->foreign);
    if (heap->poison_file) close(heap->poison_file);
}
