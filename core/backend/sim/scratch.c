#include "backend/sim/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util.h"

/* Leaves room for a file's name. */
enum { LONGEST_FOLDER = PATH_MAX - NAME_MAX - 2 };

lt_status scratch_create(scratch_path *folder) {
    const char *parent = setting("TMPDIR") ?: "/tmp";
    snprintf(folder->text, LONGEST_FOLDER, "%s/lunatile-XXXXXX", parent);
    if (mkdtemp(folder->text)) return LT_OK;
    folder->text[0] = 0;
    return FAIL(LT_ERROR_SYSTEM, "cannot make a folder in %s (TMPDIR): %s", parent,
                strerror(errno));
}

void scratch_remove(scratch_path *folder) {
    DIR *listing = opendir(folder->text);
    if (!listing) return;
    for (struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(folder->text);
}

scratch_path scratch_file(const scratch_path *folder, const char *name) {
    scratch_path path;
    snprintf(path.text, sizeof path.text, "%.*s/%.*s", LONGEST_FOLDER, folder->text, NAME_MAX,
             name);
    return path;
}
