// Giving up with a message, and paths.
#include "examples/llama/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("llama: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

void check(tilec_status status) {
    if (status != TILEC_OK)
        fail("%s", tilec_error_message());
}

static void *or_fail(void *memory) {
    if (!memory)
        fail("out of memory");
    return memory;
}

void *allocate(size_t count, size_t size) {
    return or_fail(calloc(count, size));
}

void *reallocate(void *memory, size_t count, size_t size) {
    return or_fail(realloc(memory, count * size));
}

void join_path(char path[PATH_SIZE], const char *folder, const char *name) {
    if (snprintf(path, PATH_SIZE, "%s/%s", folder, name) >= PATH_SIZE)
        fail("%s: the path is too long", folder);
}
