#include "runtime/graph.h"

#include "runtime/util.h"

/* How far back an allocation looks for a dead block: workspaces die within a few launches. */
enum { REUSE_WINDOW = 64 };

typedef struct block_use {
    memory_block *block;
    bool writes;
    bool temporary; /* made in the capture, so each replay writes it before reading it */
} block_use;

struct lt_graph {
    lt_context *context;
    void *handle;
    text uses;    /* of block_use */
    text objects; /* of shared_object pointers */
    memory_block *nonce;
};

static block_use *uses_of(const lt_graph *graph) { return (block_use *)graph->uses.data; }
static int64_t use_count(const lt_graph *graph) { return graph->uses.size / sizeof(block_use); }

lt_status refuse_in_capture(const lt_context *context, const char *action) {
    if (!context->capturing) return LT_OK;
    return BAD_ARGUMENT("cannot %s while a graph is being captured", action);
}

void *lt_current_stream_handle(const lt_context *context) { return work_queue(context->current); }

static lt_status record_use(lt_graph *graph, block_use use) {
    memory_block *block = use.block;
    if (block->graph_slot < use_count(graph) && uses_of(graph)[block->graph_slot].block == block) {
        uses_of(graph)[block->graph_slot].writes |= use.writes;
        return LT_OK;
    }
    block->graph_slot = use_count(graph);
    LT_TRY(text_push(&graph->uses, &use, sizeof use));
    block->references++;
    return LT_OK;
}

lt_status work_uses_block(lt_stream *stream, memory_block *block, bool writes) {
    lt_graph *graph = stream->context->capturing;
    if (!block) return LT_OK;
    return graph ? record_use(graph, (block_use){block, writes, false})
                 : block_order(block, stream, writes);
}

lt_status work_block(lt_context *context, int64_t bytes, memory_block **out) {
    lt_graph *graph = context->capturing;
    if (!graph) return block_acquire(context, bytes, out);
    for (int64_t i = use_count(graph) - 1; i >= max64(use_count(graph) - REUSE_WINDOW, 0); i--) {
        memory_block *block = uses_of(graph)[i].block;
        if (!uses_of(graph)[i].temporary || block->references > 1 || block->bytes != bytes)
            continue;
        block->references++;
        *out = block;
        return LT_OK;
    }
    memory_block *block;
    LT_TRY(block_acquire(context, bytes, &block));
    lt_status status = record_use(graph, (block_use){block, true, true});
    if (status == LT_OK) *out = block;
    else block_release(context, block);
    return status;
}

lt_status work_uses_object(lt_context *context, shared_object *object) {
    if (!context->capturing) return LT_OK;
    LT_TRY(text_push(&context->capturing->objects, &object, sizeof(shared_object *)));
    object->references++;
    return LT_OK;
}

void object_release(lt_context *context, shared_object *object) {
    if (object && --object->references == 0) object->destroy(context, object);
}

lt_status work_nonce(lt_context *context, memory_block **nonce) {
    lt_graph *graph = context->capturing;
    if (graph && !graph->nonce) LT_TRY(block_acquire(context, sizeof(uint64_t), &graph->nonce));
    *nonce = graph ? graph->nonce : nullptr;
    return LT_OK;
}

lt_status lt_graph_begin(lt_context *context) {
    LT_TRY(refuse_in_capture(context, "capture another graph"));
    lt_graph *graph = calloc(1, sizeof *graph);
    if (!graph) return NO_HOST_MEMORY();
    graph->context = context_retain(context);
    lt_status status = BACKEND(context, capture_begin, context->capture_stream);
    if (status == LT_OK) context->capturing = graph;
    else lt_graph_release(graph);
    return status;
}

lt_status lt_graph_end(lt_context *context, lt_graph **out) {
    lt_graph *graph = context->capturing;
    if (!graph) return BAD_ARGUMENT("no graph is being captured");
    context->capturing = nullptr;
    lt_status status = BACKEND(context, capture_end, context->capture_stream, &graph->handle);
    if (status == LT_OK && out) *out = graph;
    else lt_graph_release(graph);
    return status;
}

static lt_status renew_nonce(lt_context *context, memory_block *nonce) {
    LT_TRY(block_order(nonce, context->current, true));
    for (int word = 0; word < 2; word++)
        LT_TRY(BACKEND(context, fill_words, context->current->handle,
                       (uint32_t *)nonce->address + word,
                       (uint32_t)next_random(&context->generator), 1));
    return LT_OK;
}

lt_status lt_graph_replay(lt_graph *graph) {
    lt_context *context = graph->context;
    LT_TRY(refuse_in_capture(context, "replay a graph"));
    if (graph->nonce) LT_TRY(renew_nonce(context, graph->nonce));
    for (int64_t i = 0; i < use_count(graph); i++)
        LT_TRY(block_order(uses_of(graph)[i].block, context->current, uses_of(graph)[i].writes));
    return BACKEND(context, graph_launch, graph->handle, context->current->handle);
}

void lt_graph_release(lt_graph *graph) {
    if (!graph) return;
    lt_context *context = graph->context;
    if (graph->handle) BACKEND(context, graph_destroy, graph->handle);
    for (int64_t i = 0; i < use_count(graph); i++) block_release(context, uses_of(graph)[i].block);
    shared_object **objects = (shared_object **)graph->objects.data;
    for (size_t i = 0; i < graph->objects.size / sizeof(shared_object *); i++)
        object_release(context, objects[i]);
    block_release(context, graph->nonce);
    text_free(&graph->uses);
    text_free(&graph->objects);
    free(graph);
    lt_context_release(context);
}
