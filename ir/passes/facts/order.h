// Proves that one integer is below another, where ranges alone cannot: bid(0) < M under `grid M`, say.
#ifndef TILEC_IR_PASSES_FACTS_ORDER_H
#define TILEC_IR_PASSES_FACTS_ORDER_H

#include "ir/ir.h"

// Whether a + gap <= b is certain for every element, in exact arithmetic. The two may differ in type, and
// either may be a scalar. Needs valid facts, and takes a bounded number of steps.
bool is_provably_ordered(const Kernel *kernel, const Value *a, int gap, const Value *b);

#endif
