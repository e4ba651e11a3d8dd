/* The one way to the device, for users' kernels and built-in ones alike. */
#pragma once

#include "jit/function.h"

/* Refuses what the hardware would refuse of any kernel. */
lt_status launch_shape_check(const lt_device *device, const lt_launch_shape *shape);

/* On failure, `culprit` is the index of the argument at fault, or -1. */
lt_status function_launch(function *built, const lt_launch_shape *shape, lt_stream *stream,
                          const lt_value *values, int count, int *culprit);
