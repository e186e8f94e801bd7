// Copies of the arrays that a kernel writes, so that the tuner can run it without touching the caller's.
#ifndef TILEC_RUNTIME_TUNE_STAND_INS_H
#define TILEC_RUNTIME_TUNE_STAND_INS_H

#include "runtime/kernel/call.h"

typedef struct StandIns {
    tilec_stream stream;
    tilec_value *args; // the call's, pointing to the copies, with the same alignments and overlaps
    void *allocations[MAX_ARRAYS];
    int allocation_count;
    tilec_transfer resets[MAX_ARRAYS]; // restore what the kernel both reads and writes
    int reset_count;
} StandIns;

// `stand_ins` starts zeroed. Free it even if this fails.
tilec_status stand_ins_create(StandIns *stand_ins, const Call *call, tilec_stream stream);
void stand_ins_free(StandIns *stand_ins);

#endif
