// Making and changing IR. Nothing here checks types: `verify_kernel` does.
#ifndef TILEC_IR_EDIT_H
#define TILEC_IR_EDIT_H

#include "ir/ir.h"

// Where new operations go: into `region`, before `before`, or at the end when that is NULL.
typedef struct Cursor {
    Kernel *kernel;
    Region *region;
    Op *before;
    SourcePos pos;
} Cursor;

static inline Arena *kernel_arena(const Kernel *kernel) {
    return &kernel->compilation->arena;
}

// These take their position in the source from `op`.
Cursor cursor_before(Kernel *kernel, Op *op);
Cursor cursor_after(Kernel *kernel, Op *op);

Value *new_value(Kernel *kernel, Type type);
Op *new_op(Kernel *kernel, Opcode code, SourcePos pos); // in no region yet
void add_operand(Kernel *kernel, Op *op, Value *value);
Value *add_result(Kernel *kernel, Op *op, Type type);
Region *add_region(Kernel *kernel, Op *owner); // `owner` is NULL for the kernel's own regions
Value *add_argument(Kernel *kernel, Region *region, Type type);

// Puts `op` at the cursor, taking it out of its old place if it has one.
void place_op(const Cursor *cursor, Op *op);
// `op->next` stays valid, so a walk over one region may remove the operation that it is at.
void remove_op(Op *op);

Op *insert_op(const Cursor *cursor, Opcode code, int operand_count, Value *const *operands);
Value *insert_value(const Cursor *cursor, Opcode code, Type type, int operand_count, Value *const *operands);
Value *insert_unary(const Cursor *cursor, Opcode code, Type type, Value *input);
Value *insert_binary(const Cursor *cursor, Opcode code, Value *left, Value *right); // elementwise
Value *insert_constant(const Cursor *cursor, DType dtype, uint64_t bits);
Value *insert_integer(const Cursor *cursor, DType dtype, int64_t value);
Value *insert_cast(const Cursor *cursor, Value *input, DType dtype); // `input` itself if it has that type

// Maps old values to new ones. A zeroed one maps every value to itself. Most are small, so it is a hash
// table.
typedef struct ValueMap {
    struct ValueMapping *entries;
    unsigned count, capacity;
} ValueMap;
bool is_mapped(const ValueMap *map, const Value *value);
void map_value(Kernel *kernel, ValueMap *map, const Value *from, Value *to);
Value *mapped_value(const ValueMap *map, Value *value);

// Copies `op` and its regions to the cursor, reading operands through `map` and adding the new values to it.
Op *clone_op(const Cursor *cursor, const Op *op, ValueMap *map);

// Values have no lists of uses. A pass sets `Value.replacement`, reads through `current_value` meanwhile, and
// ends with one sweep of `apply_replacements`.
Value *current_value(Value *value);
void apply_replacements(Region *region);

// How many operands of the body are each value, by id.
int *count_uses(Kernel *kernel);

#endif
