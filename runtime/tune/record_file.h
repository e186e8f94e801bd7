// The file of a tuning record: its name and its lines. docs/tuning.md gives both.
#ifndef TILEC_RUNTIME_TUNE_RECORD_FILE_H
#define TILEC_RUNTIME_TUNE_RECORD_FILE_H

#include "runtime/kernel/call.h"

// What follows each keyword, in an arena.
typedef struct Record {
    const char *kernel, *gpu, *shape, *settings;
} Record;

// Calls of one instance share a record if this is the same.
uint64_t shape_class(const Call *call);

// All but the settings of the record for a call that is bound to what the caller set.
Record describe_record(Arena *arena, const Call *call);

// How the names of the kernel's records start.
const char *record_prefix(Arena *arena, const Call *call);
const char *record_name(Compilation *compilation, const Call *call);

// Fails for a file that is missing, damaged or of another version. errno is ENOENT only for the first.
bool read_record(Arena *arena, const char *path, Record *record);
tilec_status write_record(Arena *arena, const char *path, const Record *record, double seconds);

// Warns, at the kernel, "the tuning record PATH is not followed: REASON".
void warn_of_record(Arena *arena, const Call *call, const char *path, const char *reason);

#endif
