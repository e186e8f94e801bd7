// Memory that is freed all at once, and growable vectors that live in it.
#ifndef TILEC_SUPPORT_ARENA_H
#define TILEC_SUPPORT_ARENA_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct ArenaChunk ArenaChunk;

// A zeroed Arena is empty. Allocation never returns NULL: it jumps to `escape`, which must be set by then,
// so that no caller needs a failure path of its own.
typedef struct Arena {
    ArenaChunk *chunks;
    char *next, *end;
    size_t reserved_bytes;
    jmp_buf *escape;
    bool (*interrupted)(void); // asked whenever the arena grows; may be NULL
} Arena;

// The values that `escape` receives.
enum { ARENA_EXHAUSTED = 1, ARENA_INTERRUPTED };

// Returns `count` zeroed items, aligned for any type.
void *arena_alloc(Arena *arena, size_t count, size_t item_size);
char *arena_copy_string(Arena *arena, const char *text, size_t length);
char *arena_printf(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Takes back all that was allocated since `earlier` was copied from the arena.
void arena_rewind(Arena *arena, Arena earlier);
void arena_free(Arena *arena);

#define ARENA_NEW(arena, T) ((T *)arena_alloc(arena, 1, sizeof(T)))
#define ARENA_ARRAY(arena, T, count) ((T *)arena_alloc(arena, (size_t)(count), sizeof(T)))

// A zeroed vector is empty. Pushing may move the items.
#define VEC(T)                                                                                               \
    struct {                                                                                                 \
        T *items;                                                                                            \
        int count, capacity;                                                                                 \
    }

// Returns `items`, or a larger copy of them if there is no room for one more.
void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t item_size);

#define VEC_PUSH(arena, vec, ...)                                                                            \
    do {                                                                                                     \
        (vec)->items =                                                                                       \
            arena_grow(arena, (vec)->items, (vec)->count, &(vec)->capacity, sizeof *(vec)->items);           \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                          \
        (vec)->count++;                                                                                      \
    } while (0)

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

#endif
