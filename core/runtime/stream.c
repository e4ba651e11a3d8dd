#include "runtime/stream.h"

#include "runtime/context.h"

static lt_status take_slot(lt_context *context, lt_stream **out) {
    for (int slot = 0; slot < LT_MAX_STREAMS; slot++) {
        lt_stream *stream = &context->streams[slot];
        if (stream->taken || stream == context->current) continue;
        if (!stream->handle) LT_TRY(BACKEND(context, stream_create, &stream->handle));
        *stream = (lt_stream){context, stream->handle, slot, true};
        *out = stream;
        return LT_OK;
    }
    return FAIL(LT_ERROR_MEMORY, "at most %d streams can be in use at once", LT_MAX_STREAMS);
}

lt_status streams_open(lt_context *context) {
    LT_TRY(BACKEND(context, event_create, false, &context->ordering_event));
    return take_slot(context, &context->current);
}

void streams_close(lt_context *context) {
    for (int slot = 0; slot < LT_MAX_STREAMS && context->streams[slot].handle; slot++)
        BACKEND(context, stream_destroy, context->streams[slot].handle);
    if (context->ordering_event) BACKEND(context, event_destroy, context->ordering_event);
}

lt_status stream_follow(lt_stream *stream, stream_set others) {
    lt_context *context = stream->context;
    for (others &= ~stream_bit(stream); others; others &= others - 1) {
        void *other = context->streams[__builtin_ctzll(others)].handle;
        LT_TRY(BACKEND(context, event_record, context->ordering_event, other));
        LT_TRY(BACKEND(context, stream_wait, stream->handle, context->ordering_event));
    }
    return LT_OK;
}

lt_status lt_stream_create(lt_context *context, lt_stream **stream) {
    LT_TRY(take_slot(context, stream));
    context_retain(context);
    return LT_OK;
}

void lt_stream_release(lt_stream *stream) {
    if (!stream) return;
    stream->taken = false;
    lt_context_release(stream->context);
}

lt_stream *lt_stream_switch(lt_context *context, lt_stream *stream) {
    lt_stream *previous = context->current;
    context->current = stream ? stream : &context->streams[0];
    return previous;
}
