/* Blocks of device memory: counted references, ordering between streams, and reuse.
 *
 * The back end's stream-ordered pool does the real work. Small blocks, where its microsecond a
 * call would show, also wait in a cache here for the next request of the same size and stream. */
#pragma once

#include "runtime/stream.h"

typedef struct memory_block {
    void *address;
    int64_t bytes;
    int64_t references;
    int writer;         /* the slot of the stream that last wrote it */
    stream_set users;   /* the streams that have used it since, the writer included */
    int64_t graph_slot; /* its place in the graph being captured, if that place names it */
    struct memory_block *next_idle;
    lt_foreign foreign; /* if it has an address, the memory is another library's */
} memory_block;

enum { CACHE_LISTS = 256 };

typedef struct block_cache {
    memory_block *lists[CACHE_LISTS];
    int64_t bytes;
} block_cache;

lt_status block_acquire(lt_context *context, int64_t bytes, memory_block **block);
/* A block over `bytes` of another library's memory. */
lt_status block_adopt(lt_context *context, const lt_foreign *memory, int64_t bytes,
                      memory_block **block);
void foreign_release(const lt_foreign *memory);
void block_release(lt_context *context, memory_block *block);
/* Orders `stream` behind whatever a read, or a write, of the block must wait for. */
lt_status block_order(memory_block *block, lt_stream *stream, bool writes);
void cache_flush(lt_context *context);
