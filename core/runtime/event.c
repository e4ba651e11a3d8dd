/* Events, and the waits that involve them or a single stream. */
#include "runtime/context.h"
#include "runtime/graph.h"
#include "runtime/util.h"

struct lt_event {
    lt_context *context;
    void *handle;
    bool recorded;
};

lt_status lt_event_create(lt_context *context, lt_event **out) {
    lt_event *event = calloc(1, sizeof *event);
    if (!event) return NO_HOST_MEMORY();
    event->context = context_retain(context);
    lt_status status = BACKEND(context, event_create, true, &event->handle);
    if (status == LT_OK) *out = event;
    else lt_event_release(event);
    return status;
}

void lt_event_release(lt_event *event) {
    if (!event) return;
    if (event->handle) BACKEND(event->context, event_destroy, event->handle);
    lt_context_release(event->context);
    free(event);
}

lt_status lt_event_record(lt_event *event) {
    lt_context *context = event->context;
    LT_TRY(refuse_in_capture(context, "record an event"));
    LT_TRY(BACKEND(context, event_record, event->handle, context->current->handle));
    event->recorded = true;
    return LT_OK;
}

static lt_status check_waitable(const lt_event *event) {
    LT_TRY(refuse_in_capture(event->context, "wait for an event"));
    return event->recorded ? LT_OK : BAD_ARGUMENT("the event has not been recorded");
}

lt_status lt_event_synchronize(lt_event *event) {
    LT_TRY(check_waitable(event));
    LT_TRY(BACKEND(event->context, event_synchronize, event->handle));
    return device_error_check(event->context);
}

lt_status lt_event_elapsed(lt_event *start, lt_event *stop, double *microseconds) {
    LT_TRY(lt_event_synchronize(start));
    LT_TRY(lt_event_synchronize(stop));
    return BACKEND(start->context, event_elapsed, start->handle, stop->handle, microseconds);
}

lt_status lt_stream_wait(lt_stream *stream, lt_event *event) {
    LT_TRY(check_waitable(event));
    return BACKEND(stream->context, stream_wait, stream->handle, event->handle);
}

lt_status lt_stream_synchronize(lt_stream *stream) {
    LT_TRY(refuse_in_capture(stream->context, "wait for a stream"));
    LT_TRY(BACKEND(stream->context, stream_synchronize, stream->handle));
    return device_error_check(stream->context);
}
