// Two iterations in one pass, so that the product of the second runs while the sums of the first are used.
// Rotation cannot do that, since the two need different registers.
//
//   for i { body(i) }   becomes   for i by 2 { body(i); body(i + 1) } and the last, if their number is odd
#ifndef TILEC_CODEGEN_SCHEDULE_UNROLL_H
#define TILEC_CODEGEN_SCHEDULE_UNROLL_H

#include "codegen/machine/backend.h"

// Builds the loop over pairs before the old one, for the caller to keep or remove.
// NULL if `loop` is not worth trying.
Op *propose_pairs(Backend *backend, Op *loop);
void carry_out_pairs(Backend *backend, Op *loop, Op *pairs);

#endif
