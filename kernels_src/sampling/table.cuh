// Reads the small tensors of a job, whose dtypes are known only when it runs.
#pragma once

#include "sampling/job.h"
#include "tensor/device_error.h"

// In the order of lt_dtype.
template <class Result>
__device__ __noinline__ Result element_as(const void *values, int dtype, int64_t index) {
    switch (dtype) {
    case 1: return ((const int8_t *)values)[index];
    case 3: return ((const int16_t *)values)[index];
    case 4: return ((const int32_t *)values)[index];
    case 5: return ((const int64_t *)values)[index];
    case 6: return float(((const __half *)values)[index]);
    case 7: return float(((const __nv_bfloat16 *)values)[index]);
    case 8: return ((const float *)values)[index];
    case 9: return ((const double *)values)[index];
    default: return ((const uint8_t *)values)[index];
    }
}

__device__ __forceinline__ int64_t integer_at(const sample_table &table, int64_t sequence,
                                              int i = 0) {
    return table.values ? element_as<int64_t>(table.values, table.dtype,
                                              sequence * table.stride + i * table.step)
                        : table.constant.integer;
}

__device__ __forceinline__ double real_at(const sample_table &table, int64_t sequence) {
    return table.values ? element_as<double>(table.values, table.dtype, sequence * table.stride)
                        : table.constant.real;
}
