#include "ops/workspace.h"

#include "runtime/graph.h"
#include "runtime/util.h"

enum { PART_ALIGNMENT = 256 };

static int64_t bytes_before(const workspace_layout *layout, int part) {
    int64_t bytes = 0;
    for (int i = 0; i < part; i++) bytes += round_up(layout->bytes[i], PART_ALIGNMENT);
    return bytes;
}

int64_t workspace_bytes(const workspace_layout *layout) {
    return bytes_before(layout, WORKSPACE_PARTS);
}

lt_status step_tensor(lt_context *context, const lt_shape *shape, lt_dtype dtype, lt_tensor *out) {
    return context->explaining ? tensor_over_block(context, nullptr, shape, dtype, out)
                               : lt_empty(context, shape, dtype, out);
}

lt_status workspace_open(lt_context *context, const workspace_layout *layout, workspace *out) {
    lt_shape shape = vector_shape(workspace_bytes(layout));
    out->layout = layout;
    out->whole.storage = nullptr;
    if (shape.size[0] == 0) return LT_OK;
    LT_TRY(step_tensor(context, &shape, LT_UINT8, &out->whole));
    int64_t zeroed = bytes_before(layout, layout->zeroed_parts);
    if (zeroed == 0 || context->explaining) return LT_OK;
    LT_TRY(work_uses_block(context->current, out->whole.storage->block, true));
    return BACKEND(context, fill_words, work_queue(context->current), out->whole.data, 0,
                   zeroed / sizeof(uint32_t));
}

lt_value workspace_part(workspace *opened, int part, lt_dtype dtype) {
    int64_t bytes = opened->layout->bytes[part];
    if (bytes == 0) return tensor_value(nullptr);
    lt_tensor *view = &opened->parts[part];
    *view = tensor_narrowed(&opened->whole, 0, bytes_before(opened->layout, part) + 1, bytes);
    view->type = dtype;
    view->dims.size[0] /= lt_dtype_size(dtype);
    return tensor_value(view);
}
