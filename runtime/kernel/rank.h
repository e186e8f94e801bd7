// Orders the combinations of a call's open choices by their estimated times.
#ifndef TILEC_RUNTIME_KERNEL_RANK_H
#define TILEC_RUNTIME_KERNEL_RANK_H

#include "runtime/kernel/call.h"

typedef struct Ranked {
    int combination; // for `configuration_choose`
    const Instance *outline;
    Estimate estimate;
} Ranked;

// The combinations that meet `requires` and fit, fastest first, for a call that `call_bind` has bound.
// Unless it `is_thorough` it ranks as a launch does, which splits and trims only the most promising. Release
// them with free().
tilec_status rank_combinations(const Call *call, bool is_thorough, Ranked **ranking, int *count);

// The same for at most `capacity` of them.
tilec_status rank_fastest(const Call *call, bool is_thorough, Ranked *fastest, int capacity, int *count);

#endif
