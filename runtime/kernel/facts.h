// What the compiler may assume about arrays. The classes are few, so that a new size rarely recompiles.
#ifndef TILEC_RUNTIME_KERNEL_FACTS_H
#define TILEC_RUNTIME_KERNEL_FACTS_H

#include "ir/ir.h"
#include "runtime/base/value.h"

// Leaves `overlaps` empty. The stride of an axis with one element or none means nothing, so it is set to 0,
// or to 1 if that axis is the unit axis.
ArrayFacts measure_facts(tilec_value *array);

// For a row-major array whose base and row pitches are multiples of `alignment`. If that is 0, it has no gaps
// between rows of a known length, and is otherwise fully aligned. An unknown extent is -1.
ArrayFacts assume_facts(const Array *array, const int64_t *shape, int alignment);

// `ArrayFacts.unit_extent_bound` for an axis that is padded to a power of two. It has four classes in each
// doubling.
int padded_extent_bound(int64_t extent);

#endif
