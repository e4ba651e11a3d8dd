#include "jit/disk_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/draft.h"
#include "runtime/util.h"

enum { PARTS = 3 };

typedef struct entry_header {
    uint64_t checksum; /* of all that follows, seeded with the key */
    uint64_t sizes[PARTS];
    kernel_facts facts;
} entry_header;

static uint64_t checksum(XXH128_hash_t key, const text *entry) {
    return XXH3_64bits_withSeed(entry->data + sizeof(uint64_t), entry->size - sizeof(uint64_t),
                                key.low64);
}

/* Entries are code, so they go in a folder that nobody else can write to, or nowhere. */
bool disk_cache_folder(text *path) {
    if (setting("LUNATILE_CACHE")) text_print(path, "%s", setting("LUNATILE_CACHE"));
    else if (setting("XDG_CACHE_HOME")) text_print(path, "%s/lunatile", setting("XDG_CACHE_HOME"));
    else if (setting("HOME")) text_print(path, "%s/.cache/lunatile", setting("HOME"));
    else return false;
    text_print(path, "/kernels-%u", geteuid());
    if (path->failed) return false;
    for (char *slash = path->data; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path->data, S_IRWXU);
    }
    mkdir(path->data, S_IRWXU);
    struct stat folder;
    return lstat(path->data, &folder) == 0 && S_ISDIR(folder.st_mode) &&
           folder.st_uid == geteuid() && !(folder.st_mode & (S_IWGRP | S_IWOTH));
}

static bool entry_path(XXH128_hash_t key, text *path) {
    if (!disk_cache_folder(path)) return false;
    text_print(path, "/%016" PRIx64 "%016" PRIx64, key.high64, key.low64);
    return !path->failed;
}

bool disk_cache_load(XXH128_hash_t key, binary *out) {
    SCOPED_TEXT path = {}, entry = {};
    entry_header header;
    if (!entry_path(key, &path) || file_read(path.data, &entry) != LT_OK ||
        entry.size < sizeof header)
        return false;
    memcpy(&header, entry.data, sizeof header);
    if (header.checksum != checksum(key, &entry)) return false;
    out->facts = header.facts;
    text *parts[PARTS] = {&out->symbol, &out->image, &out->ptx};
    const char *next = entry.data + sizeof header;
    for (int i = 0; i < PARTS; next += header.sizes[i++]) {
        text_append(parts[i], next, header.sizes[i]);
        if (parts[i]->failed) return false;
    }
    return true;
}

void disk_cache_store(XXH128_hash_t key, const binary *code) {
    SCOPED_TEXT path = {}, entry = {};
    if (!entry_path(key, &path)) return;
    entry_header *header = (entry_header *)text_extend(&entry, sizeof *header);
    if (!header) return;
    const text *parts[PARTS] = {&code->symbol, &code->image, &code->ptx};
    header->facts = code->facts;
    for (int i = 0; i < PARTS; i++) header->sizes[i] = parts[i]->size;
    for (int i = 0; i < PARTS; i++) text_append(&entry, parts[i]->data, parts[i]->size);
    if (entry.failed) return;
    ((entry_header *)entry.data)->checksum = checksum(key, &entry);
    SCOPED_DRAFT pending = {};
    if (draft_open(path.data, &pending) == LT_OK &&
        fchmod(fileno(pending.file), S_IRUSR | S_IWUSR) == 0 &&
        draft_write(&pending, entry.data, entry.size) == LT_OK)
        draft_publish(&pending, false);
}
