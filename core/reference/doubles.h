/* Tensors as arrays of double on the host, which the caller frees. */
#pragma once

#include "runtime/tensor.h"
#include "runtime/util.h"

lt_status doubles_zeroed(const lt_shape *shape, double **values);
lt_status doubles_read(const lt_tensor *tensor, double **values);
lt_status doubles_write(lt_context *context, const lt_shape *shape, const double *values,
                        lt_tensor *out);
