/* Part of lunatile.h, which is the header to include. */

/* ---- Tensor files: safetensors and .npy ---- */

typedef struct lt_file lt_file;

/* Knows the format by its contents, and checks the header against the file's size. */
lt_status lt_file_open(const char *path, lt_file **file);
void lt_file_release(lt_file *file);
/* Tensors are indexed from 0. The one of a .npy file has no name. Text lives as long as the file.
 */
int64_t lt_file_count(const lt_file *file);
const char *lt_file_name(const lt_file *file, int64_t index);
/* Fails if the dtype or the rank is one that lunatile lacks. */
lt_status lt_file_describe(const lt_file *file, int64_t index, lt_shape *shape, lt_dtype *dtype);
lt_status lt_file_read(const lt_file *file, int64_t index, lt_context *context, lt_tensor *out);
/* Keys and values in turn, ended by NULL. */
const char *const *lt_file_metadata(const lt_file *file);

/* The path ends in .safetensors, or in .npy for one tensor without a name. `metadata` is NULL, or
 * as lt_file_metadata's. The file is replaced whole or not at all. */
lt_status lt_save(const char *path, const char *const *names, const lt_tensor *const *tensors,
                  int64_t count, const char *const *metadata);

/* ---- For tools that record experiments ---- */

typedef enum lt_component { LT_DRIVER, LT_NVRTC, LT_NCCL, LT_MPI, LT_CACHE } lt_component;

/* Its version, or the cache's folder. If it is missing, the error says how to get it. */
lt_status lt_probe(lt_component component, char *found, size_t size);
uint64_t lt_digest(const void *bytes, size_t size);
/* Whole or not at all. */
lt_status lt_replace_file(const char *path, const void *bytes, size_t size);
