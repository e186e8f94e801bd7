// Software pipelining in two stages. The products that only add to a loop's sums are put off until the next
// iteration, where they can run beside work that does not depend on them.
//
//   for i { head(i); tail(i) }   becomes   head(0); for i from 1 { tail(i - 1); head(i) } tail(last)
#ifndef TILEC_CODEGEN_SCHEDULE_ROTATE_H
#define TILEC_CODEGEN_SCHEDULE_ROTATE_H

#include "codegen/backend.h"

typedef struct Rotation {
    Backend *backend;
    Op *loop;
    OpList tail;       // the products that are put off, and the releases of their slots
    ValueList pending; // what those take from the head
    Op *steady;        // the new loop, which takes no operands until the rotation is carried out
} Rotation;

// Builds the new loop before the old one, for the caller to keep or remove. False if no product can be put
// off.
bool propose_rotation(Rotation *rotation, Backend *backend, Op *loop, const int *uses);
void carry_out_rotation(const Rotation *rotation);

#endif
