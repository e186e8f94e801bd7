// Reads and replaces whole files.
#include "runtime/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_READ_BYTES = 64 * 1024 };

// Does not ask for the size, which a pipe lacks. Returns an errno value.
static int read_to_end(int file, size_t limit, Bytes *contents) {
    size_t capacity = 0;
    for (;;) {
        if (contents->size == capacity) {
            capacity = capacity ? 2 * capacity : FIRST_READ_BYTES;
            char *larger = realloc(contents->data, capacity + 1);
            if (!larger)
                return ENOMEM;
            contents->data = larger;
        }
        ssize_t got = read(file, contents->data + contents->size, capacity - contents->size);
        if (got < 0 && errno != EINTR)
            return errno;
        if (got == 0) {
            contents->data[contents->size] = '\0';
            return 0;
        }
        contents->size += got > 0 ? (size_t)got : 0;
        if (contents->size > limit)
            return EFBIG;
    }
}

static bool read_and_close(int file, bool only_regular, size_t limit, Bytes *contents) {
    *contents = (Bytes){0};
    if (file < 0)
        return false;
    struct stat info;
    bool is_odd = only_regular && (fstat(file, &info) != 0 || !S_ISREG(info.st_mode));
    int error = is_odd ? EINVAL : read_to_end(file, limit, contents);
    close(file);
    if (error) {
        free(contents->data);
        *contents = (Bytes){0};
    }
    errno = error;
    return !error;
}

bool read_file(const char *path, size_t limit, Bytes *contents) {
    return read_and_close(open(path, O_RDONLY | O_CLOEXEC), false, limit, contents);
}

bool read_regular_file(const char *path, size_t limit, Bytes *contents) {
    return read_and_close(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), true, limit, contents);
}

// A folder that cannot be made shows up when the file cannot be.
static void make_parent_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool write_all(int file, Bytes bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t wrote = write(file, bytes.data + done, bytes.size - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return true;
}

bool replace_file(const char *path, const Bytes *pieces, int count) {
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= (int)sizeof temporary) {
        errno = ENAMETOOLONG;
        return false;
    }
    make_parent_folders(temporary);
    rmdir(path); // an empty folder in the way would stop the rename
    int file = mkstemp(temporary);
    if (file < 0)
        return false;
    // The folder decides who may read, so that a cache can be filled by one user for another.
    fchmod(file, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    bool written = true;
    for (int i = 0; i < count && written; i++)
        written = write_all(file, pieces[i]);
    if (close(file) == 0 && written && rename(temporary, path) == 0)
        return true;
    int error = errno;
    unlink(temporary);
    errno = error;
    return false;
}
