// What the tuner found: kept on disk by kernel, GPU and shape class, and looked up by launches.
#ifndef TILEC_RUNTIME_TUNE_RECORDS_H
#define TILEC_RUNTIME_TUNE_RECORDS_H

#include "runtime/kernel/call.h"

// The record for one shape class of an instance, or the knowledge that there is none.
typedef struct Tuning {
    struct Tuning *next;
    Hash key;
    Configuration *configuration; // NULL if there is no record
    atomic_bool unfit;
    char path[];
} Tuning;

// Counts the records that this process has written, so that every handle looks again after each.
uint64_t tuning_generation(void);

// For a call that is bound to what the caller set. Gives NULL unless there is a record to follow.
tilec_status find_tuning(const Call *call, Tuning **found);

// Stops following a record that has failed a call with `cause`. Only a broken `requires` gives no warning.
void abandon_tuning(const Call *call, Tuning *tuning, tilec_status cause);

void tunings_free(Tuning *tunings);

// Records `winner`, a configuration derived from the one that the call is bound to.
tilec_status save_tuning(const Call *call, const Configuration *winner, double seconds);

// Appends what `derived` adds to `base`, as "TM=64 stages=3".
void describe_changes(Text *text, const Configuration *base, const Configuration *derived);

#endif
