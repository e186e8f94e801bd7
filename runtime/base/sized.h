// Public structures that start with their size, so that they can grow: a caller may have been built with a
// shorter or a longer one than the library.
#ifndef TILEC_RUNTIME_BASE_SIZED_H
#define TILEC_RUNTIME_BASE_SIZED_H

#include "runtime/base/error.h"

// The bounds and the fallback of `tilec_options.arch`.
enum { OLDEST_ARCH = 80, DEFAULT_ARCH = 90, MAX_ARCH = 999 };

// Copies as much of `full` as the caller's structure holds.
tilec_status give_sized(void *callers, const void *full, size_t full_size, const char *type);

// Copies and checks the caller's options, which may be NULL. What they lack is zero.
tilec_status take_options(const tilec_options *callers, tilec_options *options);

#endif
