#include "jit/tensor_map.h"

#include "jit/arguments.h"
#include "lib/signature.h"

enum { GRANULE = 16 };

typedef struct tile_type {
    int rank, rows, columns, swizzle;
    bool column_major, rounds, writes;
} tile_type;

static tile_type tile_type_of(uint64_t code) {
    bool column_major = code_field(code, LT_CODE_COLUMN_MAJOR, LT_CODE_SWIZZLE);
    int lines = 8 * code_field(code, LT_CODE_LINES, LT_CODE_LENGTH);
    int length = code_field(code, LT_CODE_LENGTH, LT_CODE_END);
    return (tile_type){.rank = code_field(code, LT_CODE_RANK, LT_CODE_ROUNDS),
                       .rows = column_major ? length : lines,
                       .columns = column_major ? lines : length,
                       .swizzle = GRANULE * code_field(code, LT_CODE_SWIZZLE, LT_CODE_LINES),
                       .column_major = column_major,
                       .rounds = code_field(code, LT_CODE_ROUNDS, LT_CODE_COLUMN_MAJOR),
                       .writes = !code_field(code, LT_CODE_READ_ONLY, LT_CODE_ALIGNMENT)};
}

static lt_status check_claims(const tile_type *tile, const lt_tensor_map *map) {
    if (map->rows && (map->rows != tile->rows || map->columns != tile->columns))
        return BAD_ARGUMENT("the kernel declares a tile of %d x %d, and the map one of %d x %d",
                            tile->rows, tile->columns, map->rows, map->columns);
    if (map->swizzle && map->swizzle != tile->swizzle)
        return BAD_ARGUMENT("the kernel declares a swizzle of %d, and the map one of %d",
                            tile->swizzle & ~GRANULE, map->swizzle & ~GRANULE);
    if (map->tensor->dims.rank != tile->rank)
        return BAD_ARGUMENT("the kernel declares a map of %d dimensions, and the tensor is %s",
                            tile->rank, shape_show(&map->tensor->dims).text);
    return tile->writes ? tensor_check_writable(map->tensor) : LT_OK;
}

static lt_status read_axis(const lt_tensor *tensor, int axis, int place,
                           tensor_map_fields *fields) {
    int64_t size = tensor->dims.size[axis], element = lt_dtype_size(tensor->type);
    int64_t stride = size > 1 ? tensor->stride[axis] * element : place ? GRANULE : element;
    if (size < 1 || size > INT32_MAX)
        return BAD_ARGUMENT("TMA needs dimensions of 1 to 2^31 - 1, and the tensor is %s",
                            shape_show(&tensor->dims).text);
    if (place == 0 && stride != element)
        return BAD_ARGUMENT("the tile's major order needs a stride of 1 in dimension %d, got %lld",
                            axis + 1, (long long)tensor->stride[axis]);
    if (place > 0 && (stride == 0 || stride % GRANULE))
        return BAD_ARGUMENT("TMA needs strides that are positive multiples of 16 bytes, and "
                            "dimension %d has %lld",
                            axis + 1, (long long)stride);
    fields->size[place] = size;
    fields->stride[place] = stride;
    return LT_OK;
}

lt_status tensor_map_pack(uint64_t code, const lt_tensor_map *map, void *slot) {
    tile_type tile = tile_type_of(code);
    const lt_tensor *tensor = map->tensor;
    LT_TRY(check_claims(&tile, map));
    tensor_map_fields fields = {.address = tensor->data,
                                .rank = tile.rank,
                                .box_width = tile.swizzle,
                                .box_lines = tile.column_major ? tile.columns : tile.rows,
                                .rounds = tile.rounds};
    for (int place = 0; place < tile.rank; place++) {
        int axis = tile.rank - 1 - (place < 2 && tile.column_major ? 1 - place : place);
        LT_TRY(read_axis(tensor, axis, place, &fields));
    }
    if (map->edge) fields.box_lines = (int)((fields.size[1] - 1) % fields.box_lines + 1);
    uintptr_t address = (uintptr_t)tensor->data;
    if (address % GRANULE)
        return BAD_ARGUMENT("TMA needs an address aligned to 16 bytes, and this tensor's is "
                            "aligned to %d",
                            (int)(address & -address));
    if (tile.writes && fields.size[0] * fields.stride[0] % GRANULE)
        return BAD_ARGUMENT("TMA stores 16 bytes at a time, and would write past a last "
                            "dimension of %llu elements",
                            (unsigned long long)fields.size[0]);
    return BACKEND(tensor_context(tensor), encode_tensor_map, &fields, slot);
}
