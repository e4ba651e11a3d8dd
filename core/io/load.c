/* Reads tensor files to the device, a piece at a time. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/formats.h"
#include "runtime/graph.h"
#include "runtime/util.h"

/* One half of the buffer is filled while the other is uploaded. */
enum { PIECE_BYTES = TRANSFER_BUFFER_BYTES / 2 };

lt_status file_read_at(const lt_file *file, int64_t offset, void *bytes, int64_t size) {
    for (int64_t done = 0, got; done < size; done += got) {
        got = pread(file->descriptor, (char *)bytes + done, size - done, offset + done);
        if (got < 0) return FAIL(LT_ERROR_SYSTEM, "%s", strerror(errno));
        if (got == 0) return BAD_ARGUMENT("the file is truncated at byte %" PRId64, offset + done);
    }
    return LT_OK;
}

lt_status entry_check(const file_entry *entry) {
    if (entry->dtype == LT_DTYPE_COUNT)
        return BAD_ARGUMENT("lunatile has no dtype %s", entry->dtype_name);
    LT_TRY(shape_check(&entry->shape));
    int64_t needed = shape_numel(&entry->shape) * lt_dtype_size(entry->dtype);
    if (needed == entry->bytes) return LT_OK;
    return BAD_ARGUMENT("%s %s takes %" PRId64 " bytes, and the file has %" PRId64 " for it%s",
                        lt_dtype_name(entry->dtype), shape_show(&entry->shape).text, needed,
                        entry->bytes, needed > entry->bytes ? ": it is truncated" : "");
}

static lt_status read_header(lt_file *file) {
    struct stat facts;
    if (file->descriptor < 0 || fstat(file->descriptor, &facts))
        return FAIL(LT_ERROR_SYSTEM, "%s", strerror(errno));
    if (!S_ISREG(facts.st_mode)) return BAD_ARGUMENT("it is not a regular file");
    file->size = facts.st_size;
    char start[9];
    LT_TRY(file_read_at(file, 0, start, sizeof start));
    if (memcmp(start, npy_magic, sizeof npy_magic) == 0) return npy_read_header(file);
    if (start[8] == '{') return safetensors_read_header(file);
    return BAD_ARGUMENT("it is neither safetensors nor .npy%s",
                        memcmp(start, "PK", 2) == 0 ? ", but a zip archive such as .npz or .pt"
                        : memcmp(start, "version h", 9) == 0 ? ", but a Git LFS pointer to a file"
                                                             : "");
}

lt_status lt_file_open(const char *path, lt_file **out) {
    lt_file *file = calloc(1, sizeof *file);
    if (!file) return NO_HOST_MEMORY();
    file->path = strdup(path);
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    lt_status status = file->path ? read_header(file) : NO_HOST_MEMORY();
    if (status == LT_OK) *out = file;
    else error_prefix("%s: ", path), lt_file_release(file);
    return status;
}

void lt_file_release(lt_file *file) {
    if (!file) return;
    if (file->descriptor >= 0) close(file->descriptor);
    json_decref(file->header);
    free(file->metadata);
    free(file->entries);
    free(file->path);
    free(file);
}

int64_t lt_file_count(const lt_file *file) { return file->count; }

const char *lt_file_name(const lt_file *file, int64_t index) {
    return index >= 0 && index < file->count ? file->entries[index].name : nullptr;
}

const char *const *lt_file_metadata(const lt_file *file) {
    static const char *const none[] = {nullptr};
    return file->metadata ? file->metadata : none;
}

lt_status lt_file_describe(const lt_file *file, int64_t index, lt_shape *shape, lt_dtype *dtype) {
    if (index < 0 || index >= file->count)
        return BAD_ARGUMENT("there is no tensor %" PRId64, index);
    const file_entry *entry = &file->entries[index];
    LT_TRY_IN(entry_check(entry), "%s: tensor '%s': ", file->path, entry->name ?: "");
    *shape = entry->shape, *dtype = entry->dtype;
    return LT_OK;
}

/* To our byte order, and to bools that are 0 or 1. */
static void normalise(const file_entry *entry, char *piece, int64_t bytes) {
    int size = entry->big_endian ? lt_dtype_size(entry->dtype) : 1;
    void *end = piece + bytes;
    if (size == 2)
        for (uint16_t *x = (void *)piece; x != end; x++) *x = __builtin_bswap16(*x);
    if (size == 4)
        for (uint32_t *x = (void *)piece; x != end; x++) *x = __builtin_bswap32(*x);
    if (size == 8)
        for (uint64_t *x = (void *)piece; x != end; x++) *x = __builtin_bswap64(*x);
    if (entry->dtype == LT_BOOL)
        for (int64_t i = 0; i < round_up(bytes, 16); i++) piece[i] = (char)(piece[i] != 0);
}

static lt_status upload_pieces(const lt_file *file, const file_entry *entry, const lt_tensor *x) {
    lt_context *context = tensor_context(x);
    void *stream = context->current->handle;
    char *buffer;
    LT_TRY(BACKEND(context, transfer_buffer, &buffer));
    if (entry->bytes) LT_TRY(block_order(x->storage->block, context->current, true));
    for (int64_t done = 0; done < entry->bytes; done += PIECE_BYTES) {
        char *piece = buffer + done % TRANSFER_BUFFER_BYTES;
        int64_t bytes = min64(entry->bytes - done, PIECE_BYTES);
        lt_status read = file_read_at(file, entry->offset + done, piece, bytes);
        normalise(entry, piece, bytes);
        LT_TRY(BACKEND(context, stream_synchronize, stream) ?: read);
        LT_TRY(BACKEND(context, upload, stream, (char *)x->data + done, piece, bytes));
    }
    return BACKEND(context, stream_synchronize, stream);
}

lt_status lt_file_read(const lt_file *file, int64_t index, lt_context *context, lt_tensor *out) {
    lt_shape shape;
    lt_dtype dtype;
    LT_TRY(lt_file_describe(file, index, &shape, &dtype));
    LT_TRY(refuse_in_capture(context, "load a file"));
    const file_entry *entry = &file->entries[index];
    SCOPED_TENSOR stored = {};
    LT_TRY(lt_empty(context, &shape, dtype, &stored));
    LT_TRY_IN(upload_pieces(file, entry, &stored), "%s: ", file->path);
    for (int64_t axis = 0, stride = 1; entry->column_major && axis < shape.rank; axis++)
        stored.stride[axis] = stride, stride *= max64(shape.size[axis], 1);
    return lt_contiguous(&stored, out);
}
