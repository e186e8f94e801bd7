// The cache folder, and the checksummed entries in it. A cache that cannot be used is only slower.
#ifndef TILEC_RUNTIME_BASE_CACHE_H
#define TILEC_RUNTIME_BASE_CACHE_H

#include <limits.h>

#include "runtime/base/file.h"
#include "runtime/base/hash.h"

// Writes "CACHE/section". Fails if the environment gives no place for a cache.
bool cache_folder(char path[PATH_MAX], const char *section);

// Fails if the entry is missing or damaged.
bool cache_read(Hash key, Bytes *contents);

enum { MAX_ENTRY_PIECES = 8 };

// Writes the pieces as one entry. Then removes the entries that have gone longest unused, if the cache is
// over its size.
void cache_write(Hash key, const Bytes *pieces, int count);

#endif
