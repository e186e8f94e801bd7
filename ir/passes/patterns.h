// Questions about values and operations that several passes ask.
#ifndef TILEC_IR_PASSES_PATTERNS_H
#define TILEC_IR_PASSES_PATTERNS_H

#include "ir/edit.h"

// The scalar that every element of `value` equals: itself, or what it is a broadcast of. Otherwise NULL.
Value *splat_source(Value *value);

// These look through a broadcast. The second takes integers and bools that an int64_t holds.
bool constant_bits(Value *value, uint64_t *bits);
bool constant_integer(Value *value, int64_t *number);
double constant_real(Value *value); // NaN if it is not a constant

// `scalar` in the shape of `type`.
Value *insert_splat(const Cursor *cursor, Value *scalar, Type type);

// Whether `op` has no effect, and gives the same results wherever it runs. Control flow does not count.
bool is_pure(const Op *op);

bool is_loop(const Op *op);
bool is_control(const Op *op); // a loop or an `if`
bool is_memory_op(const Op *op);

// The operation of a fold that does nothing but combine its two arguments, as the built-ins do; else
// OP_COUNT.
Opcode plain_combiner(const Op *fold);

// The tile that a memory operation moves.
Type accessed_type(const Op *op);

// Whether `op`, which may be NULL, is a broadcast, reshape or permutation.
bool is_view(const Op *op);
Value *behind_views(const Value *value); // NULL for NULL

// The values that stand for one carried value of a loop.
typedef struct Carried {
    Value *initial, *argument, *yielded, *result;
} Carried;

Carried carried_value(const Op *loop, int index);

#endif
