// Reads and replaces whole files.
#ifndef TILEC_RUNTIME_BASE_FILE_H
#define TILEC_RUNTIME_BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>

// Memory from malloc, with a zero byte after the end.
typedef struct Bytes {
    char *data;
    size_t size;
} Bytes;

// All leave the cause of a failure in errno.

// Fails with EFBIG rather than read more than `limit` bytes.
bool read_file(const char *path, size_t limit, Bytes *contents);

// The same for files that nobody named: it neither waits for a pipe nor reads a device.
bool read_regular_file(const char *path, size_t limit, Bytes *contents);

// Creates the folders on the way. Readers see the old file or the new one, never a part.
bool replace_file(const char *path, const Bytes *pieces, int count);

#endif
