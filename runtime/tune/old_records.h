// Finds the records that tilec 0.1.0 wrote. Their lines are as today's, but they are named by a hash of its
// IR.
#ifndef TILEC_RUNTIME_TUNE_OLD_RECORDS_H
#define TILEC_RUNTIME_TUNE_OLD_RECORDS_H

#include <dirent.h>

#include "runtime/tune/record_file.h"

// Gives the path of the one that the call should follow, or NULL, and warns of any that may be the call's but
// cannot be shown to be. `name` is what the record would be called today.
const char *find_old_record(Arena *arena, const Call *call, const char *folder, DIR *entries,
                            const char *name);

#endif
