// Ranges of integers, and what arithmetic does to them.
#ifndef TILEC_IR_PASSES_FACTS_RANGE_H
#define TILEC_IR_PASSES_FACTS_RANGE_H

#include "ir/ir.h"

// Holds every i64 and u64, and their sums.
__extension__ typedef __int128 Wide;

typedef struct Range {
    Wide lowest, highest;
} Range;

static inline Wide min_wide(Wide a, Wide b) {
    return a < b ? a : b;
}

static inline Wide max_wide(Wide a, Wide b) {
    return a > b ? a : b;
}

static inline bool has_integer_facts(const Value *value) {
    return dtype_is(value->type.dtype, KIND_INTEGER | KIND_BOOL);
}

Range range_of_dtype(DType dtype);
Range range_of(const Value *value);

// Sets the bounds of `facts`, drawn in to multiples of its divisor. `range` must lie within `dtype`.
void set_range(IntegerFacts *facts, DType dtype, Range range);

bool range_fits(Range range, DType dtype);
Range range_union(Range a, Range b);
Range range_sum(Range a, Range b);
Range range_negation(Range range);
Range range_product(Range a, Range b); // saturates far beyond 64 bits
Wide floor_quotient(Wide dividend, Wide divisor);

// The results of an elementwise operation on integers or bools, before they wrap into their type.
Range unwrapped_range(const Op *op);

#endif
