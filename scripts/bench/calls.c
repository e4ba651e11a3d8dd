/* Operations as a C program calls them, for launch.lua to time. Each releases its results. */
#include <lunatile.h>

lt_status call_add(const lt_tensor *x) {
    lt_value operand = {.kind = LT_VALUE_TENSOR, .tensor = x};
    lt_tensor sum = {0};
    lt_status status = lt_apply(LT_ADD, (lt_value[]){operand, operand}, &sum);
    lt_tensor_release(&sum);
    return status;
}

lt_status call_mode(const lt_tensor *x) {
    lt_tensor values = {0}, counts = {0};
    lt_status status = lt_mode(x, NULL, -1, &values, &counts);
    lt_tensor_release(&values);
    lt_tensor_release(&counts);
    return status;
}

lt_status call_matmul(const lt_tensor *x) {
    lt_tensor product = {0};
    lt_status status = lt_matmul(x, x, NULL, &product);
    lt_tensor_release(&product);
    return status;
}

lt_status call_sample(const lt_tensor *x) {
    lt_sample_args args = lt_sample_defaults();
    lt_sample_result result = {0};
    args.logits = x;
    lt_status status = lt_sample(&args, &result);
    lt_tensor_release(&result.tokens);
    return status;
}

lt_status call_gated(const lt_tensor *x, const lt_tensor *beta) {
    lt_delta_args args = {.rule = LT_GATED, .q = x, .k = x, .v = x, .beta = beta};
    lt_tensor output = {0}, state = {0};
    lt_status status = lt_delta(&args, &output, &state);
    lt_tensor_release(&output);
    lt_tensor_release(&state);
    return status;
}
