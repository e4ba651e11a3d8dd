/* A model of the time that a tiling takes. */
#pragma once

#include "ops/matmul/tiling.h"

enum { STAGE_LINE_BYTES = 128 };

int64_t tile_count(const matmul_sizes *sizes, const matmul_tiling *tiling);
double partial_bytes(const matmul_sizes *sizes, int64_t splits);
/* Beyond the time that an empty product takes by WGMMA. It includes adding up the parts of K. */
double modelled_us(lt_matmul_method method, const lt_device *device, const matmul_sizes *sizes,
                   const matmul_tiling *tiling);
