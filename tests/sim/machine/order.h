// Happens-before, by vector clocks.
//
// An actor is anything whose events are in a line: a thread, one of its queues of copies, a warpgroup's queue
// of wgmmas, the phases of an mbarrier. Threads that have synchronized alike share one clock, so that a
// barrier costs about one merge for each warp.
#ifndef TILEC_TESTS_SIM_MACHINE_ORDER_H
#define TILEC_TESTS_SIM_MACHINE_ORDER_H

#include <memory>
#include <vector>

#include "tests/sim/kernel/calls.h"

namespace sim {

// An actor's event. Epochs start at 1.
struct Stamp {
    u32 actor, epoch;
};

constexpr Stamp IN_FLIGHT = {0, ~0u};

using Clock = std::vector<u32>;
using SharedClock = std::shared_ptr<const Clock>;

// A thread knows of events in several senses. A fence copies the plain view into one of the others, and
// synchronization hands on all of them, so the fence may come on either side of a barrier.
enum ViewKind { PLAIN, FENCED_SHARED, FENCED_INITS, VIEW_KINDS };

// The actors that belong to one thread.
enum Queue { PROGRAM, LDGSTS, STORE_READS, STORE_WRITES, QUEUES };

struct View {
    SharedClock others;
    u32 own[QUEUES] = {};
};

struct Knowledge {
    u32 actors[QUEUES] = {}; // 0 until the queue is first used
    View views[VIEW_KINDS];

    Stamp now() const;
    bool sees(Stamp stamp, ViewKind kind = PLAIN) const;
    void fence(ViewKind kind);
};

// All that had been released to a barrier when it opened.
class Snapshot {
  public:
    void acquire_into(Knowledge &knowledge);
    void add(const Snapshot &other);

  private:
    friend class SyncPoint;
    struct Merge {
        SharedClock before, after;
    };
    SharedClock clocks[VIEW_KINDS];
    std::vector<Merge> merges[VIEW_KINDS];
};

// Collects what the threads arriving at a barrier know.
class SyncPoint {
  public:
    void release(Knowledge &knowledge);
    void release_view(const Knowledge &knowledge, ViewKind kind);
    void add(Stamp stamp, ViewKind kind = PLAIN);
    Snapshot publish();

  private:
    Clock clocks[VIEW_KINDS];
    std::vector<SharedClock> merged[VIEW_KINDS];
};

} // namespace sim

#endif
