// Index tiles that are a scalar plus `arange`, in any shape.
#ifndef TILEC_IR_PASSES_BOXES_RAMP_H
#define TILEC_IR_PASSES_BOXES_RAMP_H

#include "ir/edit.h"

// Element e, counting in row-major order, is `start + e / stride % length` in wrapping i64 arithmetic.
typedef struct Ramp {
    Value *start;       // NULL if the tile is no ramp
    int stride, length; // a length of 1 makes it a splat
} Ramp;

// By id, for the values that there are now. Each start is computed right after its tile.
const Ramp *find_ramps(Kernel *kernel);

// A ramp in the operand of a broadcast, reshape or permutation, as it appears in the result.
Ramp ramp_through(const Op *view, Ramp ramp);

Ramp ramp_along(Type type, int axis, Value *start);

#endif
