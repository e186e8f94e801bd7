// What names stand for: locals, then the signature's symbols, the files' constants, the element types
// and the helpers.
#ifndef TILEC_IR_CHECK_WALK_NAMES_H
#define TILEC_IR_CHECK_WALK_NAMES_H

#include "ir/check/terms/builder.h"

// These reject an undefined name and a default that depends on itself.
Term read_name(Builder *builder, const char *name);
Term read_symbol(Builder *builder, const Symbol *symbol);
Term read_file_constant(Builder *builder, Resolution *constant);

// An expression of the signature, whatever the frame. It must be a scalar of one of the kinds, or it is
// unknown.
Term build_in_signature(Builder *builder, const Expr *expr, DTypeKind kinds, const char *what);

// The default of a scalar or the fill of an array, in its type.
Term build_default(Builder *builder, const Symbol *symbol, DType dtype);

// These give an i64.
Term array_extent(Builder *builder, const Symbol *array, int axis);
Term block_count(Builder *builder, int axis);

#endif
