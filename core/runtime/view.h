#pragma once

#include "runtime/tensor.h"

/* Replaces a size of -1 in `shape`, and checks that it holds as many elements as the tensor. */
lt_status view_resolve(const lt_tensor *tensor, const lt_shape *shape, lt_shape *resolved);
/* Whether strides exist that show the tensor in a resolved shape. `out` borrows its storage. */
bool view_possible(const lt_tensor *tensor, const lt_shape *shape, lt_tensor *out);
