#include "support/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

enum { CHUNK_BYTES = 64 * 1024, FIRST_VECTOR_CAPACITY = 8 };

struct ArenaChunk {
    ArenaChunk *previous;
    max_align_t bytes[];
};

static char *add_chunk(Arena *arena, size_t bytes) {
    if (arena->interrupted && arena->interrupted())
        longjmp(*arena->escape, ARENA_INTERRUPTED);
    ArenaChunk *chunk = calloc(1, sizeof *chunk + bytes);
    if (!chunk)
        longjmp(*arena->escape, ARENA_EXHAUSTED);
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->reserved_bytes += bytes;
    return (char *)chunk->bytes;
}

void *arena_alloc(Arena *arena, size_t count, size_t item_size) {
    if (item_size && count > SIZE_MAX / 2 / item_size)
        longjmp(*arena->escape, ARENA_EXHAUSTED);
    size_t bytes = (count * item_size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    // A large request gets a chunk of its own, so that the rest of the current chunk is not wasted.
    if (bytes > CHUNK_BYTES / 4)
        return add_chunk(arena, bytes);
    if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
        arena->next = add_chunk(arena, CHUNK_BYTES);
        arena->end = arena->next + CHUNK_BYTES;
    }
    void *memory = arena->next;
    arena->next += bytes;
    return memory;
}

char *arena_copy_string(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    if (length)
        memcpy(copy, text, length);
    return copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    Text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text.bytes;
}

void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t item_size) {
    if (count < *capacity)
        return items;
    if (*capacity > INT32_MAX / 2)
        longjmp(*arena->escape, ARENA_EXHAUSTED);
    int larger = *capacity ? 2 * *capacity : FIRST_VECTOR_CAPACITY;
    void *moved = arena_alloc(arena, (size_t)larger, item_size);
    if (count)
        memcpy(moved, items, (size_t)count * item_size);
    *capacity = larger;
    return moved;
}

void arena_rewind(Arena *arena, Arena earlier) {
    while (arena->chunks != earlier.chunks) {
        ArenaChunk *previous = arena->chunks->previous;
        free(arena->chunks);
        arena->chunks = previous;
    }
    if (earlier.next)
        memset(earlier.next, 0, (size_t)(earlier.end - earlier.next));
    *arena = earlier;
}

void arena_free(Arena *arena) {
    arena_rewind(arena, (Arena){.escape = arena->escape, .interrupted = arena->interrupted});
}
