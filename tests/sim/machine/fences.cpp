// The order that fences and atomics on global memory give.
#include "tests/sim/machine/fences.h"

#include "tests/sim/machine/state.h"

namespace sim {

// The party as which the running thread carries knowledge of `cluster`.
static Courier &courier_for(Cluster &cluster) {
    Publications &publications = cluster.history.publications;
    const Cluster &own = current->block.cluster;
    if (&cluster == &own)
        return publications.threads[current];
    Index first = own.blocks[0]->index, size = grid->launch.grid;
    return publications.clusters[(u64(first.z) * size.y + first.y) * size.x + first.x];
}

void fence_global() {
    for (const auto &cluster : grid->clusters) {
        Courier &courier = courier_for(*cluster);
        if (cluster.get() != &current->block.cluster) {
            courier.fenced = courier.read;
            continue;
        }
        courier.read.acquire_into(current->knowledge);
        courier.read = {};
        SyncPoint point;
        point.release(current->knowledge);
        courier.fenced = point.publish();
    }
}

void pass_knowledge(const void *address, AtomicUse use) {
    for (const auto &cluster : grid->clusters) {
        Publications &publications = cluster->history.publications;
        if (publications.threads.empty()) // none of them has fenced
            continue;
        Courier &courier = courier_for(*cluster);
        Snapshot &carried = publications.at_address[address];
        // An update hands on what it found, so a counter collects from all who add to it.
        if (use == AtomicUse::STORE)
            carried = {};
        else
            courier.read.add(carried);
        if (use != AtomicUse::LOAD)
            carried.add(courier.fenced);
    }
}

} // namespace sim
