// The state of a running grid, and the scheduler's services to the instructions.
#ifndef TILEC_TESTS_SIM_MACHINE_STATE_H
#define TILEC_TESTS_SIM_MACHINE_STATE_H

#include <chrono>
#include <functional>
#include <random>

#include "tests/sim/machine/fiber.h"
#include "tests/sim/machine/launch.h"
#include "tests/sim/machine/order.h"
#include "tests/sim/machine/races.h"
#include "tests/sim/machine/registers.h"

namespace sim {

constexpr int WARP = 32, WARPGROUP = 128, NAMED_BARRIERS = 16;

// Shared memory starts after a kilobyte that the system keeps.
constexpr u32 SHARED_BASE = 1024;

struct Block;
struct Cluster;

// Asynchronous operations that are committed in groups and complete in order.
struct CommitQueue {
    u32 issued = 0;
    std::vector<u32> groups; // `issued` at each commit that no wait has passed

    void commit() {
        groups.push_back(issued);
    }

    // The last operation of all but the latest `pending` groups; 0 if there is no such group.
    u32 last_before(int pending) const {
        return int(groups.size()) > pending ? groups[groups.size() - pending - 1] : 0;
    }

    // The same, and forgets those groups.
    u32 retire(int pending) {
        u32 last = last_before(pending);
        if (int(groups.size()) > pending)
            groups.erase(groups.begin(), groups.end() - pending);
        return last;
    }
};

struct Thread {
    Thread(Block &block, int index);

    int lane() const {
        return index % WARP;
    }

    Fiber fiber;
    Block &block;
    int index;
    bool exited = false, leads_group = false, follows_previous_kernel = false;
    Knowledge knowledge;
    RegisterWatch registers;
    CommitQueue copies, stores, wgmmas;
    u32 cluster_arrivals = 0, cluster_waits = 0;

    Place place;                       // of the latest instruction
    const char *waiting_for = nullptr; // null while it can run
    long waiting_at = -1;              // the offset of an mbarrier, or the id of a named barrier
    const void *operands = nullptr;    // for the leader of a collective instruction
};

// Threads that execute a collective instruction together: a warp or a warpgroup.
struct Group {
    std::vector<Thread *> members;
    int live = 0, arrived = 0;
    Thread *first = nullptr;
};

struct Warpgroup : Group {
    u32 actor = 0;
    int registers_per_thread = 0;
    std::map<u32, Snapshot> completions; // what a wait for each recent wgmma teaches
};

struct NamedBarrier {
    int expected = 0, arrived = 0; // 0 expected: the whole block
    u32 warps = 0;
    SyncPoint point;
    std::vector<Thread *> waiters;
};

struct Mbarrier {
    u32 offset, actor, init; // `init` is the access that set it up
    int count, pending, bytes = 0;
    u32 phase = 0;
    SyncPoint point;
    Snapshot completed;
    std::vector<Thread *> waiters;
};

// An arrival from another block, which this block must outlive.
struct Signal {
    Stamp stamp;
    u32 cluster_arrivals;
    Place place;
};

struct Block {
    Block(Cluster &cluster, int rank, Index index);

    Cluster &cluster;
    int rank;
    Index index;
    int live, spare_registers = 0;
    std::vector<std::unique_ptr<Thread>> threads;
    std::vector<Group> warps;
    std::vector<Warpgroup> warpgroups;
    std::vector<char> shared;
    std::vector<Cell> cells;
    NamedBarrier named[NAMED_BARRIERS];
    std::map<u32, Mbarrier> mbarriers;
    std::map<const Thread *, Signal> unconfirmed_signals;
    std::vector<u32> incoming;      // accesses of the asynchronous writes that have yet to land here
    std::vector<u32> unread_stores; // accesses of TMA stores that nobody has waited for
    std::vector<Thread *> register_waiters;
    std::vector<Stamp> previous_kernel_waits;
};

struct Cluster {
    std::vector<std::unique_ptr<Block>> blocks;
    Timing timing = Timing::EARLY;
    int live = 0;
    u32 actors = 1;
    History history;

    int arrived = 0;
    u32 phase = 0;
    SyncPoint point;
    Snapshot completed;
    std::vector<Thread *> waiters;
};

// Asynchronous work that has been issued and has yet to take effect.
struct Operation {
    Thread *issuer;
    u32 store_number; // in the issuer's queue of TMA stores; 0 for other work
    std::function<void()> complete;
};

struct Grid {
    const Launch &launch;
    std::mt19937 random;
    std::chrono::steady_clock::time_point deadline;
    int elected_lane = 0;
    bool depth_first = false;
    u32 steps = 0;
    std::vector<std::unique_ptr<Cluster>> clusters = {};
    std::vector<Thread *> ready = {};
    std::vector<Operation> operations = {};
    void *host_context = nullptr, *scheduler_context = nullptr;
    std::string report = {};
};

// Kernels call the machine with no argument that could carry these.
extern Grid *grid;
extern Thread *current; // null while the scheduler runs

// The running thread, noting where it is.
inline Thread &at(Site site) {
    current->place = current->fiber.place_of(site);
    return *current;
}

// ---- scheduler.cpp

void block_on(const char *reason, long barrier = -1);
void wake(Thread &thread);
void wake_all(std::vector<Thread *> &threads);
void yield();
void check_time_limit();

// Runs `complete` now or later, as the cluster's timing has it.
void issue(std::function<void()> complete, u32 store_number = 0);
void complete_operations(const std::function<bool(const Operation &)> &is_due);

// The stamp of operation `number` in one of the running thread's queues.
Stamp queue_stamp(Queue queue, u32 number);

// ---- collectives.cpp

// Holds each thread until the whole group has come, and returns true in one of them, the leader. It does the
// work of all, from their `operands`, and lets them go with `disperse`.
bool gather(Group &group, const char *instruction, const void *operands, int required_threads);
void disperse(Group &group);
Group &current_warp();
Warpgroup &current_warpgroup();
void leave_collectives(Thread &thread);

// ---- mbarriers.cpp

Block &block_of_rank(u32 rank);

// Checks that the running thread may use the mbarrier.
Mbarrier &find_mbarrier(Block &block, u32 offset, bool for_tma = false);
void count_arrival(Block &block, Mbarrier &barrier);

// Issues the write that `access` has recorded, and counts its bytes on the mbarrier when it lands.
void deliver(Block &block, Mbarrier &barrier, u32 access, int bytes, std::function<void()> write);
void confirm_signals(Thread &exiting);
void check_block_may_exit(Block &block);

// ---- memory.cpp

void check_shared(u32 offset, int bytes, int alignment);
void check_global(const void *address, size_t bytes, int alignment);

// ---- report.cpp

// Ends the launch with a report, which also says where the running thread is.
[[noreturn]] void fail(const std::string &message);
std::string describe(Place place);
std::string describe(const Thread &thread);
std::string describe(const Access &access);
std::string describe_all_threads();

} // namespace sim

#endif
