/* Writes tensors from the device to a file, a piece at a time. */
#include <string.h>

#include "io/formats.h"
#include "runtime/draft.h"
#include "runtime/util.h"

static bool has_extension(const char *path, const char *extension) {
    return strcasecmp(strrchr(path, '.') ?: "", extension) == 0;
}

static lt_status write_header(const char *path, named_tensor *tensors, int64_t count,
                              const char *const *metadata, text *header) {
    if (has_extension(path, ".npy")) {
        if (count == 1 && !tensors->name && !(metadata && *metadata))
            return npy_write_header(tensors->tensor, header);
        return BAD_ARGUMENT("a .npy file holds one tensor, without a name or metadata");
    }
    if (!has_extension(path, ".safetensors"))
        return BAD_ARGUMENT("expected a path that ends in .safetensors or .npy, got %s", path);
    for (int64_t i = 0; i < count; i++)
        if (!tensors[i].name)
            return BAD_ARGUMENT("each tensor of a .safetensors file needs a name");
    return safetensors_write_header(tensors, count, metadata, header);
}

static lt_status write_data(draft *pending, const lt_tensor *tensor) {
    lt_shape all = vector_shape(lt_numel(tensor));
    SCOPED_TENSOR flat = {};
    char *buffer;
    LT_TRY(lt_reshape(tensor, &all, &flat));
    LT_TRY(BACKEND(tensor_context(tensor), transfer_buffer, &buffer));
    int64_t most = TRANSFER_BUFFER_BYTES / lt_dtype_size(flat.type);
    for (int64_t done = 0; done < all.size[0]; done += most) {
        lt_tensor piece = tensor_narrowed(&flat, 0, done + 1, min64(all.size[0] - done, most));
        LT_TRY(lt_read(&piece, buffer));
        LT_TRY(draft_write(pending, buffer, tensor_bytes(&piece)));
    }
    return LT_OK;
}

lt_status lt_save(const char *path, const char *const *names, const lt_tensor *const *tensors,
                  int64_t count, const char *const *metadata) {
    if (count < 0) return BAD_ARGUMENT("the count is negative");
    SCOPED named_tensor *named = calloc(count + 1, sizeof *named);
    if (!named) return NO_HOST_MEMORY();
    for (int64_t i = 0; i < count; i++) {
        named[i] = (named_tensor){names ? names[i] : nullptr, tensors[i]};
        LT_TRY_IN(tensor_check(tensors[i], nullptr), "%s: ", named[i].name ?: "x");
    }
    SCOPED_TEXT header = {};
    SCOPED_DRAFT pending = {};
    LT_TRY(write_header(path, named, count, metadata, &header));
    LT_TRY(draft_open(path, &pending));
    LT_TRY(draft_write(&pending, header.data, header.size));
    for (int64_t i = 0; i < count; i++) LT_TRY(write_data(&pending, named[i].tensor));
    return draft_publish(&pending, true);
}
