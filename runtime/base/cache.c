// An entry is one file: its contents, then a checksum of its key and those contents.
#include "runtime/base/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEFAULT_CACHE_MIB = 512,
    SMALL_CACHE_BYTES = 16 << 20,
    MAX_ENTRY_BYTES = 1 << 30,
    KEY_DIGITS = 32,
    MAX_NAME_BYTES = 48
};

static const char *nonempty_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool cache_folder(char path[PATH_MAX], const char *section) {
    static const struct {
        const char *variable, *suffix;
    } places[] = {{"TILEC_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/tilec"}, {"HOME", "/.cache/tilec"}};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const char *root = nonempty_variable(places[i].variable);
        if (root)
            return snprintf(path, PATH_MAX, "%s%s/%s", root, places[i].suffix, section) < PATH_MAX;
    }
    return false;
}

static uint64_t size_limit(void) {
    const char *text = nonempty_variable("TILEC_CACHE_MIB");
    char *end = NULL;
    uint64_t mib = text ? strtoull(text, &end, 10) : 0;
    return (text && !*end && mib <= UINT32_MAX ? mib : DEFAULT_CACHE_MIB) << 20;
}

static bool entry_path(char path[PATH_MAX], Hash key) {
    char folder[PATH_MAX];
    return size_limit() > 0 && cache_folder(folder, "compiled") &&
           snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64, folder, key.high, key.low) < PATH_MAX;
}

static bool take_checksum(Hash key, Bytes *contents) {
    Hash stored;
    if (contents->size <= sizeof stored)
        return false;
    contents->size -= sizeof stored;
    memcpy(&stored, contents->data + contents->size, sizeof stored);
    contents->data[contents->size] = '\0';
    return same_hash(stored, hash_bytes(key, contents->data, contents->size));
}

bool cache_read(Hash key, Bytes *contents) {
    char path[PATH_MAX];
    if (!entry_path(path, key) || !read_regular_file(path, MAX_ENTRY_BYTES, contents))
        return false;
    if (!take_checksum(key, contents)) {
        free(contents->data);
        *contents = (Bytes){0};
        return false;
    }
    utimensat(AT_FDCWD, path, NULL, 0); // the time of the last use, for `trim`
    return true;
}

typedef struct Entry {
    char name[MAX_NAME_BYTES];
    uint64_t bytes;
    struct timespec used;
} Entry;

static int by_last_use(const void *left, const void *right) {
    const struct timespec *a = &((const Entry *)left)->used, *b = &((const Entry *)right)->used;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec < b->tv_sec ? -1 : 1;
    return (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

// Entries and the temporary files of writers that died, but nothing that someone else put there.
static bool is_ours(const char *name) {
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strlen(name) < MAX_NAME_BYTES;
}

static Entry *list_entries(DIR *folder, size_t *count) {
    Entry *entries = NULL;
    size_t capacity = 0;
    struct stat info;
    for (const struct dirent *file; (file = readdir(folder));) {
        if (!is_ours(file->d_name) || fstatat(dirfd(folder), file->d_name, &info, 0) != 0)
            continue;
        if (!entries || *count == capacity) {
            capacity = 2 * capacity + 64;
            Entry *larger = realloc(entries, capacity * sizeof *entries);
            if (!larger)
                break;
            entries = larger;
        }
        Entry *entry = &entries[(*count)++];
        *entry = (Entry){.bytes = (uint64_t)info.st_size, .used = info.st_mtim};
        memcpy(entry->name, file->d_name, strlen(file->d_name));
    }
    return entries;
}

static void trim(const char *path, uint64_t limit) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    size_t count = 0;
    Entry *entries = list_entries(folder, &count);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += entries[i].bytes;
    if (total > limit)
        qsort(entries, count, sizeof *entries, by_last_use);
    for (size_t i = 0; i < count && total > limit; i++) {
        unlinkat(dirfd(folder), entries[i].name, 0);
        total -= entries[i].bytes;
    }
    free(entries);
    closedir(folder);
}

void cache_write(Hash key, const Bytes *pieces, int count) {
    Bytes all[MAX_ENTRY_PIECES + 1];
    Hash checksum = key;
    size_t size = 0;
    for (int i = 0; i < count; i++) {
        all[i] = pieces[i];
        checksum = hash_bytes(checksum, pieces[i].data, pieces[i].size);
        size += pieces[i].size;
    }
    all[count] = (Bytes){(char *)&checksum, sizeof checksum};
    char path[PATH_MAX];
    if (!entry_path(path, key) || !replace_file(path, all, count + 1))
        return;
    // Listing a large cache takes as long as compiling a small kernel, so a write does it with a probability
    // that lets the cache run over by about a sixty-fourth.
    uint64_t limit = size_limit();
    if (limit > SMALL_CACHE_BYTES && (checksum.high ^ checksum.low) % (limit / 64) >= size)
        return;
    *strrchr(path, '/') = '\0';
    trim(path, limit);
}
