/* An operation's temporary memory: one allocation, cut into parts, of which the first are zeroed.
 */
#pragma once

#include "runtime/tensor.h"

enum { WORKSPACE_PARTS = 12 };

typedef struct workspace_layout {
    int64_t bytes[WORKSPACE_PARTS];
    int zeroed_parts;
} workspace_layout;

typedef struct workspace {
    const workspace_layout *layout;
    lt_tensor whole;
    lt_tensor parts[WORKSPACE_PARTS];
} workspace;

/* As lt_empty, but without memory while the context is explaining. */
lt_status step_tensor(lt_context *context, const lt_shape *shape, lt_dtype dtype, lt_tensor *out);

int64_t workspace_bytes(const workspace_layout *layout);
lt_status workspace_open(lt_context *context, const workspace_layout *layout, workspace *out);
static inline void workspace_close(workspace *opened) { lt_tensor_release(&opened->whole); }
#define SCOPED_WORKSPACE [[gnu::cleanup(workspace_close)]] workspace

/* A part as the argument for a pointer to `dtype`, or to a struct. An empty part is null. */
lt_value workspace_part(workspace *opened, int part, lt_dtype dtype);
