/* Graph capture. Layers above queue work through these, and need not know whether it is recorded.
 */
#pragma once

#include "runtime/context.h"

lt_status refuse_in_capture(const lt_context *context, const char *action);

/* The back end's stream for work that is meant for `stream`. */
static inline void *work_queue(const lt_stream *stream) {
    return stream->context->capturing ? stream->context->capture_stream : stream->handle;
}

/* Announces that the next work on `stream` reads or writes `block`. */
lt_status work_uses_block(lt_stream *stream, memory_block *block, bool writes);
/* A block for the results of queued work. In a capture it may be one that the graph is done with.
 */
lt_status work_block(lt_context *context, int64_t bytes, memory_block **block);

/* Something else that recorded work needs, with a counted reference. */
typedef struct shared_object {
    int64_t references;
    void (*destroy)(lt_context *context, struct shared_object *object);
} shared_object;

lt_status work_uses_object(lt_context *context, shared_object *object);
void object_release(lt_context *context, shared_object *object);

/* In a capture, a block of 8 bytes that get new random bits before each replay; otherwise NULL. */
lt_status work_nonce(lt_context *context, memory_block **nonce);
