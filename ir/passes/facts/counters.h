// How far the variable of a loop, and the counters that it carries, can go.
#ifndef TILEC_IR_PASSES_FACTS_COUNTERS_H
#define TILEC_IR_PASSES_FACTS_COUNTERS_H

#include "ir/passes/facts/transfer.h"
#include "ir/passes/patterns.h"

IntegerFacts facts_of_loop_variable(const Op *loop);

// Whether neither hi - lo nor the step past the end of a `for` overflows `dtype`.
bool loop_counts_within(const Op *loop, DType dtype);

// Covers the values that come round again, given the facts of the loop's body.
Range range_on_next_trip(const Op *loop, Carried carried);

#endif
