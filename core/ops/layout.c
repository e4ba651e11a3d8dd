#include "ops/layout.h"

#include "runtime/util.h"

static_assert((int)INDEX_MAP_RANK == (int)LT_MAX_RANK, "a map must hold any tensor");

void layout_merge(lt_tensor *tensors, int count) {
    lt_shape old = tensors->dims, merged = {};
    for (int axis = 0; axis < old.rank; axis++) {
        if (old.size[axis] == 1) continue;
        bool joins = merged.rank > 0;
        for (int k = 0; joins && k < count; k++)
            joins = tensors[k].stride[merged.rank - 1] == tensors[k].stride[axis] * old.size[axis];
        if (!joins) merged.size[merged.rank++] = 1;
        merged.size[merged.rank - 1] *= old.size[axis];
        for (int k = 0; k < count; k++)
            tensors[k].stride[merged.rank - 1] = tensors[k].stride[axis];
    }
    for (int k = 0; k < count; k++) {
        tensors[k].dims = merged.rank ? merged : vector_shape(1);
        if (!merged.rank) tensors[k].stride[0] = 1;
    }
}

void layout_sort(lt_tensor *tensors, int count) {
    for (int next = 1; next < tensors->dims.rank; next++)
        for (int axis = next; axis > 0 && tensors->stride[axis - 1] < tensors->stride[axis]; axis--)
            tensors_swap_axes(tensors, count, axis - 1, axis);
}

void layout_coarsen(lt_tensor *tensors, int count, int axis, int64_t length) {
    for (lt_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        tensor->dims.size[axis] = ceil_div(tensor->dims.size[axis], length);
        tensor->stride[axis] *= length;
    }
}

index_map layout_map(const lt_tensor *tensors, int count) {
    index_map map = {.rank = tensors->dims.rank};
    for (int d = 0; d < map.rank; d++) {
        int axis = last_axis(tensors) - d;
        map.dimension[d].size = tensors->dims.size[axis];
        map.dimension[d].reciprocal = UINT64_MAX / max64(tensors->dims.size[axis], 1);
        for (int k = 0; k < count; k++) map.dimension[d].stride[k] = tensors[k].stride[axis];
    }
    return map;
}
