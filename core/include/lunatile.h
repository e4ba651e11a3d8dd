/* lunatile: CUDA kernels compiled at run time, specialised on measured alignment.
 *
 * A function that can fail returns a status and leaves a message for lt_last_error(). Dimensions
 * and positions count from 1, and a negative dimension counts from the end. Work is asynchronous
 * on the context's current stream. A context, with everything made from it, belongs to one thread
 * at a time.
 *
 * The Lua module's FFI declarations are this file, preprocessed with LT_FFI defined.
 */
#ifndef LUNATILE_H
#define LUNATILE_H

#ifndef LT_FFI
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#pragma GCC visibility push(default)
#endif
#ifdef __cplusplus
extern "C" {
#endif

#include "lunatile/runtime.h"

#include "lunatile/tensors.h"

#include "lunatile/kernels.h"

#include "lunatile/operations.h"

#include "lunatile/files.h"

#ifdef __cplusplus
}
#endif
#ifndef LT_FFI
#pragma GCC visibility pop
#endif
#endif
