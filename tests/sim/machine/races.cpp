// Finds pairs of accesses to a byte, one of them a write, that nothing orders.
#include "tests/sim/machine/races.h"

#include <algorithm>

#include "tests/sim/machine/state.h"

namespace sim {

static const char BARRIER[] = "a barrier";
static const char LDGSTS_WAIT[] = "ldgsts_wait and a barrier, or ldgsts_arrive and mbarrier_wait";
static const char MBARRIER_WAIT[] = "mbarrier_wait for the phase that counts its bytes";

const AccessKind LOAD = {"load", false, false, BARRIER};
const AccessKind STORE = {"store", true, false, BARRIER};
const AccessKind ATOMIC_READ = {"atomic load", false, false, BARRIER};
const AccessKind ATOMIC_WRITE = {"atomic", true, false, BARRIER};
const AccessKind MBARRIER_INIT = {"mbarrier_init", true, false, BARRIER};
const AccessKind REMOTE_STORE = {"store_remote", true, false, MBARRIER_WAIT};
const AccessKind LDGSTS_READ = {"ldgsts", false, false, LDGSTS_WAIT};
const AccessKind LDGSTS_WRITE = {"ldgsts", true, false, LDGSTS_WAIT};
const AccessKind TMA_LOAD_READ = {"TMA load", false, true, MBARRIER_WAIT};
const AccessKind TMA_LOAD_WRITE = {"TMA load", true, true, MBARRIER_WAIT};
const AccessKind TMA_STORE_READ = {"TMA store", false, true, "tma_store_wait_read and a barrier"};
const AccessKind TMA_STORE_WRITE = {"TMA store", true, true, "tma_store_wait and a barrier"};
const AccessKind WGMMA_READ = {"wgmma", false, true, "wgmma_wait and a barrier"};

Tracker::Tracker(const AccessKind &kind) : Tracker(kind, current->knowledge.now()) {}

Tracker::Tracker(const AccessKind &kind, Stamp done)
    : id(current->block.cluster.history.accesses.size()), history(current->block.cluster.history),
      kind(kind) {
    history.accesses.push_back({&kind, current, current->place, done});
}

void Tracker::observe_from(Thread *const *threads, int count) {
    observers.clear();
    before = {~0u, ~0u};
    for (int i = 0; i < count; i++) {
        const View *views = threads[i]->knowledge.views;
        auto knows_the_same = [&](const Thread *other) {
            return other->knowledge.views[PLAIN].others == views[PLAIN].others &&
                   other->knowledge.views[FENCED_SHARED].others == views[FENCED_SHARED].others;
        };
        if (std::none_of(observers.begin(), observers.end(), knows_the_same))
            observers.push_back(threads[i]);
    }
}

static std::string describe_byte(const Block *shared_of, uintptr_t address) {
    if (!shared_of)
        return format("global address %#lx", address);
    if (shared_of == &current->block)
        return format("shared byte %lu", address);
    return format("shared byte %lu of the cluster's block %d", address, shared_of->rank);
}

void Tracker::require_order(u32 earlier_id, uintptr_t address) {
    if (earlier_id == 0 || earlier_id == id)
        return;
    const Access &earlier = history.accesses[earlier_id];
    // TMA can also overtake an ordinary read of shared memory that is still queued.
    bool needs_fence = kind.async_proxy && !earlier.kind->async_proxy && (earlier.kind->writes || shared_of);
    auto complain = [&](const char *fault, const char *remedy, const Thread &observer) {
        fail(format("%s: this %s %s %s, which an earlier %s %s\n  it needs %s, as seen from thread %d\n  the "
                    "earlier %s",
                    fault, kind.name, kind.writes ? "writes" : "reads",
                    describe_byte(shared_of, address).c_str(), earlier.kind->name,
                    earlier.kind->writes ? "writes" : "reads", remedy, observer.index,
                    describe(earlier).c_str()));
    };
    auto check = [&](const Thread &observer) {
        if (!observer.knowledge.sees(earlier.done))
            complain("race", earlier.kind->remedy, observer);
        // No primitive fences global memory, so TMA may not touch what the kernel's threads wrote there.
        if (needs_fence && (!shared_of || !observer.knowledge.sees(earlier.done, FENCED_SHARED)))
            complain("missing proxy fence", shared_of ? "fence_async_shared" : "a copy other than TMA",
                     observer);
    };
    if (observers.empty())
        check(*current);
    for (const Thread *observer : observers)
        check(*observer);
}

u32 Tracker::add_reader(u32 access, u32 list) {
    history.readers.push_back({access, list});
    return history.readers.size() - 1;
}

static bool is_atomic(const AccessKind *kind) {
    return kind == &ATOMIC_READ || kind == &ATOMIC_WRITE;
}

Cell Tracker::next_state(Cell cell, uintptr_t address) {
    const Access &write = history.accesses[cell.write];
    // Duplicate indices of an atomic or a scatter may come in any order. Whatever came before the first of
    // them has been checked, and the next ordinary write must follow them all.
    bool both_atomic = is_atomic(&kind) && is_atomic(write.kind);
    bool both_scatter = !shared_of && &kind == &STORE && write.kind == &STORE;
    if (!both_atomic && !both_scatter)
        require_order(cell.write, address);
    if (!kind.writes) {
        // Atomics are not ordered among themselves, so a plain read must follow those before the latest too.
        bool follows_atomics = !both_atomic && is_atomic(write.kind);
        for (u32 node = follows_atomics ? cell.readers : 0; node; node = history.readers[node].next)
            if (history.accesses[history.readers[node].access].kind->writes)
                require_order(history.readers[node].access, address);
        return {cell.write, add_reader(id, cell.readers)};
    }
    for (u32 node = cell.readers; node; node = history.readers[node].next) {
        u32 reader = history.readers[node].access;
        const AccessKind *reader_kind = history.accesses[reader].kind;
        if (is_atomic(&kind) && is_atomic(reader_kind) && both_atomic)
            return {id, add_reader(cell.write, cell.readers)};
        if (!is_atomic(&kind) || !is_atomic(reader_kind))
            require_order(reader, address);
    }
    return {id, both_atomic ? add_reader(cell.write, 0) : 0};
}

// Neighbouring bytes mostly have one history, which is then checked once.
void Tracker::touch(Cell *cells, size_t count, uintptr_t address) {
    for (size_t i = 0; i < count; i++) {
        if (!(cells[i] == before)) {
            before = cells[i];
            after = next_state(before, address + i);
        }
        cells[i] = after;
    }
}

void Tracker::touch_shared(Block &block, u32 offset, int bytes) {
    shared_of = &block;
    touch(&block.cells[offset], bytes, offset);
}

void Tracker::touch_global(const void *address, size_t bytes) {
    constexpr size_t PAGE_BYTES = History::PAGE_BYTES;
    shared_of = nullptr;
    for (uintptr_t next = reinterpret_cast<uintptr_t>(address), end = next + bytes; next < end;) {
        size_t count = std::min(end - next, PAGE_BYTES - next % PAGE_BYTES);
        touch(&history.global_pages[next / PAGE_BYTES][next % PAGE_BYTES], count, next);
        next += count;
    }
}

} // namespace sim
