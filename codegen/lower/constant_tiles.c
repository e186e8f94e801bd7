#include "codegen/lower/constant_tiles.h"

#include "ir/arithmetic/arithmetic.h"

// These keep the work on any tile under a millisecond or so.
enum { MAX_ENTRIES = 2048, MAX_OPERATIONS = 48 };

static ConstantTile evaluate(Arena *arena, const Value *value, int *operations_left) {
    const Op *op = value->op;
    if (!op || --*operations_left < 0)
        return (ConstantTile){0};
    if (op->code == OP_CONSTANT)
        return (ConstantTile){.entries = &op->bits};
    if (is_view(op)) {
        ConstantTile source = evaluate(arena, operand(op, 0), operations_left);
        return (ConstantTile){source.entries, linear_compose(source.entry_of, view_source(op))};
    }
    int size = type_size(value->type);
    if (size > MAX_ENTRIES || (op->code != OP_ARANGE && !opcode_has(op->code, OP_ELEMENTWISE)))
        return (ConstantTile){0};
    ConstantTile inputs[MAX_ARITY];
    for (int i = 0; i < op->operands.count; i++)
        if (!(inputs[i] = evaluate(arena, operand(op, i), operations_left)).entries)
            return (ConstantTile){0};
    uint64_t *entries = ARENA_ARRAY(arena, uint64_t, size);
    Operation operation = op->code == OP_ARANGE ? (Operation){0} : operation_of(op);
    for (uint32_t e = 0; e < (uint32_t)size; e++) {
        uint64_t bits[MAX_ARITY];
        for (int i = 0; i < op->operands.count; i++)
            bits[i] = inputs[i].entries[linear_apply(&inputs[i].entry_of, e)];
        entries[e] = op->code == OP_ARANGE ? e : apply_to_bits(&operation, bits);
    }
    return (ConstantTile){entries, linear_run(1, element_bits(value->type))};
}

ConstantTile evaluate_tile(Arena *arena, const Value *value) {
    return evaluate(arena, value, &(int){MAX_OPERATIONS});
}
