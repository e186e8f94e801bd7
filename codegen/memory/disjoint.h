// Whether two boxes of one array can be shown not to meet.
#ifndef TILEC_CODEGEN_MEMORY_DISJOINT_H
#define TILEC_CODEGEN_MEMORY_DISJOINT_H

#include "codegen/machine/backend.h"

// For two stores of one block, however often each runs.
bool are_disjoint(const Backend *backend, const Op *first, const Op *second);

// For one store, from each time that a block runs it to every other.
bool never_repeats(const Backend *backend, const Op *store);

#endif
