// Software pipelining in two stages. The end of each iteration is put off until the next, where it can run
// beside work that does not depend on it.
//
//   for i { head(i); tail(i) }   becomes   head(0); for i from 1 { tail(i - 1); head(i) } tail(last)
//
// A tail of one product is skipped in the first iteration instead, and the head is not copied.
#ifndef TILEC_CODEGEN_SCHEDULE_ROTATE_H
#define TILEC_CODEGEN_SCHEDULE_ROTATE_H

#include "codegen/machine/backend.h"

// Where the tail starts.
typedef enum Cut {
    CUT_AT_SUMS, // at the products that only add to the loop's sums, which then hide the head's arithmetic
    CUT_AT_FUNCTION, // at the first costly function of a product, which then hides the next iteration's
    CUT_COUNT,
} Cut;

typedef struct Rotation {
    Backend *backend;
    Op *loop;
    Cut cut;
    OpList tail;        // what is put off
    ValueList pending;  // what those take from the head
    OpList steady_tail; // their copies in the new loop
    Op *steady;         // the new loop, which takes no operands until the rotation is carried out
} Rotation;

// Builds the new loop before the old one, for the caller to keep or remove. False if it cannot be cut there.
bool propose_rotation(Rotation *rotation, Backend *backend, Op *loop, Cut cut, const int *uses);
void carry_out_rotation(const Rotation *rotation);

#endif
