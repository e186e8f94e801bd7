// The facts of an operation's result, from those of its operands.
#ifndef TILEC_IR_PASSES_FACTS_TRANSFER_H
#define TILEC_IR_PASSES_FACTS_TRANSFER_H

#include "ir/passes/facts/range.h"

// Divisors are capped, so that 1 << log2_divisor fits an int.
enum { MAX_LOG2_DIVISOR = 30 };

// With all that follows from the range and the divisor filled in.
IntegerFacts make_facts(Type type, Range range, int log2_divisor);

// What holds for a value that may be either of two of that type.
IntegerFacts merge_facts(Type type, const IntegerFacts *a, const IntegerFacts *b);

// For an operation with one integer or bool result and no region. Of the grid it knows nothing.
IntegerFacts facts_of_result(const Op *op);

#endif
