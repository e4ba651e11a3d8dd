/* Bad input that only a kernel can see. The word is host memory, so looking at it costs nothing. */
#include "tensor/device_error.h"

#include "runtime/context.h"

lt_status device_error_word(lt_context *context, int **word) {
    if (!context->error_word) LT_TRY(BACKEND(context, map_word, &context->error_word));
    *word = context->error_word;
    return LT_OK;
}

lt_status device_error_check(lt_context *context) {
    static const char *const messages[] = {
        [DEVICE_ERROR_GATE] = "an earlier lt.delta call met a gate above 0; gates are logarithms",
        [DEVICE_ERROR_OFFSETS] = "an earlier lt.delta call met cu_seqlens that decrease, or do not "
                                 "run from 0 to T",
        [DEVICE_ERROR_SAVED] = "an earlier lt.delta backward call got saved work that the forward "
                               "made from other values than its inputs",
        [DEVICE_ERROR_SETTING] =
            "an earlier lt.sample or lt.verify call met a setting out of range in a tensor, such "
            "as a negative temperature or a top_p above 1",
        [DEVICE_ERROR_TOKEN] = "an earlier lt.sample or lt.verify call met a token id that is "
                               "neither -1 nor in the vocabulary",
        [DEVICE_ERROR_LATE_RANK] = "a rank did not arrive at a collective in time "
                                   "(LUNATILE_COMM_TIMEOUT sets the deadline)"};
    if (!context->error_word || !__atomic_load_n(context->error_word, __ATOMIC_RELAXED))
        return LT_OK;
    return FAIL(LT_ERROR_DEVICE, "%s",
                messages[__atomic_exchange_n(context->error_word, 0, __ATOMIC_RELAXED)]);
}
