// How one element is spelled in CUDA C, in terms of the types and functions of codegen/device.
#ifndef TILEC_CODEGEN_PRINT_SCALAR_H
#define TILEC_CODEGEN_PRINT_SCALAR_H

#include "ir/ir.h"

// Exact, and of exactly the type `dtype`, so that it selects the right overload.
const char *spell_constant(Arena *arena, DType dtype, uint64_t bits);

// The operands are primary expressions without side effects, each of exactly its value's element type. So is
// the result, except that it may need parentheses to become an operand.
const char *spell_elementwise(Arena *arena, const Op *op, const char *const *operands, bool fast_math);

// Whether `expression` is anything but a primary or postfix expression.
bool needs_parentheses(const char *expression);

#endif
