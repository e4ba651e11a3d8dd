#include "reference/doubles.h"

lt_status doubles_zeroed(const lt_shape *shape, double **values) {
    *values = calloc(shape_numel(shape) + 1, sizeof(double));
    return *values ? LT_OK : NO_HOST_MEMORY();
}

lt_status doubles_read(const lt_tensor *tensor, double **values) {
    LT_TRY(doubles_zeroed(&tensor->dims, values));
    LT_TRY(lt_read_wide(tensor, *values));
    for (int64_t i = 0, count = lt_dtype_is_float(tensor->type) ? 0 : lt_numel(tensor); i < count;
         i++)
        (*values)[i] = (double)element_as_integer(&(*values)[i], LT_INT64);
    return LT_OK;
}

lt_status doubles_write(lt_context *context, const lt_shape *shape, const double *values,
                        lt_tensor *out) {
    SCOPED_TENSOR made = {};
    LT_TRY(lt_empty(context, shape, LT_FLOAT64, &made));
    LT_TRY(lt_write(&made, values));
    *out = tensor_move(&made);
    return LT_OK;
}
