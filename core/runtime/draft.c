#include "runtime/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/util.h"

#define OWN_FILES "/proc/self/fd"

static lt_status write_error(const draft *pending) {
    return FAIL(LT_ERROR_SYSTEM, "cannot write %s: %s", pending->target.data, strerror(errno));
}

void draft_close(draft *pending) {
    if (pending->file) {
        fclose(pending->file);
        unlink(pending->path.data);
    }
    text_free(&pending->path);
    text_free(&pending->target);
}

/* Where the file system allows it, a draft has no name until it is whole, so that a killed process
 * leaves nothing behind. */
static FILE *create(draft *pending) {
    const char *path = pending->path.data, *slash = strrchr(path, '/');
    SCOPED char *folder = slash ? strndup(path, slash - path + 1) : strdup(".");
    if (!folder) return nullptr;
    int descriptor = access(OWN_FILES, X_OK) == 0
                         ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE)
                         : -1;
    pending->unnamed = descriptor >= 0;
    if (!pending->unnamed) return fopen(path, "wxe");
    FILE *file = fdopen(descriptor, "w");
    if (!file) close(descriptor);
    return file;
}

static int give_name(const draft *pending) {
    char own[sizeof OWN_FILES + 16];
    snprintf(own, sizeof own, OWN_FILES "/%d", fileno(pending->file));
    return linkat(AT_FDCWD, own, AT_FDCWD, pending->path.data, AT_SYMLINK_FOLLOW);
}

/* A link keeps pointing at its file, and that file keeps its permissions. */
lt_status draft_open(const char *path, draft *pending) {
    SCOPED char *real = realpath(path, nullptr);
    if (!real && errno == ENOMEM) return NO_HOST_MEMORY();
    const char *target = real ? real : path, *slash = strrchr(target, '/');
    uint64_t unique = 0;
    text_print(&pending->target, "%s", target);
    if (getentropy(&unique, sizeof unique)) return FAIL(LT_ERROR_SYSTEM, "%s", strerror(errno));
    text_print(&pending->path, "%.*s.lunatile-%016" PRIx64, slash ? (int)(slash - target + 1) : 0,
               target, unique);
    LT_TRY(text_status(&pending->target) ?: text_status(&pending->path));
    struct stat old;
    bool replaces = stat(target, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode)) return BAD_ARGUMENT("%s is not a regular file", path);
    if ((replaces && access(target, W_OK)) || !(pending->file = create(pending)))
        return write_error(pending);
    if (replaces) fchmod(fileno(pending->file), old.st_mode & ACCESSPERMS);
    return LT_OK;
}

lt_status draft_write(draft *pending, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, pending->file) == size ? LT_OK : write_error(pending);
}

lt_status draft_publish(draft *pending, bool durable) {
    if (fflush(pending->file) || (durable && fsync(fileno(pending->file))) ||
        (pending->unnamed && give_name(pending)) ||
        rename(pending->path.data, pending->target.data))
        return write_error(pending);
    fclose(pending->file);
    pending->file = nullptr;
    return LT_OK;
}

lt_status lt_replace_file(const char *path, const void *bytes, size_t size) {
    SCOPED_DRAFT pending = {};
    LT_TRY(draft_open(path, &pending));
    LT_TRY(draft_write(&pending, bytes, size));
    return draft_publish(&pending, true);
}
