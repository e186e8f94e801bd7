// What the passes that lower operations on whole tiles have in common.
#ifndef TILEC_CODEGEN_LOWER_TILES_H
#define TILEC_CODEGEN_LOWER_TILES_H

#include "codegen/machine/backend.h"

// sort_keys.c: replaces the results of a `sort` by sorts of unsigned keys. Positions cost more, so they are
// left out unless `needs_positions`.
void expand_sort(const Cursor *cursor, Op *op, bool needs_positions);

// shape_ops.c
Value *insert_take(const Cursor *cursor, Value *tile, int axis, Value *index); // which it broadcasts
// Combines elements along `axis` with an operation that commutes.
Value *insert_plain_reduction(const Cursor *cursor, Opcode code, Value *tile, int axis);
// `type` as [the axes before `axis`, `axis`, those after it].
Type around_axis(Type type, int axis);

// If `extract` takes a box out of a load, loads that by itself, and supersedes the `extract`.
void load_part(Kernel *kernel, Op *extract);

#endif
