// Subscripts: views and single elements of arrays, and new axes of tiles.
#ifndef TILEC_IR_CHECK_WALK_SUBSCRIPT_H
#define TILEC_IR_CHECK_WALK_SUBSCRIPT_H

#include "ir/check/terms/builder.h"

Term build_subscript(Builder *builder, const Expr *expr);

// The way from a variable to the part of it that an assignment names. It is NULL for the whole.
typedef struct Path Path;

// Takes the variable's tile in `term`, and leaves the part there.
const Path *follow_subscripts(Builder *builder, const Expr *target, Term *term);
// The variable's tile with a new part, which has the old one's type.
Term replace_along(Builder *builder, const Path *path, Term part);

#endif
