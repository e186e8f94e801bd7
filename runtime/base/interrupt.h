// Lets long work ask whether the caller wants it stopped, as tilec_set_interrupt describes.
#ifndef TILEC_RUNTIME_BASE_INTERRUPT_H
#define TILEC_RUNTIME_BASE_INTERRUPT_H

#include "runtime/base/error.h"

enum { INTERRUPT_NANOSECONDS = 50 * 1000 * 1000 }; // between two questions to the caller

typedef struct Interrupt {
    bool (*stop)(void *user);
    void *user;
    int64_t due; // when to ask next; 0 until the first poll
} Interrupt;

// Gives this thread another, and returns the one that it had.
Interrupt exchange_interrupt(Interrupt next);

// Cheap enough to call every few microseconds. It may say yes only once, so the work must then fail.
bool poll_interrupt(Interrupt *interrupt);
bool interrupted(void); // polls this thread's

#define FAIL_INTERRUPTED() FAIL(TILEC_ERROR_CANCELLED, "interrupted")

#endif
