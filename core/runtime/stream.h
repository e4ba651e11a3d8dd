/* Streams live in fixed slots, so that a set of them is one 64-bit mask. */
#pragma once

#include "runtime/error.h"

typedef uint64_t stream_set;

struct lt_stream {
    lt_context *context;
    void *handle; /* outlives its user: memory may still be waiting on it */
    int slot;
    bool taken;
};

static inline stream_set stream_bit(const lt_stream *stream) {
    return (stream_set)1 << stream->slot;
}

lt_status streams_open(lt_context *context);
void streams_close(lt_context *context);
/* Makes later work on `stream` wait for all that `others` hold now. */
lt_status stream_follow(lt_stream *stream, stream_set others);
