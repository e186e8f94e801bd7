// A table of the pure operations that reach a point in the program, for finding repeated ones.
#ifndef TILEC_IR_PASSES_COMMON_CODE_H
#define TILEC_IR_PASSES_COMMON_CODE_H

#include "ir/ir.h"

typedef struct KnownOp {
    Op *op;
    int bucket, next; // `next` counts from 1
} KnownOp;

typedef struct OpTable {
    Arena *arena;
    int *buckets; // the newest entry of each, counted from 1
    int bucket_count;
    VEC(KnownOp) entries;
} OpTable;

OpTable new_op_table(const Kernel *kernel);

// Returns an equal operation from the table; failing that, adds `op` and returns it.
Op *find_or_add_op(OpTable *table, Op *op);

// Drops all but the oldest `count` entries, on leaving the region that added the others.
void forget_ops(OpTable *table, int count);

// Makes `by` stand for `value` from now on, and hands it the user's name if it has none.
void replace_value(Value *value, Value *by);

// Replaces the results of `op` by `values`, and removes it.
void replace_op(Op *op, Value *const *values);

// Points the operands of `op` at their replacements.
void refresh_operands(Op *op);

#endif
