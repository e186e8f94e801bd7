// Giving up with a message, paths and JSON files.
#include "examples/llama/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

bool has_file(const char *folder, const char *name) {
    char path[PATH_SIZE];
    join_path(path, folder, name);
    return access(path, F_OK) == 0;
}

json_t *read_json(const char *path) {
    json_error_t error;
    json_t *object = json_load_file(path, 0, &error);
    if (!object && error.line < 1)
        fail("%s", error.text);
    if (!object)
        fail("%s:%d:%d: %s", path, error.line, error.column, error.text);
    if (!json_is_object(object)) {
        json_decref(object);
        fail("%s: expected an object", path);
    }
    return object;
}
