// Reading and replacing parts of tiles. Each is made of views, `extract`, `take` and `where`.
#ifndef TILEC_IR_CHECK_TERMS_PARTS_H
#define TILEC_IR_CHECK_TERMS_PARTS_H

#include "ir/check/terms/builder.h"

// On one axis: `count` positions `step` apart. They begin at `start`, or if there is a `block`, which is an
// i64 scalar, at that multiple of `count`. Only a block may lie outside.
typedef struct Span {
    int start, step, count;
    Term block;
} Span;

// `spans` has one for each axis of the tile, and the part has the tile's rank.
Value *read_part(Builder *builder, Value *tile, const Span *spans);
// `part` may have 1 for any extent.
Value *replace_part(Builder *builder, Value *tile, const Span *spans, Value *part);

// The i32s from 0 to `count` - 1 along `axis`, in a tile of `rank` axes.
Term positions_along(Builder *builder, int rank, int axis, int count);
// The elements at `index` modulo the extent of `axis`. `index` has the tile's rank, and is an integer.
Value *take_modulo(Builder *builder, Value *tile, int axis, Term index);

#endif
