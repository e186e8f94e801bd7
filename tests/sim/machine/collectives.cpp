// Instructions that the threads of a warp, a block or a cluster execute together.
#include <cstring>
#include <utility>

#include "tests/sim/machine/state.h"

namespace sim {

Group &current_warp() {
    return current->block.warps[current->index / WARP];
}

Warpgroup &current_warpgroup() {
    return current->block.warpgroups[current->index / WARPGROUP];
}

static const char SYNC_WARP[] = "sync_warp";

bool gather(Group &group, const char *instruction, const void *operands, int required_threads) {
    Thread &thread = *current;
    thread.operands = operands;
    if (group.arrived++ == 0)
        group.first = &thread;
    else if (!(group.first->place == thread.place) &&
             (instruction != SYNC_WARP || group.first->waiting_for != SYNC_WARP))
        fail(format("divergence: this thread is at %s, while thread %d waits at %s, %s", instruction,
                    group.first->index, group.first->waiting_for, describe(group.first->place).c_str()));
    if (group.arrived < group.live) {
        block_on(instruction);
        if (!std::exchange(thread.leads_group, false))
            return false;
    }
    if (group.live < required_threads)
        fail(format("%s needs %d threads, and has %d", instruction, required_threads, group.live));
    group.arrived = 0;
    return true;
}

void disperse(Group &group) {
    for (Thread *member : group.members)
        if (member != current && !member->exited)
            wake(*member);
}

struct ShuffleOperands {
    void *value;
    int lane;
};

void shuffle(Site site, void *value, int bytes, int lane) {
    at(site);
    ShuffleOperands own = {value, lane & (WARP - 1)};
    Group &warp = current_warp();
    if (!gather(warp, "shuffle", &own, WARP))
        return;
    auto operands = [&](int i) { return static_cast<const ShuffleOperands *>(warp.members[i]->operands); };
    u64 values[WARP];
    for (int i = 0; i < WARP; i++)
        memcpy(&values[i], operands(i)->value, bytes);
    for (int i = 0; i < WARP; i++)
        memcpy(operands(i)->value, &values[operands(i)->lane], bytes);
    disperse(warp);
}

bool elect_one(Site site) {
    Thread &thread = at(site);
    if (gather(current_warp(), "elect_one", nullptr, WARP))
        disperse(current_warp());
    return thread.lane() == grid->elected_lane;
}

static void release_members(Group &group, SyncPoint &point) {
    for (Thread *member : group.members)
        if (!member->exited)
            point.release(member->knowledge);
}

void sync_warp(Site site) {
    at(site);
    Group &warp = current_warp();
    if (!gather(warp, SYNC_WARP, nullptr, 0))
        return;
    SyncPoint point;
    release_members(warp, point);
    Snapshot snapshot = point.publish();
    for (Thread *member : warp.members)
        snapshot.acquire_into(member->knowledge);
    disperse(warp);
}

static void open_if_full(Block &block, NamedBarrier &barrier) {
    if (barrier.arrived == 0 || barrier.arrived < (barrier.expected ? barrier.expected : block.live))
        return;
    Snapshot snapshot = barrier.point.publish();
    for (Thread *waiter : barrier.waiters)
        snapshot.acquire_into(waiter->knowledge);
    wake_all(barrier.waiters);
    barrier.arrived = 0;
    barrier.warps = 0;
}

// The hardware counts whole warps. `threads` is 0 for the whole block.
static void arrive_as_warp(int id, int threads, bool waits) {
    static const char REASON[] = "named barrier";
    Block &block = current->block;
    Group &warp = current_warp();
    if (!gather(warp, waits ? "a barrier" : "arrive_named", nullptr, 0))
        return;
    NamedBarrier &barrier = block.named[id];
    u32 warp_bit = 1u << current->index / WARP;
    if (barrier.arrived && barrier.expected != threads)
        fail(
            format("barrier %d is given a count of %d threads, while others wait there for %d (0: the block)",
                   id, threads, barrier.expected));
    if (barrier.warps & warp_bit)
        fail(format("this warp arrives at barrier %d a second time before it has opened", id));
    barrier.expected = threads;
    barrier.warps |= warp_bit;
    barrier.arrived += threads ? WARP : warp.live;
    release_members(warp, barrier.point);
    if (!waits) {
        disperse(warp);
        open_if_full(block, barrier);
        return;
    }
    for (Thread *member : warp.members) {
        if (!member->exited) {
            member->waiting_for = REASON;
            member->waiting_at = id;
            barrier.waiters.push_back(member);
        }
    }
    open_if_full(block, barrier);
    block_on(current->waiting_for, id);
}

void sync_block(Site site) {
    at(site);
    arrive_as_warp(0, 0, true);
}

void named_barrier(Site site, int id, int threads, bool waits) {
    at(site);
    if (id < 0 || id >= NAMED_BARRIERS || threads <= 0 || threads % WARP || threads > grid->launch.threads)
        fail(format("there is no barrier %d for %d threads", id, threads));
    arrive_as_warp(id, threads, waits);
}

static void open_if_full(Cluster &cluster) {
    if (cluster.arrived == 0 || cluster.arrived < cluster.live)
        return;
    cluster.completed = cluster.point.publish();
    cluster.arrived = 0;
    cluster.phase++;
    wake_all(cluster.waiters);
}

void arrive_cluster(Site site, bool relaxed) {
    Thread &thread = at(site);
    Cluster &cluster = thread.block.cluster;
    if (thread.cluster_arrivals++ != thread.cluster_waits)
        fail("this thread arrives at the cluster's barrier twice with no wait between");
    if (relaxed)
        cluster.point.release_view(thread.knowledge, FENCED_INITS);
    else
        cluster.point.release(thread.knowledge);
    cluster.arrived++;
    open_if_full(cluster);
}

void wait_cluster(Site site) {
    Thread &thread = at(site);
    Cluster &cluster = thread.block.cluster;
    if (thread.cluster_arrivals == thread.cluster_waits)
        fail("this thread waits at the cluster's barrier without having arrived");
    if (cluster.phase < thread.cluster_arrivals) {
        cluster.waiters.push_back(&thread);
        block_on("the cluster's barrier");
    }
    thread.cluster_waits++;
    cluster.completed.acquire_into(thread.knowledge);
}

// Barriers do not wait for threads that have exited.
void leave_collectives(Thread &thread) {
    for (Group *group : {&current_warp(), static_cast<Group *>(&current_warpgroup())}) {
        if (--group->live == group->arrived && group->arrived) {
            group->first->leads_group = true;
            wake(*group->first);
        }
    }
    Cluster &cluster = thread.block.cluster;
    if (thread.cluster_arrivals > cluster.phase)
        cluster.arrived--;
    open_if_full(cluster);
    open_if_full(thread.block, thread.block.named[0]);
}

void set_register_count(Site site, int count, bool raises) {
    Block &block = at(site).block;
    Warpgroup &warpgroup = current_warpgroup();
    if (!gather(warpgroup, "setmaxnreg", nullptr, WARPGROUP))
        return;
    int gain = count - warpgroup.registers_per_thread;
    if (count < 24 || count > 256 || count % 8 || (raises ? gain < 0 : gain > 0))
        fail(format("setmaxnreg cannot %s %d registers to %d", raises ? "raise" : "lower",
                    warpgroup.registers_per_thread, count));
    while (block.spare_registers < gain) {
        block.register_waiters.push_back(current);
        block_on("registers that no warpgroup has given up");
    }
    block.spare_registers -= gain;
    warpgroup.registers_per_thread = count;
    wake_all(block.register_waiters);
    disperse(warpgroup);
}

void wait_for_previous_kernel() {
    current->follows_previous_kernel = true;
    current->block.previous_kernel_waits.push_back(current->knowledge.now());
}

} // namespace sim
