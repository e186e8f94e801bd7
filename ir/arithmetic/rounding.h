// The operations that are correctly rounded in a given direction.
#ifndef TILEC_IR_ARITHMETIC_ROUNDING_H
#define TILEC_IR_ARITHMETIC_ROUNDING_H

#include "ir/arithmetic/arithmetic.h"

void apply_rounded(const Operation *operation, void *out, const void *const *inputs, int count);

#endif
