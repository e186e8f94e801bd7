// Happens-before, by vector clocks.
#include "tests/sim/machine/order.h"

#include <algorithm>

namespace sim {

// Returns whether `into` changed.
static bool merge(Clock &into, const Clock &from) {
    if (into.size() < from.size())
        into.resize(from.size());
    u32 *epochs = into.data(), changes = 0;
    for (size_t i = 0, count = from.size(); i < count; i++) {
        u32 later = std::max(epochs[i], from[i]);
        changes |= later ^ epochs[i];
        epochs[i] = later;
    }
    return changes;
}

Stamp Knowledge::now() const {
    return {actors[PROGRAM], views[PLAIN].own[PROGRAM]};
}

bool Knowledge::sees(Stamp stamp, ViewKind kind) const {
    const View &view = views[kind];
    for (int queue = 0; queue < QUEUES; queue++)
        if (stamp.actor == actors[queue] && stamp.epoch <= view.own[queue])
            return true;
    return view.others && stamp.actor < view.others->size() && stamp.epoch <= (*view.others)[stamp.actor];
}

void Knowledge::fence(ViewKind kind) {
    views[kind] = views[PLAIN];
    views[PLAIN].own[PROGRAM]++;
}

void Snapshot::acquire_into(Knowledge &knowledge) {
    for (int kind = 0; kind < VIEW_KINDS; kind++) {
        SharedClock &known = knowledge.views[kind].others;
        if (!clocks[kind] || known == clocks[kind])
            continue;
        auto earlier = std::find_if(merges[kind].begin(), merges[kind].end(),
                                    [&](const Merge &done) { return done.before == known; });
        if (earlier != merges[kind].end()) {
            known = earlier->after;
            continue;
        }
        Clock both = *clocks[kind];
        bool knows_more = known && merge(both, *known);
        merges[kind].push_back({known, knows_more ? std::make_shared<Clock>(std::move(both)) : clocks[kind]});
        known = merges[kind].back().after;
    }
}

void Snapshot::add(const Snapshot &other) {
    for (int kind = 0; kind < VIEW_KINDS; kind++) {
        if (!other.clocks[kind] || other.clocks[kind] == clocks[kind])
            continue;
        Clock both = *other.clocks[kind];
        bool knew_more = clocks[kind] && merge(both, *clocks[kind]);
        clocks[kind] = knew_more ? std::make_shared<Clock>(std::move(both)) : other.clocks[kind];
        merges[kind].clear();
    }
}

void SyncPoint::add(Stamp stamp, ViewKind kind) {
    Clock &clock = clocks[kind];
    if (clock.size() <= stamp.actor)
        clock.resize(stamp.actor + 1);
    clock[stamp.actor] = std::max(clock[stamp.actor], stamp.epoch);
}

void SyncPoint::release_view(const Knowledge &knowledge, ViewKind kind) {
    const View &view = knowledge.views[kind];
    std::vector<SharedClock> &done = merged[kind];
    if (view.others && std::find(done.rbegin(), done.rend(), view.others) == done.rend()) {
        merge(clocks[kind], *view.others);
        done.push_back(view.others);
    }
    for (int queue = 0; queue < QUEUES; queue++)
        if (view.own[queue])
            add({knowledge.actors[queue], view.own[queue]}, kind);
}

void SyncPoint::release(Knowledge &knowledge) {
    for (int kind = 0; kind < VIEW_KINDS; kind++)
        release_view(knowledge, ViewKind(kind));
    knowledge.views[PLAIN].own[PROGRAM]++;
}

Snapshot SyncPoint::publish() {
    Snapshot snapshot;
    for (int kind = 0; kind < VIEW_KINDS; kind++) {
        if (!clocks[kind].empty())
            snapshot.clocks[kind] = std::make_shared<Clock>(clocks[kind]);
        merged[kind].clear();
    }
    return snapshot;
}

} // namespace sim
