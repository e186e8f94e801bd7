// What each candidate would cost on a GPU, planned once for each class of array facts and kept on disk.
#ifndef TILEC_RUNTIME_KERNEL_COSTS_H
#define TILEC_RUNTIME_KERNEL_COSTS_H

#include "codegen/codegen.h"
#include "runtime/kernel/candidates.h"

typedef struct PlannedCost {
    bool fits;
    Cost cost;
} PlannedCost;

typedef struct Costs {
    struct Costs *next;
    Hash key;
    PlannedCost planned[]; // by combination
} Costs;

// They do not depend on the grid, so a new shape plans nothing.
tilec_status find_costs(const Call *call, Candidates *candidates, const Costs **found);

#endif
