// What the form of a float expression proves about its size.
#ifndef TILEC_IR_PASSES_FACTS_FINITE_H
#define TILEC_IR_PASSES_FACTS_FINITE_H

#include "ir/ir.h"

// Whether each element is finite or NaN, so that a product by it may be distributed over a sum. That holds
// for the `exp(peak - new_peak)` of an online softmax.
bool is_never_infinite(Value *value);

#endif
