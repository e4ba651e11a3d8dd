/* TMA arguments. A map is encoded at the launch from the tile type that the kernel declares, so the
 * two cannot disagree. */
#pragma once

#include "runtime/tensor.h"

/* `code` is the parameter's, from lib/signature.h. `slot` receives TENSOR_MAP_BYTES. */
lt_status tensor_map_pack(uint64_t code, const lt_tensor_map *map, void *slot);
