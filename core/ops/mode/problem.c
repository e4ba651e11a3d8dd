#include "ops/mode/problem.h"

static constexpr int64_t max_length = (int64_t)1 << 40;

lt_status mode_problem_check(const lt_tensor *x, const lt_tensor *mask, int64_t dim,
                             mode_problem *problem) {
    LT_TRY_IN(tensor_check(x, nullptr), "x: ");
    LT_TRY(shape_axis(&x->dims, dim, &problem->axis));
    if (x->dims.size[problem->axis] > max_length)
        return BAD_ARGUMENT("x: expected at most 2^40 elements along dim");
    problem->x = *x;
    problem->mask = (lt_tensor){.dims = x->dims};
    problem->masked = mask != nullptr;
    problem->result = shape_without(&x->dims, problem->axis);
    if (!mask) return LT_OK;
    LT_TRY_IN(tensor_check(mask, tensor_context(x)), "mask: ");
    if (lt_dtype_is_float(mask->type))
        return BAD_ARGUMENT("mask: expected bool or an integer dtype, got %s",
                            lt_dtype_name(mask->type));
    LT_TRY_IN(tensor_expanded(mask, &x->dims, &problem->mask), "mask: ");
    return LT_OK;
}
