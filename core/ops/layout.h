/* Tensors of one shape, seen together. Everything here borrows their storage. */
#pragma once

#include "runtime/tensor.h"
#include "tensor/index_map.h"

/* Drops dimensions of length 1, and joins neighbours that every tensor steps through evenly. At
 * least one dimension is left. */
void layout_merge(lt_tensor *tensors, int count);
/* Puts the dimensions in order of the first tensor's strides, the largest first. */
void layout_sort(lt_tensor *tensors, int count);
/* Makes one dimension count runs of `length` elements, the last of which may be short. */
void layout_coarsen(lt_tensor *tensors, int count, int axis, int64_t length);
index_map layout_map(const lt_tensor *tensors, int count);

static inline int last_axis(const lt_tensor *tensor) { return tensor->dims.rank - 1; }
