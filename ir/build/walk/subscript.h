// Subscripts: views and single elements of arrays, and new axes of tiles.
#ifndef TILEC_IR_BUILD_WALK_SUBSCRIPT_H
#define TILEC_IR_BUILD_WALK_SUBSCRIPT_H

#include "ir/build/terms/builder.h"

Term build_subscript(Builder *builder, const Expr *expr);

#endif
