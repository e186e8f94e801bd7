// Goes through expressions. Errors are reported here, and leave an unknown term.
#ifndef TILEC_IR_CHECK_WALK_EXPRESSION_H
#define TILEC_IR_CHECK_WALK_EXPRESSION_H

#include "ir/check/terms/builder.h"

Term build_expression(Builder *builder, const Expr *expr);
Term build_items(Builder *builder, TermKind kind, ExprList items); // a tuple or a list

// For what is only looked at, as by `typeof`: its operations go into the region returned, not into the
// kernel.
Region *build_aside(Builder *builder, const Expr *expr, Term *term);

// The literal or the type that the value of a `const` comes to.
Term evaluate_constant(Builder *builder, const Expr *expr);

// Rejects what is wrong; `operation` is the token of a binary operator.
Term apply_operator(Builder *builder, TokenKind operation, Term left, Term right);

#endif
