/* Tensors: a shape and strides over shared storage. */
#pragma once

#include "runtime/context.h"
#include "runtime/dtype.h"

/* Shared by a tensor and its views. A graph holds the block instead, so freeing cannot hurt it. */
typedef struct lt_storage {
    lt_context *context;
    int64_t references;
    memory_block *block; /* NULL when empty or freed */
    bool freed;
} lt_storage;

#define SCOPED_TENSOR [[gnu::cleanup(lt_tensor_release)]] lt_tensor

static inline lt_context *tensor_context(const lt_tensor *tensor) {
    return tensor->storage->context;
}
static inline int64_t tensor_bytes(const lt_tensor *tensor) {
    return lt_numel(tensor) * lt_dtype_size(tensor->type);
}
/* Another reference to the same view. */
static inline lt_tensor tensor_share(const lt_tensor *tensor) {
    tensor->storage->references++;
    return *tensor;
}
/* Hands the reference over, leaving nothing for a scoped variable to release. */
static inline lt_tensor tensor_move(lt_tensor *tensor) {
    lt_tensor moved = *tensor;
    tensor->storage = nullptr;
    return moved;
}
static inline lt_shape vector_shape(int64_t length) { return (lt_shape){1, {length}}; }

/* Refuses a freed tensor and, unless `context` is NULL, one from another context. */
lt_status tensor_check(const lt_tensor *tensor, const lt_context *context);
/* Also refuses a tensor in which several elements share an address. */
lt_status tensor_check_writable(const lt_tensor *tensor);
/* A contiguous tensor without storage, for plans. */
lt_tensor tensor_outline(const lt_shape *shape, lt_dtype dtype);
/* A contiguous tensor over a block, which may be NULL. It takes a reference of its own. */
lt_status tensor_over_block(lt_context *context, memory_block *block, const lt_shape *shape,
                            lt_dtype dtype, lt_tensor *out);
/* Whether the address ranges meet. Interleaved views count as overlapping. */
bool tensors_overlap(const lt_tensor *a, const lt_tensor *b);
/* Bytes from the first element to the end of the last. */
int64_t tensor_span(const lt_tensor *tensor);

lt_status shape_check(const lt_shape *shape);
int64_t shape_numel(const lt_shape *shape);
bool shapes_equal(const lt_shape *a, const lt_shape *b);
lt_shape shape_without(const lt_shape *shape, int axis);
/* Widens `shape` to what it and `other` both broadcast to. */
lt_status shape_broadcast(lt_shape *shape, const lt_shape *other);
/* Turns a user's dimension into an axis, which counts from 0. */
lt_status shape_axis(const lt_shape *shape, int64_t dim, int *axis);

typedef struct shape_text {
    char text[LT_MAX_RANK * 22 + 4];
} shape_text;
shape_text shape_show(const lt_shape *shape);

/* These borrow the tensor's storage, and take no reference. */
lt_status tensor_expanded(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out);
void tensors_swap_axes(lt_tensor *tensors, int count, int axis, int other);
lt_tensor tensor_narrowed(const lt_tensor *tensor, int axis, int64_t first, int64_t length);
lt_tensor tensor_without(const lt_tensor *tensor, int axis);
