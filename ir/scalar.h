// The arithmetic of the language on single values, each held as its stored bits, zero-extended.
#ifndef TILEC_IR_SCALAR_H
#define TILEC_IR_SCALAR_H

#include "ir/ir.h"

// These convert as `as` does.
uint64_t scalar_cast(DType to, DType from, uint64_t bits);
uint64_t scalar_from_double(DType dtype, double value);
uint64_t scalar_from_int(DType dtype, int64_t value);
double scalar_to_double(DType dtype, uint64_t bits);
int64_t scalar_to_int(DType dtype, uint64_t bits);

// Infinite where the type allows.
uint64_t scalar_lowest(DType dtype);
uint64_t scalar_highest(DType dtype);

// Applies an elementwise operation.
uint64_t scalar_apply(Opcode code, DType result_dtype, const DType *operand_dtypes, const uint64_t *operands);

#endif
