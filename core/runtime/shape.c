#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>
#include <string.h>

#include "runtime/tensor.h"

/* Far above any memory, and low enough that byte offsets cannot overflow. */
static constexpr int64_t max_elements = (int64_t)1 << 48;

shape_text shape_show(const lt_shape *shape) {
    shape_text shown = {"["};
    int length = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        length += sprintf(shown.text + length, "%s%" PRId64, axis ? ", " : "", shape->size[axis]);
    shown.text[length] = ']';
    return shown;
}

lt_status shape_check(const lt_shape *shape) {
    if (shape->rank < 0 || shape->rank > LT_MAX_RANK)
        return BAD_ARGUMENT("shape: expected at most %d dimensions, got %d", LT_MAX_RANK,
                            shape->rank);
    int64_t product = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->size[axis];
        if (size < 0) return BAD_ARGUMENT("shape %s has a negative size", shape_show(shape).text);
        if (size && (ckd_mul(&product, product, size) || product > max_elements))
            return BAD_ARGUMENT("shape %s has more than 2^48 elements", shape_show(shape).text);
    }
    return LT_OK;
}

int64_t shape_numel(const lt_shape *shape) {
    int64_t product = 1;
    for (int axis = 0; axis < shape->rank; axis++) product *= shape->size[axis];
    return product;
}

bool shapes_equal(const lt_shape *a, const lt_shape *b) {
    return a->rank == b->rank && memcmp(a->size, b->size, a->rank * sizeof a->size[0]) == 0;
}

lt_shape shape_without(const lt_shape *shape, int axis) {
    lt_shape rest = {};
    for (int i = 0; i < shape->rank; i++)
        if (i != axis) rest.size[rest.rank++] = shape->size[i];
    return rest;
}

lt_status shape_broadcast(lt_shape *shape, const lt_shape *other) {
    const lt_shape *shorter = shape->rank < other->rank ? shape : other;
    lt_shape both = shorter == shape ? *other : *shape;
    for (int axis = 0; axis < shorter->rank; axis++) {
        int64_t *size = &both.size[both.rank - shorter->rank + axis];
        if (*size == 1) *size = shorter->size[axis];
        else if (shorter->size[axis] != 1 && shorter->size[axis] != *size)
            return BAD_ARGUMENT("shapes %s and %s do not broadcast together",
                                shape_show(shape).text, shape_show(other).text);
    }
    *shape = both;
    return shape_check(shape);
}

lt_status shape_axis(const lt_shape *shape, int64_t dim, int *axis) {
    if (dim == 0 || dim > shape->rank || dim < -shape->rank)
        return BAD_ARGUMENT("dim: shape %s has no dimension %" PRId64
                            " (they count from 1, or from -1 at the end)",
                            shape_show(shape).text, dim);
    *axis = (int)(dim > 0 ? dim - 1 : dim + shape->rank);
    return LT_OK;
}
