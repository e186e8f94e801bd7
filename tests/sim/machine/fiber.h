// Stacks that take turns on one host thread.
#ifndef TILEC_TESTS_SIM_MACHINE_FIBER_H
#define TILEC_TESTS_SIM_MACHINE_FIBER_H

#include "tests/sim/kernel/calls.h"

namespace sim {

// A site and the call of the function that holds it, which says more when that function is a helper.
struct Place {
    Site site = nullptr, caller = nullptr;

    bool operator==(Place other) const {
        return site == other.site && caller == other.caller;
    }
};

// Saves the running context in `*from` and carries on with `to`.
extern "C" void sim_switch_context(void **from, void *to);

struct Fiber {
    // `body` must never return.
    explicit Fiber(void (*body)());
    Fiber(const Fiber &) = delete;
    ~Fiber();

    bool holds(const void *address) const {
        return address >= bottom && address < top;
    }

    // Needs this fiber to be running, inside a call made at `site`.
    Place place_of(Site site) const;

    char *bottom, *top;
    void *context;
};

} // namespace sim

#endif
