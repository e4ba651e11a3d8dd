#include "ops/matmul/operand.h"

#include "runtime/util.h"

/* Rows that start on a cache line cost TMA fewer requests, where the padding is small. */
enum { GRANULE = 16, CACHE_LINE = 128, PADDED_FROM = 8 * CACHE_LINE };

static int other_axis(const lt_tensor *x, int axis) { return row_axis(x) + column_axis(x) - axis; }

bool runs_along(const lt_tensor *x, int axis) {
    int across = other_axis(x, axis);
    if (x->dims.size[axis] == 1 || x->dims.size[across] == 1) return x->dims.size[across] == 1;
    return x->stride[axis] <= x->stride[across];
}

int64_t batch_unit(const lt_tensor *x) {
    int64_t unit = 0;
    for (int axis = 0; axis < row_axis(x); axis++)
        if (x->dims.size[axis] > 1) unit = common_divisor(unit, x->stride[axis]);
    return unit ?: GRANULE;
}

static int64_t steps_to_last(const lt_tensor *x, int64_t unit) {
    int64_t offset = 0;
    for (int axis = 0; axis < row_axis(x); axis++)
        offset += (x->dims.size[axis] - 1) * x->stride[axis];
    return offset / unit;
}

bool tma_reaches(const lt_tensor *x, int axis) {
    int across = other_axis(x, axis), element = lt_dtype_size(x->type);
    int64_t pitch = x->dims.size[across] > 1 ? x->stride[across] : GRANULE, unit = batch_unit(x);
    return (x->stride[axis] == 1 || x->dims.size[axis] == 1) && pitch > 0 &&
           ((uintptr_t)x->data | pitch * element | unit * element) % GRANULE == 0 &&
           steps_to_last(x, unit) < INT32_MAX;
}

lt_tensor tma_view(const lt_tensor *x, int64_t unit, int planes) {
    return (lt_tensor){x->data,
                       x->storage,
                       x->type,
                       {3, {steps_to_last(x, unit) + planes, rows_of(x), columns_of(x)}},
                       {unit, x->stride[row_axis(x)], x->stride[column_axis(x)]}};
}

lt_tensor batch_coordinates(const lt_tensor *x, int64_t unit) {
    lt_tensor batch = batch_of(*x);
    for (int axis = 0; axis < batch.dims.rank; axis++) batch.stride[axis] /= unit;
    return batch;
}

lt_tensor distinct_matrices(lt_tensor x) {
    for (int axis = 0; axis < row_axis(&x); axis++)
        if (x.stride[axis] == 0) x.dims.size[axis] = 1;
    return x;
}

packed_layout packed_like(const lt_tensor *x, int axis, lt_dtype dtype, int planes) {
    int across = other_axis(x, axis), element = lt_dtype_size(dtype);
    int64_t line = x->dims.size[axis] * element;
    lt_tensor packed = {.type = dtype, .dims = x->dims};
    packed.stride[axis] = 1;
    packed.stride[across] = round_up(line, line >= PADDED_FROM ? CACHE_LINE : GRANULE) / element;
    int64_t plane = packed.stride[across] * x->dims.size[across], size = planes * plane;
    for (int batch = row_axis(x) - 1; batch >= 0; batch--) {
        if (x->stride[batch] == 0) continue;
        packed.stride[batch] = size;
        size *= x->dims.size[batch];
    }
    return (packed_layout){packed, plane, size * element};
}
