/* Fuzzes one format of tensor files, which NPY selects. A file is refused as a bad argument, or
 * else its tensors lie within it and can be read. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/formats.h"
#include "require.h"

static lt_context *context;
static int descriptor;
static char path[32];

int LLVMFuzzerInitialize() {
    REQUIRE(lt_context_create("sim", &context) == LT_OK);
    descriptor = memfd_create("input", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return 0;
}

static void check_entry(const lt_file *file, int64_t index) {
    const file_entry *entry = &file->entries[index];
    REQUIRE(entry->offset > 0 && entry->bytes >= 0 && entry->offset + entry->bytes <= file->size);
    lt_shape shape;
    lt_dtype dtype;
    /* Turning one of columns into rows would compile a kernel. */
    if (lt_file_describe(file, index, &shape, &dtype) != LT_OK || entry->column_major) return;
    SCOPED_TENSOR x = {};
    REQUIRE(lt_file_read(file, index, context, &x) == LT_OK);
    REQUIRE(tensor_bytes(&x) == entry->bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bool is_npy = size >= sizeof npy_magic && memcmp(data, npy_magic, sizeof npy_magic) == 0;
    if (is_npy != NPY) return 0;
    REQUIRE(pwrite(descriptor, data, size, 0) == (ssize_t)size && !ftruncate(descriptor, size));
    lt_file *file;
    lt_status status = lt_file_open(path, &file);
    REQUIRE(status == LT_OK || status == LT_ERROR_ARGUMENT);
    if (status != LT_OK) return 0;
    for (int64_t index = 0; index < lt_file_count(file); index++) check_entry(file, index);
    for (const char *const *pair = lt_file_metadata(file); *pair; pair += 2) REQUIRE(pair[1]);
    lt_file_release(file);
    return 0;
}
