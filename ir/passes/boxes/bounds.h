// Trading the parts of a mask that compare a position with a scalar for bounds, which cost nothing inside
// them.
#ifndef TILEC_IR_PASSES_BOXES_BOUNDS_H
#define TILEC_IR_PASSES_BOXES_BOUNDS_H

#include "ir/passes/boxes/ramp.h"

// `indices` has the ramp, if any, of the access's index along each axis of its array.
void turn_mask_into_bounds(Kernel *kernel, Op *access, const Ramp *indices, const Ramp *ramps);

#endif
