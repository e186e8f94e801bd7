// Mbarriers, and what the blocks of a cluster send each other.
#include <algorithm>
#include <cstring>

#include "tests/sim/machine/state.h"

namespace sim {

constexpr int MBARRIER_BYTES = 8, MAX_COUNT = (1 << 20) - 1;

Block &block_of_rank(u32 rank) {
    Cluster &cluster = current->block.cluster;
    if (rank >= cluster.blocks.size())
        fail(format("there is no block %u in a cluster of %zu", rank, cluster.blocks.size()));
    if (cluster.blocks[rank]->live == 0)
        fail(format("this signals the cluster's block %u, which has exited", rank));
    return *cluster.blocks[rank];
}

void mbarrier_init(Site site, u32 offset, int count) {
    Block &block = at(site).block;
    check_shared(offset, MBARRIER_BYTES, MBARRIER_BYTES);
    if (count < 1 || count > MAX_COUNT)
        fail(format("an mbarrier cannot count %d arrivals", count));
    Mbarrier &barrier = block.mbarriers[offset];
    if (!barrier.waiters.empty())
        fail(format("mbarrier %u is set up again while thread %d waits on it", offset,
                    barrier.waiters[0]->index));
    Tracker tracker(MBARRIER_INIT);
    tracker.touch_shared(block, offset, MBARRIER_BYTES);
    barrier = {offset, block.cluster.actors++, tracker.id, count, count, 0, 0, {}, {}, {}};
}

void mbarrier_fence_init() {
    current->knowledge.fence(FENCED_INITS);
}

Mbarrier &find_mbarrier(Block &block, u32 offset, bool for_tma) {
    auto found = block.mbarriers.find(offset);
    if (found == block.mbarriers.end())
        fail(format("no mbarrier has been set up at shared byte %u of the cluster's block %d", offset,
                    block.rank));
    Mbarrier &barrier = found->second;
    const std::vector<Access> &accesses = block.cluster.history.accesses;
    for (u32 byte = offset; byte < offset + MBARRIER_BYTES; byte++)
        if (block.cells[byte].write != barrier.init)
            fail(format("mbarrier %u has been overwritten\n  the %s", offset,
                        describe(accesses[block.cells[byte].write]).c_str()));
    const Access &init = accesses[barrier.init];
    const Knowledge &knowledge = current->knowledge;
    if (knowledge.sees(init.done, FENCED_INITS))
        return barrier;
    if (!knowledge.sees(init.done))
        fail(format("race: mbarrier %u is used with no barrier after it was set up\n  the %s", offset,
                    describe(init).c_str()));
    if (for_tma && !knowledge.sees(init.done, FENCED_SHARED))
        fail(format("missing proxy fence: TMA uses mbarrier %u with no mbarrier_fence_init\n  the %s", offset,
                    describe(init).c_str()));
    return barrier;
}

static void advance_if_complete(Mbarrier &barrier) {
    if (barrier.pending || barrier.bytes)
        return;
    barrier.point.add({barrier.actor, ++barrier.phase});
    barrier.completed = barrier.point.publish();
    barrier.pending = barrier.count;
    wake_all(barrier.waiters);
}

void count_arrival(Block &block, Mbarrier &barrier) {
    if (barrier.pending-- == 0)
        fail(format("mbarrier %u of the cluster's block %d gets more than its %d arrivals in phase %u, which "
                    "still waits for %d bytes",
                    barrier.offset, block.rank, barrier.count, barrier.phase, barrier.bytes));
    advance_if_complete(barrier);
}

void mbarrier_arrive(Site site, u32 offset, u32 rank, int expected_bytes) {
    Thread &thread = at(site);
    Block &block = block_of_rank(rank);
    Mbarrier &barrier = find_mbarrier(block, offset);
    barrier.bytes += expected_bytes;
    if (expected_bytes < 0 || barrier.bytes > MAX_COUNT)
        fail(format("an mbarrier cannot expect %d bytes", barrier.bytes));
    if (&block != &thread.block)
        block.unconfirmed_signals[&thread] = {thread.knowledge.now(), thread.cluster_arrivals, thread.place};
    barrier.point.release(thread.knowledge);
    count_arrival(block, barrier);
    yield();
}

// A woken thread looks again, as on the hardware: if another phase has passed by then, it waits on.
void mbarrier_wait(Site site, u32 offset, u32 parity) {
    Thread &thread = at(site);
    Mbarrier &barrier = find_mbarrier(thread.block, offset);
    if (parity > 1)
        fail(format("a parity is 0 or 1, not %u", parity));
    while (barrier.phase % 2 == parity) {
        barrier.waiters.push_back(&thread);
        block_on("mbarrier", offset);
    }
    barrier.completed.acquire_into(thread.knowledge);
}

void deliver(Block &block, Mbarrier &barrier, u32 access, int bytes, std::function<void()> write) {
    block.incoming.push_back(access);
    issue([&block, &barrier, access, bytes, write = std::move(write)] {
        write();
        block.cluster.history.accesses[access].done = {barrier.actor, barrier.phase + 1};
        barrier.bytes -= bytes;
        advance_if_complete(barrier);
    });
}

void store_remote(Site site, u32 to, u32 rank, const void *value, int bytes, u32 offset) {
    at(site);
    Block &block = block_of_rank(rank);
    Mbarrier &barrier = find_mbarrier(block, offset);
    check_shared(to, bytes, bytes);
    Tracker tracker(REMOTE_STORE, IN_FLIGHT);
    tracker.touch_shared(block, to, bytes);
    u64 bits = 0;
    memcpy(&bits, value, bytes);
    deliver(block, barrier, tracker.id, bytes,
            [&block, to, bits, bytes] { memcpy(&block.shared[to], &bits, bytes); });
}

// A block may exit once, for everything that touches its shared memory from outside, one of its threads
// knows that it is over.
void confirm_signals(Thread &exiting) {
    Block &block = exiting.block;
    auto &signals = block.unconfirmed_signals;
    for (auto signal = signals.begin(); signal != signals.end();) {
        bool is_over = exiting.knowledge.sees(signal->second.stamp) ||
                       exiting.cluster_waits > signal->second.cluster_arrivals;
        signal = is_over ? signals.erase(signal) : std::next(signal);
    }
    auto is_over = [&](u32 access) {
        return exiting.knowledge.sees(block.cluster.history.accesses[access].done);
    };
    for (std::vector<u32> *accesses : {&block.incoming, &block.unread_stores})
        accesses->erase(std::remove_if(accesses->begin(), accesses->end(), is_over), accesses->end());
}

void check_block_may_exit(Block &block) {
    for (const auto &[sender, signal] : block.unconfirmed_signals)
        fail(format(
            "the block may exit before a signal from another block reaches it\n  it is sent by %s at %s",
            describe(*sender).c_str(), describe(signal.place).c_str()));
    for (const std::vector<u32> *accesses : {&block.incoming, &block.unread_stores})
        for (u32 id : *accesses) {
            const Access &access = block.cluster.history.accesses[id];
            fail(format("the block exits while a %s may still use its shared memory\n  it needs %s\n  the %s",
                        access.kind->name, access.kind->remedy, describe(access).c_str()));
        }
}

} // namespace sim
