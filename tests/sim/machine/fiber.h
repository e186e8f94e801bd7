// Stacks that take turns on one host thread.
#ifndef TILEC_TESTS_SIM_MACHINE_FIBER_H
#define TILEC_TESTS_SIM_MACHINE_FIBER_H

namespace sim {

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

    char *bottom, *top;
    void *context;
};

} // namespace sim

#endif
