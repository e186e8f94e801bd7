#include "support/name_table.h"

#include <stdint.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

// FNV-1a, folded because its low bits alone mix poorly.
static uint32_t hash_name(const char *name) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    return (uint32_t)(hash ^ hash >> 32);
}

// The slot that holds `name`, or the free one where it belongs.
static NameEntry *find_slot(const NameTable *table, const char *name) {
    uint32_t mask = (uint32_t)table->capacity - 1;
    for (uint32_t i = hash_name(name);; i++) {
        NameEntry *slot = &table->slots[i & mask];
        if (!slot->name || !strcmp(slot->name, name))
            return slot;
    }
}

static void grow(Arena *arena, NameTable *table) {
    NameTable larger = {.count = table->count,
                        .capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY};
    larger.slots = ARENA_ARRAY(arena, NameEntry, larger.capacity);
    for (int i = 0; i < table->capacity; i++)
        if (table->slots[i].name)
            *find_slot(&larger, table->slots[i].name) = table->slots[i];
    *table = larger;
}

void *name_table_get(const NameTable *table, const char *name) {
    return table->count ? find_slot(table, name)->value : NULL;
}

void name_table_set(Arena *arena, NameTable *table, const char *name, void *value) {
    if (2 * table->count >= table->capacity)
        grow(arena, table);
    NameEntry *slot = find_slot(table, name);
    table->count += !slot->name;
    *slot = (NameEntry){name, value};
}
