// The order that fences and atomics on global memory give, as in PTX's release and acquire patterns: what a
// thread knew at a fence travels with its later atomic writes, and whoever reads those learns it at a fence.
#ifndef TILEC_TESTS_SIM_MACHINE_FENCES_H
#define TILEC_TESTS_SIM_MACHINE_FENCES_H

#include <map>
#include <unordered_map>

#include "tests/sim/machine/order.h"

namespace sim {

struct Thread;

enum class AtomicUse { LOAD, UPDATE, STORE };

// What one party has heard of a cluster's events.
struct Courier {
    Snapshot read;   // by its atomics
    Snapshot fenced; // as of its latest fence
};

// Where the knowledge of one cluster's events has got to. Another cluster can carry it from one address to
// the next, and counts as a single party, since nothing checks its threads against this cluster's accesses.
struct Publications {
    std::unordered_map<const void *, Snapshot> at_address;
    std::unordered_map<const Thread *, Courier> threads;
    std::map<u64, Courier> clusters; // by the number of the first block
};

// For an atomic of the running thread.
void pass_knowledge(const void *address, AtomicUse use);

} // namespace sim

#endif
