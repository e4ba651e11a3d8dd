/* Views: new shapes and strides over the same memory. */
#include "runtime/view.h"

#include <inttypes.h>

#include "runtime/util.h"

lt_status view_resolve(const lt_tensor *tensor, const lt_shape *shape, lt_shape *resolved) {
    LT_TRY(tensor_check(tensor, nullptr));
    *resolved = *shape;
    int open = -1;
    for (int axis = 0; axis < min64(shape->rank, LT_MAX_RANK) && open < 0; axis++)
        if (shape->size[axis] == -1) resolved->size[open = axis] = 1;
    LT_TRY(shape_check(resolved));
    int64_t known = shape_numel(resolved);
    if (open >= 0 && known) resolved->size[open] = lt_numel(tensor) / known;
    if (shape_numel(resolved) != lt_numel(tensor) || (open >= 0 && !known))
        return BAD_ARGUMENT("shape %s does not fit the %" PRId64 " elements of %s",
                            shape_show(shape).text, lt_numel(tensor),
                            shape_show(&tensor->dims).text);
    return LT_OK;
}

bool view_possible(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out) {
    lt_tensor view = *tensor;
    view.dims = *shape;
    /* From the last dimension up, each new size is cut from an evenly strided run of elements. */
    int64_t run = 1, stride = 1;
    int unused = tensor->dims.rank - 1;
    bool empty = lt_numel(tensor) == 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t size = max64(shape->size[axis], 1);
        for (; !empty && run % size != 0; unused--) {
            if (tensor->dims.size[unused] == 1) continue;
            if (run == 1) stride = tensor->stride[unused];
            else if (tensor->stride[unused] != run * stride) return false;
            run *= tensor->dims.size[unused];
        }
        view.stride[axis] = stride;
        stride *= size;
        run /= size;
    }
    *out = view;
    return true;
}

lt_status lt_view(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out) {
    lt_shape resolved;
    lt_tensor view;
    LT_TRY(view_resolve(tensor, shape, &resolved));
    if (!view_possible(tensor, &resolved, &view))
        return BAD_ARGUMENT("this tensor's strides cannot show %s as %s; reshape copies it",
                            shape_show(&tensor->dims).text, shape_show(&resolved).text);
    *out = tensor_share(&view);
    return LT_OK;
}

static lt_status find_axis(const lt_tensor *tensor, int64_t dim, int *axis) {
    LT_TRY(tensor_check(tensor, nullptr));
    return shape_axis(&tensor->dims, dim, axis);
}

lt_tensor tensor_narrowed(const lt_tensor *tensor, int axis, int64_t first, int64_t length) {
    lt_tensor view = *tensor;
    view.dims.size[axis] = length;
    if (view.data && lt_numel(&view)) /* a plan's tensors have no memory */
        view.data = (char *)view.data + (first - 1) * view.stride[axis] * lt_dtype_size(view.type);
    return view;
}

lt_status lt_narrow(const lt_tensor *tensor, int64_t dim, int64_t first, int64_t length,
                    lt_tensor *out) {
    int axis;
    LT_TRY(find_axis(tensor, dim, &axis));
    int64_t size = tensor->dims.size[axis];
    if (first < 1 || length < 0 || length > size - (first - 1))
        return BAD_ARGUMENT("%" PRId64 " elements from position %" PRId64
                            " do not lie within 1..%" PRId64 " of dimension %d",
                            length, first, size, axis + 1);
    lt_tensor view = tensor_narrowed(tensor, axis, first, length);
    *out = tensor_share(&view);
    return LT_OK;
}

lt_tensor tensor_without(const lt_tensor *tensor, int axis) {
    lt_tensor rest = *tensor;
    rest.dims = shape_without(&tensor->dims, axis);
    for (int i = axis; i < rest.dims.rank; i++) rest.stride[i] = tensor->stride[i + 1];
    return rest;
}

lt_status lt_select(const lt_tensor *tensor, int64_t dim, int64_t position, lt_tensor *out) {
    int axis;
    LT_TRY(find_axis(tensor, dim, &axis));
    if (position < 1 || position > tensor->dims.size[axis])
        return BAD_ARGUMENT("position %" PRId64 " is outside 1..%" PRId64 " of dimension %d",
                            position, tensor->dims.size[axis], axis + 1);
    lt_tensor slice = tensor_narrowed(tensor, axis, position, 1),
              view = tensor_without(&slice, axis);
    *out = tensor_share(&view);
    return LT_OK;
}

void tensors_swap_axes(lt_tensor *tensors, int count, int axis, int other) {
    for (lt_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        int64_t size = tensor->dims.size[axis], stride = tensor->stride[axis];
        tensor->dims.size[axis] = tensor->dims.size[other];
        tensor->stride[axis] = tensor->stride[other];
        tensor->dims.size[other] = size;
        tensor->stride[other] = stride;
    }
}

lt_status lt_transpose(const lt_tensor *tensor, int64_t dim1, int64_t dim2, lt_tensor *out) {
    int a, b;
    LT_TRY(find_axis(tensor, dim1, &a));
    LT_TRY(find_axis(tensor, dim2, &b));
    lt_tensor view = *tensor;
    tensors_swap_axes(&view, 1, a, b);
    *out = tensor_share(&view);
    return LT_OK;
}

lt_status tensor_expanded(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out) {
    lt_tensor view = *tensor;
    view.dims = *shape;
    int added = shape->rank - tensor->dims.rank;
    bool fits = added >= 0;
    for (int axis = 0; fits && axis < shape->rank; axis++) {
        int64_t size = axis < added ? 1 : tensor->dims.size[axis - added];
        bool kept = axis >= added && size == shape->size[axis];
        fits = kept || size == 1;
        view.stride[axis] = kept ? tensor->stride[axis - added] : 0;
    }
    if (!fits)
        return BAD_ARGUMENT("shape %s does not broadcast to %s", shape_show(&tensor->dims).text,
                            shape_show(shape).text);
    *out = view;
    return LT_OK;
}

lt_status lt_expand(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out) {
    lt_tensor view;
    LT_TRY(tensor_check(tensor, nullptr));
    LT_TRY(shape_check(shape));
    LT_TRY(tensor_expanded(tensor, shape, &view));
    *out = tensor_share(&view);
    return LT_OK;
}

lt_status lt_bitcast(const lt_tensor *tensor, lt_dtype dtype, lt_tensor *out) {
    LT_TRY(tensor_check(tensor, nullptr));
    LT_TRY(dtype_check(dtype));
    if (lt_dtype_size(dtype) != lt_dtype_size(tensor->type))
        return BAD_ARGUMENT("%s and %s differ in size", lt_dtype_name(tensor->type),
                            lt_dtype_name(dtype));
    if ((dtype == LT_BOOL) != (tensor->type == LT_BOOL))
        return BAD_ARGUMENT("a bool holds only 0 or 1, so its bits cannot be shared; use `to`");
    *out = tensor_share(tensor);
    out->type = dtype;
    return LT_OK;
}
