// What every part of the program needs: giving up with a message, paths and JSON files.
#ifndef LLAMA_SUPPORT_H
#define LLAMA_SUPPORT_H

#include <jansson.h>
#include <tilec.h>

enum { PATH_SIZE = 4096 };

// Prints "llama: MESSAGE" and exits with status 1.
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Fails with tilec's message unless the call succeeded.
void check(tilec_status status);

// Like calloc and realloc, but these fail instead of returning NULL.
void *allocate(size_t count, size_t size);
void *reallocate(void *memory, size_t count, size_t size);

void join_path(char path[PATH_SIZE], const char *folder, const char *name);
bool has_file(const char *folder, const char *name);

// The object in a file, for the caller to release.
json_t *read_json(const char *path);

#endif
