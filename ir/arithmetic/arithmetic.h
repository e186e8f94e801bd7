// The arithmetic of the language on runs of adjacent elements, laid out as they are in an array.
#ifndef TILEC_IR_ARITHMETIC_ARITHMETIC_H
#define TILEC_IR_ARITHMETIC_ARITHMETIC_H

#include "ir/ir.h"

enum { MAX_ARITY = 3 };

// An elementwise operation together with its types.
typedef struct Operation {
    Opcode code;
    int arity;
    DType result, operands[MAX_ARITY];
} Operation;

int elementwise_arity(Opcode code);
Operation operation_of(const Op *op);

// `out` must not overlap an input.
void cast_elements(DType to, void *out, DType from, const void *in, int count);
void apply_to_elements(const Operation *operation, void *out, const void *const *inputs, int count);

// The same for one element, held as its stored bits, zero-extended.
uint64_t apply_to_bits(const Operation *operation, const uint64_t *operands);

#endif
