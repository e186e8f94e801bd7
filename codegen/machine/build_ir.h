// Shorthands for the scalar code and the control flow that passes add.
#ifndef TILEC_CODEGEN_MACHINE_BUILD_IR_H
#define TILEC_CODEGEN_MACHINE_BUILD_IR_H

#include "ir/edit.h"

// A constant with its facts.
Value *insert_number(const Cursor *cursor, DType dtype, int64_t number);
bool is_number(const Value *value, int64_t number);

// For operands of one type whose result cannot overflow. Leaves out operations that change nothing.
Value *insert_exact(const Cursor *cursor, Opcode code, Value *left, Value *right);
Value *insert_exact_number(const Cursor *cursor, Opcode code, Value *left, int64_t right);

// Compares integers of any two signed types.
Value *insert_comparison(const Cursor *cursor, Opcode code, Value *left, Value *right);
// Either may be NULL, which stands for true.
Value *insert_conjunction(const Cursor *cursor, Value *left, Value *right);

Value *insert_reshape(const Cursor *cursor, Value *value, Type shape);
Value *insert_broadcast(const Cursor *cursor, Value *value, Type shape);
// Part number `index` along `axis`, of type `part`.
Value *insert_extract(const Cursor *cursor, Value *whole, Type part, int axis, int index);
// 0, 1, 2... along `axis`, with the rank of `shape` and an extent of 1 on its other axes.
Value *insert_positions(const Cursor *cursor, DType dtype, Type shape, int axis);
Value *insert_where(const Cursor *cursor, Value *condition, Value *chosen, Value *otherwise);

// A cursor at the end of a new region of `owner`, before its empty yield.
Cursor open_region(Kernel *kernel, Op *owner);
// Cursors inside a new `if` with no results, and inside a new `for` that carries nothing.
Cursor insert_if(const Cursor *cursor, Value *condition);
Cursor insert_for(const Cursor *cursor, Value *lo, Value *hi, Value *step);
Cursor cursor_at_start(Kernel *kernel, Region *region);

// Makes the users of `old` use `replacement` from the next `apply_replacements`, and passes its name on.
void supersede(Value *old, Value *replacement);

// The operands of a `for` or `loop` before the initial values, the arguments of its region before the carried
// ones, and the operands of its yield before the next ones.
int leading_operands(const Op *loop);
int leading_arguments(const Op *loop);
int leading_yields(const Op *owner);

#endif
