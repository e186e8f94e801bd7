// Finds pairs of accesses to a byte, one of them a write, that nothing orders.
#ifndef TILEC_TESTS_SIM_MACHINE_RACES_H
#define TILEC_TESTS_SIM_MACHINE_RACES_H

#include <array>
#include <cstdint>
#include <unordered_map>

#include "tests/sim/machine/fences.h"
#include "tests/sim/machine/fiber.h"
#include "tests/sim/machine/order.h"

namespace sim {

struct Block;
struct Thread;

struct AccessKind {
    const char *name;
    bool writes;
    bool async_proxy;   // made by TMA or wgmma, which see ordinary writes only through a proxy fence
    const char *remedy; // what must come before a conflicting access
};

extern const AccessKind LOAD, STORE, ATOMIC_READ, ATOMIC_WRITE, MBARRIER_INIT, REMOTE_STORE, LDGSTS_READ,
    LDGSTS_WRITE, TMA_LOAD_READ, TMA_LOAD_WRITE, TMA_STORE_READ, TMA_STORE_WRITE, WGMMA_READ;

struct Access {
    const AccessKind *kind;
    const Thread *thread;
    Place place;
    Stamp done; // whoever sees this event knows that the access is over
};

// The history of a byte: its latest write, and a list of the accesses since. 0 is none.
struct Cell {
    u32 write = 0, readers = 0;

    bool operator==(Cell other) const {
        return write == other.write && readers == other.readers;
    }
};

// The accesses of one cluster. Races between clusters are the program's own business.
struct History {
    static constexpr size_t PAGE_BYTES = 128;
    struct Reader {
        u32 access, next;
    };

    std::vector<Access> accesses = {Access{}};
    std::vector<Reader> readers = {Reader{}};
    std::unordered_map<uintptr_t, std::array<Cell, PAGE_BYTES>> global_pages;
    Publications publications;
};

// One access by the running thread, over any number of ranges. Each is checked, and then recorded.
class Tracker {
  public:
    explicit Tracker(const AccessKind &kind);
    Tracker(const AccessKind &kind, Stamp done);

    // For an access made on behalf of several threads, each of which must have seen what came before.
    void observe_from(Thread *const *threads, int count);
    void touch_shared(Block &block, u32 offset, int bytes);
    void touch_global(const void *address, size_t bytes);

    const u32 id;

  private:
    void touch(Cell *cells, size_t count, uintptr_t address);
    Cell next_state(Cell cell, uintptr_t address);
    void require_order(u32 earlier_id, uintptr_t address);
    u32 add_reader(u32 access, u32 list);

    History &history;
    const AccessKind &kind;
    std::vector<Thread *> observers;
    Block *shared_of = nullptr; // null in global memory
    Cell before = {~0u, ~0u}, after = {};
};

} // namespace sim

#endif
