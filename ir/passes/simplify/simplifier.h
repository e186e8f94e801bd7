// What the parts of `simplify` share.
#ifndef TILEC_IR_PASSES_SIMPLIFY_SIMPLIFIER_H
#define TILEC_IR_PASSES_SIMPLIFY_SIMPLIFIER_H

#include "ir/passes/common_code.h"
#include "ir/passes/patterns.h"

typedef struct Simplifier {
    Kernel *kernel;
    Cursor cursor; // before the operation at hand
    OpTable known, constants;
} Simplifier;

// These give a value at the cursor that is itself as simple as can be, and may be an existing one.
Value *simple_value(Simplifier *simplifier, Opcode code, Type type, int operand_count,
                    Value *const *operands);
Value *simple_unary(Simplifier *simplifier, Opcode code, Type type, Value *input);
Value *simple_binary(Simplifier *simplifier, Opcode code, Value *left, Value *right);
Value *simple_constant(Simplifier *simplifier, Type type, uint64_t bits);
Value *simple_permute(Simplifier *simplifier, Value *input, const int *permutation);

// The rules. Each takes an operation with one result and simple operands, and returns a simpler value for it,
// or NULL.
Value *simplify_algebra(Simplifier *simplifier, Op *op);
Value *compute_before_broadcast(Simplifier *simplifier, const Op *op);
Value *simplify_shapes(Simplifier *simplifier, const Op *op);

#endif
