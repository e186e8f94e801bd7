// Index tiles whose facts show them to name boxes: the whole tile as one, or each aligned run of its rows.
#ifndef TILEC_CODEGEN_MEMORY_RUNS_H
#define TILEC_CODEGEN_MEMORY_RUNS_H

#include "codegen/machine/backend.h"

typedef struct BoxRuns {
    Access box; // as if the runs lay one after another in the array; it numbers elements as the tile does
    LinearMap starts; // from the number of a run to its first element
} BoxRuns;

// For a gather, scatter or atomic with no mask, pad or view. False if it names no boxes that TMA could move.
bool find_runs(const Op *op, BoxRuns *runs);

// The corner of the run that starts at `element`, as scalars, one for each axis of the array.
void insert_corner(const Cursor *cursor, const Op *op, uint32_t element, Value **corner);

#endif
