// Folds operations on constants that have no type yet: integers exactly, floats in 64 bits.
#ifndef TILEC_IR_CHECK_TERMS_LITERALS_H
#define TILEC_IR_CHECK_TERMS_LITERALS_H

#include "ir/arithmetic/arithmetic.h"
#include "ir/check/terms/builder.h"

// `dtype` is the operands' common one. The result is absent where it would depend on a width.
Term fold_literals(Builder *builder, Opcode code, DType dtype, int count, const Term *literals);

#endif
