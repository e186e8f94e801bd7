// Elementwise operations on terms. They promote and broadcast their operands, and fold constants.
#ifndef TILEC_IR_CHECK_TERMS_ELEMENTWISE_H
#define TILEC_IR_CHECK_TERMS_ELEMENTWISE_H

#include "ir/check/terms/builder.h"

bool is_builtin_opcode(Opcode code); // the language calls it by its name

// For the rows of ops.def whose operands share a type, and for shifts. `name` is the user's, for messages.
Term apply_elementwise(Builder *builder, Opcode code, const char *name, const Term *operands);
Term apply_unary(Builder *builder, Opcode code, Term input);
Term apply_binary(Builder *builder, Opcode code, Term left, Term right);
Term apply_where(Builder *builder, Term condition, Term chosen, Term other);
Term apply_clamp(Builder *builder, Term input, Term lowest, Term highest);

// The type in which a function of floats is worked out.
DType math_dtype(Builder *builder, int count, const Term *operands);

// For operands that already have their types.
Term apply_typed(Builder *builder, Opcode code, DType result_dtype, const Term *operands);

Term negate_condition(Builder *builder, Term condition);

// Any integer as an i64. One that is too large becomes the largest, so that it keeps its place in the order.
Term saturate_to_i64(Builder *builder, Term integer);

#endif
