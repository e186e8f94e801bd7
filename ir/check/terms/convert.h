// The rules for types and shapes: promotion, conversion and broadcasting. All of these reject what breaks
// them.
#ifndef TILEC_IR_CHECK_TERMS_CONVERT_H
#define TILEC_IR_CHECK_TERMS_CONVERT_H

#include "ir/check/terms/builder.h"

// `what` names the term in a message, as in "the mask".
Term expect_tile(Builder *builder, Term term, const char *what);
Term expect_kind(Builder *builder, Term term, DTypeKind kinds, const char *what);
Term expect_scalar(Builder *builder, Term term, DTypeKind kinds, const char *what);
Term expect_constant(Builder *builder, Term term, DTypeKind kinds, const char *what); // it may lack its value
const char *kinds_text(DTypeKind kinds);

bool integer_fits(ExactInteger integer, DType dtype);

// The type in which an operation on all of these tiles is done.
DType common_dtype(Builder *builder, int count, const Term *tiles);

Term cast_term(Builder *builder, Term tile, DType dtype);  // as `as` does
Term adopt_type(Builder *builder, Term tile, DType dtype); // the same, but an integer literal must fit
Term with_type(Builder *builder, Term tile);               // a literal takes the type that it falls back on

// Converts where promotion gives `dtype`. `target` completes "... for ", as in "the array 'c'".
Term convert_term(Builder *builder, Term tile, DType dtype, const char *target);
// The same for a pad, a fill or a default: a scalar, which must stay finite or infinite as it is.
Term convert_exactly(Builder *builder, Term scalar, DType dtype, const char *target);

// Only the shapes of these types matter.
Type broadcast_shapes(Builder *builder, Type a, Type b);
bool broadcasts_to(Type from, Type to);
void check_tile_size(Builder *builder, Type type);

Value *materialize(Builder *builder, Term tile);
Term run_time_term(Builder *builder, Term tile); // the same, as a term
Value *broadcast_term(Builder *builder, Term tile, Type shape, const char *what);
Value *reshape_value(Builder *builder, Value *value, Type shape);
Value *zero_value(Builder *builder, Type type);

#endif
