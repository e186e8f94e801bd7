// A hash table from names to pointers, in an arena.
#ifndef TILEC_SUPPORT_NAME_TABLE_H
#define TILEC_SUPPORT_NAME_TABLE_H

#include "support/arena.h"

typedef struct NameEntry {
    const char *name; // NULL in a free slot
    void *value;
} NameEntry;

// A zeroed table is empty. It keeps the names that it is given, without copying them.
typedef struct NameTable {
    NameEntry *slots;
    int count, capacity;
} NameTable;

void *name_table_get(const NameTable *table, const char *name); // NULL when absent
void name_table_set(Arena *arena, NameTable *table, const char *name, void *value);

#endif
