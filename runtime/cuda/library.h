// Fills a table of function pointers from a shared library.
#ifndef TILEC_RUNTIME_CUDA_LIBRARY_H
#define TILEC_RUNTIME_CUDA_LIBRARY_H

#include <dlfcn.h>
#include <string.h>

#define DECLARE_ENTRY_POINT(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)

typedef struct EntryPoint {
    const char *name;  // as cuda.h redefines it, such as cuEventElapsedTime_v2
    const char *older; // as written, which is all that an older library may have
    void *slot;
} EntryPoint;

#define SPELLING(name) #name

// Returns the name of the first function that is missing, or NULL.
static inline const char *find_entry_points(void *library, const EntryPoint *entries, int count) {
    for (int i = 0; i < count; i++) {
        void *function = dlsym(library, entries[i].name);
        if (!function && !(function = dlsym(library, entries[i].older)))
            return entries[i].older;
        memcpy(entries[i].slot, &function, sizeof function);
    }
    return NULL;
}

#endif
