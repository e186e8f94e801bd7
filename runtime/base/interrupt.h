// Lets long work ask whether the caller wants it stopped, as tilec_set_interrupt describes.
#ifndef TILEC_RUNTIME_BASE_INTERRUPT_H
#define TILEC_RUNTIME_BASE_INTERRUPT_H

#include "runtime/base/error.h"

enum { INTERRUPT_NANOSECONDS = 50 * 1000 * 1000 }; // between two questions to the caller

typedef struct Interrupt {
    bool (*stop)(void *user);
    void *user;
    int64_t due;     // when to ask next; 0 until the first poll
    bool is_pending; // the caller has asked, and no failure has said so yet
} Interrupt;

// Gives this thread another, and returns the one that it had.
Interrupt exchange_interrupt(Interrupt next);

// Cheap enough to call every few microseconds. Once it says yes, it does until FAIL_INTERRUPTED.
bool poll_interrupt(Interrupt *interrupt);
bool interrupted(void); // polls this thread's

void set_interrupt_pending(bool is_pending);

#define FAIL_INTERRUPTED() (set_interrupt_pending(false), FAIL(TILEC_ERROR_CANCELLED, "interrupted"))

#endif
