#include "runtime/base/interrupt.h"

#include <time.h>

static _Thread_local Interrupt current;

Interrupt exchange_interrupt(Interrupt next) {
    Interrupt previous = current;
    current = next;
    return previous;
}

void tilec_set_interrupt(bool (*stop)(void *user), void *user) {
    current = (Interrupt){.stop = stop, .user = user};
}

// Asking can be slow, as when Python must first get its lock, so short work never does.
bool poll_interrupt(Interrupt *interrupt) {
    if (!interrupt->stop || interrupt->is_pending)
        return interrupt->is_pending;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = (int64_t)time.tv_sec * 1000 * 1000 * 1000 + time.tv_nsec, due = interrupt->due;
    if (now < due)
        return false;
    interrupt->due = now + INTERRUPT_NANOSECONDS;
    return interrupt->is_pending = due && interrupt->stop(interrupt->user);
}

bool interrupted(void) {
    return poll_interrupt(&current);
}

void set_interrupt_pending(bool is_pending) {
    current.is_pending = is_pending;
}
