// Computes each pure value once.
// Needs: nothing. Leaves: no pure operation that repeats one that reaches it; facts stay valid.
#include "ir/passes/common_code.h"

#include <string.h>

#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"
#include "support/bits.h"

OpTable new_op_table(const Kernel *kernel) {
    OpTable table = {.arena = kernel_arena(kernel), .bucket_count = max_int(kernel->value_count, 64)};
    table.buckets = ARENA_ARRAY(table.arena, int, table.bucket_count);
    return table;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_op(const Op *op) {
    Type type = result(op, 0)->type;
    uint64_t hash = mix(mix(op->code, type.dtype), op->code == OP_CONSTANT ? op->bits : 0);
    for (int axis = 0; axis < type.rank; axis++)
        hash = mix(hash, (uint64_t)type.shape[axis]);
    // A sum, so that the order of commuting operands does not matter.
    uint64_t operands = 0;
    for (int i = 0; i < op->operands.count; i++)
        operands += operand(op, i) ? mix(1, (uint64_t)operand(op, i)->id) : 0;
    return mix(hash, operands);
}

static bool same_attributes(const Op *a, const Op *b) {
    switch (a->code) {
    case OP_CONSTANT: return a->bits == b->bits;
    case OP_BID:
    case OP_NUM_BLOCKS:
    case OP_TAKE:
    case OP_CAT: return a->axis == b->axis;
    case OP_SORT:
        return a->fold.axis == b->fold.axis && a->fold.reverse == b->fold.reverse &&
               a->results.count == b->results.count;
    case OP_PERMUTE:
        return !memcmp(a->permutation, b->permutation, (size_t)result(a, 0)->type.rank * sizeof(int));
    case OP_REDUCE:
    case OP_SCAN:
        return a->fold.axis == b->fold.axis && a->fold.reverse == b->fold.reverse &&
               plain_combiner(a) != OP_COUNT && plain_combiner(a) == plain_combiner(b);
    case OP_LOAD:
    case OP_GATHER:
        return a->memory.array == b->memory.array && a->memory.copy == b->memory.copy &&
               a->memory.latency == b->memory.latency;
    default: return true;
    }
}

static bool same_operands(const Op *a, const Op *b) {
    if (opcode_has(a->code, OP_COMMUTES) && operand(a, 0) == operand(b, 1) && operand(a, 1) == operand(b, 0))
        return true;
    for (int i = 0; i < a->operands.count; i++)
        if (operand(a, i) != operand(b, i))
            return false;
    return true;
}

static bool same_op(const Op *a, const Op *b) {
    return a->code == b->code && a->operands.count == b->operands.count &&
           same_type(result(a, 0)->type, result(b, 0)->type) && same_operands(a, b) && same_attributes(a, b);
}

Op *find_or_add_op(OpTable *table, Op *op) {
    if (op->regions[0] && plain_combiner(op) == OP_COUNT)
        return op;
    int bucket = (int)(hash_op(op) % (uint64_t)table->bucket_count);
    for (int at = table->buckets[bucket]; at; at = table->entries.items[at - 1].next)
        if (same_op(table->entries.items[at - 1].op, op))
            return table->entries.items[at - 1].op;
    VEC_PUSH(table->arena, &table->entries, (KnownOp){op, bucket, table->buckets[bucket]});
    table->buckets[bucket] = table->entries.count;
    return op;
}

void forget_ops(OpTable *table, int count) {
    while (table->entries.count > count) {
        const KnownOp *newest = &table->entries.items[--table->entries.count];
        table->buckets[newest->bucket] = newest->next;
    }
}

void replace_value(Value *value, Value *by) {
    value->replacement = by;
    if (!by->name && defining_region(by) && !is_defined_by(by, OP_CONSTANT))
        by->name = value->name;
}

void replace_op(Op *op, Value *const *values) {
    for (int i = 0; i < op->results.count; i++)
        replace_value(result(op, i), values[i]);
    remove_op(op);
}

void refresh_operands(Op *op) {
    for (int i = 0; i < op->operands.count; i++)
        op->operands.items[i] = current_value(operand(op, i));
}

static void share_in_region(OpTable *table, Region *region) {
    int outer_count = table->entries.count;
    FOR_EACH_OP (op, region) {
        refresh_operands(op);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            share_in_region(table, op->regions[r]);
        const Op *earlier = is_pure(op) ? find_or_add_op(table, op) : op;
        if (earlier != op)
            replace_op(op, earlier->results.items);
    }
    forget_ops(table, outer_count);
}

void share_common_code(Kernel *kernel) {
    OpTable table = new_op_table(kernel);
    share_in_region(&table, kernel->body);
}
