#include "runtime/memory.h"

#include "runtime/context.h"
#include "runtime/util.h"

enum {
    LARGEST_CACHED_BLOCK = 1 << 20,
    CACHE_BYTES = 256 << 20,  /* a garbage collector gives back thousands of blocks at once */
    SMALLEST_FOOTPRINT = 512, /* what the driver spends on even one byte */
    CACHE_PROBES = 8
};

static memory_block **cache_list(lt_context *context, int64_t bytes, int slot) {
    uint64_t key = (uint64_t)bytes * LT_MAX_STREAMS + slot;
    return &context->cache.lists[next_random(&key) % CACHE_LISTS];
}

static memory_block *cache_take(lt_context *context, int64_t bytes) {
    lt_stream *stream = context->current;
    memory_block **link = cache_list(context, bytes, stream->slot);
    for (int probe = 0; *link && probe < CACHE_PROBES; probe++, link = &(*link)->next_idle) {
        memory_block *block = *link;
        if (block->bytes != bytes || block->writer != stream->slot) continue;
        *link = block->next_idle;
        context->cache.bytes -= round_up(bytes, SMALLEST_FOOTPRINT);
        if (context->backend->recycle) context->backend->recycle(block->address, bytes);
        return block;
    }
    return nullptr;
}

static void block_destroy(lt_context *context, memory_block *block) {
    lt_stream *stream = &context->streams[block->writer];
    /* If the wait cannot be queued, the device is lost and its memory with it. */
    if (stream_follow(stream, block->users) == LT_OK)
        BACKEND(context, deallocate, stream->handle, block->address);
    free(block);
}

void cache_flush(lt_context *context) {
    for (int list = 0; list < CACHE_LISTS; list++)
        for (memory_block *block; (block = context->cache.lists[list]);) {
            context->cache.lists[list] = block->next_idle;
            block_destroy(context, block);
        }
    context->cache.bytes = 0;
}

static lt_status out_of_memory(const lt_context *context, int64_t bytes) {
    return FAIL(LT_ERROR_MEMORY,
                "out of memory: %.1f MiB requested, with %.1f MiB held by tensors "
                "on a device of %.0f MiB",
                (double)bytes / 0x1p20, (double)context->counters.live_bytes / 0x1p20,
                (double)context->facts.total_memory / 0x1p20);
}

static lt_status block_create(lt_context *context, int64_t bytes, memory_block **out) {
    if (bytes > context->facts.total_memory) return out_of_memory(context, bytes);
    lt_stream *stream = context->current;
    void *address;
    lt_status status = BACKEND(context, allocate, stream->handle, bytes, &address);
    if (status == LT_ERROR_MEMORY) {
        /* Memory that other streams are about to give back counts only once they have. */
        cache_flush(context);
        for (int slot = 0; slot < LT_MAX_STREAMS && context->streams[slot].handle; slot++)
            LT_TRY(BACKEND(context, stream_synchronize, context->streams[slot].handle));
        status = BACKEND(context, allocate, stream->handle, bytes, &address);
    }
    if (status != LT_OK) return status == LT_ERROR_MEMORY ? out_of_memory(context, bytes) : status;
    memory_block *block = malloc(sizeof *block);
    if (!block) {
        BACKEND(context, deallocate, stream->handle, address);
        return NO_HOST_MEMORY();
    }
    *block = (memory_block){
        .address = address, .bytes = bytes, .writer = stream->slot, .users = stream_bit(stream)};
    *out = block;
    return LT_OK;
}

lt_status block_acquire(lt_context *context, int64_t bytes, memory_block **out) {
    *out = cache_take(context, bytes);
    if (!*out) LT_TRY(block_create(context, bytes, out));
    (*out)->references = 1;
    lt_counters *counters = &context->counters;
    counters->live_bytes += bytes;
    counters->peak_bytes = max64(counters->peak_bytes, counters->live_bytes);
    return LT_OK;
}

lt_status block_adopt(lt_context *context, const lt_foreign *memory, int64_t bytes,
                      memory_block **out) {
    SCOPED memory_block *block = malloc(sizeof *block);
    if (!block) return NO_HOST_MEMORY();
    LT_TRY(BACKEND(context, adopt, memory->address, bytes));
    *block = (memory_block){.address = memory->address,
                            .bytes = bytes,
                            .references = 1,
                            .writer = context->current->slot,
                            .users = stream_bit(context->current),
                            .foreign = *memory};
    *out = block;
    block = nullptr;
    return LT_OK;
}

void foreign_release(const lt_foreign *memory) {
    if (memory->release) memory->release(memory->owner);
    if (memory->released) *memory->released = true;
}

/* Its owner knows nothing of these streams, so their work must end first. */
static void block_return(lt_context *context, memory_block *block) {
    for (int slot = 0; slot < LT_MAX_STREAMS; slot++)
        if (block->users >> slot & 1)
            BACKEND(context, stream_synchronize, context->streams[slot].handle);
    if (context->backend->disown) BACKEND(context, disown, block->address, block->bytes);
    foreign_release(&block->foreign);
    free(block);
}

void block_release(lt_context *context, memory_block *block) {
    if (!block || --block->references > 0) return;
    if (block->foreign.address) {
        block_return(context, block);
        return;
    }
    context->counters.live_bytes -= block->bytes;
    if (block->bytes > LARGEST_CACHED_BLOCK) {
        block_destroy(context, block);
        return;
    }
    if (context->cache.bytes > CACHE_BYTES) cache_flush(context);
    /* It keeps its users, so the next owner's first write waits for them. */
    memory_block **list = cache_list(context, block->bytes, block->writer);
    block->next_idle = *list;
    *list = block;
    context->cache.bytes += round_up(block->bytes, SMALLEST_FOOTPRINT);
}

lt_status block_order(memory_block *block, lt_stream *stream, bool writes) {
    stream_set self = stream_bit(stream);
    if (writes) {
        if (block->users != self) LT_TRY(stream_follow(stream, block->users));
        block->writer = stream->slot;
        block->users = self;
    } else if (!(block->users & self)) {
        LT_TRY(stream_follow(stream, (stream_set)1 << block->writer));
        block->users |= self;
    }
    return LT_OK;
}

void lt_reset_peak(lt_context *context) {
    context->counters.peak_bytes = context->counters.live_bytes;
}

lt_status lt_trim(lt_context *context) {
    cache_flush(context);
    LT_TRY(lt_synchronize(context));
    return BACKEND(context, trim);
}
