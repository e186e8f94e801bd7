// Subscripts: views and single elements of arrays, and new axes of tiles.
#ifndef TILEC_IR_CHECK_WALK_SUBSCRIPT_H
#define TILEC_IR_CHECK_WALK_SUBSCRIPT_H

#include "ir/check/terms/builder.h"

Term build_subscript(Builder *builder, const Expr *expr);

#endif
