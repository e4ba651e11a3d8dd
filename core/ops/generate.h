/* Seeds for calls that have none of their own. */
#pragma once

#include "runtime/tensor.h"

/* A kernel mixes in `nonce`, which has an address only in a capture, and new bits at each replay.
 */
lt_status fresh_seed(lt_context *context, uint64_t *seed, lt_tensor *nonce);
