// What a block may assume because it was launched at all.
#include "ir/passes/facts/launch.h"

#include "ir/passes/patterns.h"
#include "support/bits.h"

enum {
    MAX_SM_COUNT = 1024,
    MAX_CONDITION_DEPTH = 6, // keeps the search through a condition's operands short
};

// Limits that contradict each other mean that no block runs, and are ignored.
static void sharpen(Value *value, Range limits, int log2_divisor) {
    Range known = range_of(value);
    Range both = {max_wide(known.lowest, limits.lowest), min_wide(known.highest, limits.highest)};
    if (both.lowest <= both.highest)
        value->facts = make_facts(value->type, both, max_int(value->facts.log2_divisor, log2_divisor));
}

static void infer_extent_facts(const Array *array, int axis) {
    Value *extent = array->extents[axis];
    if (extent->op) {
        extent->facts = facts_of_result(extent->op);
        return;
    }
    int multiple = array->facts.extent_alignment / dtype_bytes(array->dtype);
    bool is_aligned = axis == array->facts.unit_axis && multiple > 0;
    Wide limit = (Wide)1 << (array->facts.small ? SMALL_EXTENT_BITS : MAX_EXTENT_BITS);
    sharpen(extent, (Range){0, limit - 1}, is_aligned ? log2_of((uint64_t)multiple) : 0);
}

void infer_parameter_facts(const Kernel *kernel) {
    for (int i = 0; i < kernel->parameters.count; i++) {
        Value *value = kernel->parameters.items[i].value;
        if (has_integer_facts(value))
            value->facts = make_facts(value->type, range_of_dtype(value->type.dtype), 0);
    }
    for (int i = 0; i < kernel->arrays.count; i++)
        for (int axis = 0; axis < kernel->arrays.items[i]->rank; axis++)
            infer_extent_facts(kernel->arrays.items[i], axis);
}

static void assume_within(Value *value, Range limits, int log2_divisor) {
    while (is_defined_by(value, OP_CAST) && value->facts.never_wraps && value->type.dtype != DTYPE_BOOL)
        value = operand(value->op, 0);
    sharpen(value, limits, log2_divisor);
}

// a + gap <= b
static void assume_ordered(Value *a, Value *b, int gap) {
    Range of_a = range_of(a), of_b = range_of(b);
    assume_within(a, (Range){of_a.lowest, of_b.highest - gap}, 0);
    assume_within(b, (Range){of_a.lowest + gap, of_b.highest}, 0);
}

static void assume_equal(Value *a, Value *b) {
    assume_within(a, range_of(b), b->facts.log2_divisor);
    if (!is_defined_by(a, OP_MOD) || range_of(b).lowest != 0 || range_of(b).highest != 0)
        return;
    Value *dividend = operand(a->op, 0), *divisor = operand(a->op, 1);
    if (range_of(divisor).lowest > 0)
        assume_within(dividend, range_of(dividend), divisor->facts.log2_divisor);
}

static void assume_true(const Value *condition, int depth) {
    const Op *op = condition->op;
    if (!op || depth == MAX_CONDITION_DEPTH || !opcode_has(op->code, OP_ELEMENTWISE) ||
        op->operands.count != 2 || !has_integer_facts(operand(op, 0)))
        return;
    Value *a = operand(op, 0), *b = operand(op, 1);
    if (op->code == OP_AND) {
        assume_true(a, depth + 1);
        assume_true(b, depth + 1);
    } else if (op->code == OP_LT || op->code == OP_LE) {
        assume_ordered(a, b, op->code == OP_LT);
    } else if (op->code == OP_EQ) {
        assume_equal(a, b);
        assume_equal(b, a);
    }
}

static void assume_positive(Value *value, int depth) {
    const Op *op = value->op;
    assume_within(value, (Range){1, INT64_MAX}, 0);
    if (depth == MAX_CONDITION_DEPTH || !op ||
        (op->code != OP_CDIV && op->code != OP_DIV && op->code != OP_MUL) ||
        range_of(operand(op, 0)).lowest < 0 || range_of(operand(op, 1)).lowest < 0)
        return;
    assume_positive(operand(op, 0), depth + 1);
    assume_positive(operand(op, 1), depth + 1);
}

void assume_launch_succeeded(const Kernel *kernel) {
    FOR_EACH_OP (op, kernel->launch)
        if (op->code == OP_ASSERT)
            assume_true(operand(op, 0), 0);
    for (int axis = 0; axis < 3; axis++)
        assume_positive(block_count(kernel, axis), 0);
}

IntegerFacts facts_of_grid_query(const Kernel *kernel, const Op *op) {
    Type type = result(op, 0)->type;
    if (op->code == OP_SM_COUNT)
        return make_facts(type, (Range){1, MAX_SM_COUNT}, 0);
    const Value *count = block_count(kernel, op->axis);
    Wide most = max_wide(1, min_wide(range_of(count).highest, INT32_MAX));
    if (op->code == OP_BID)
        return make_facts(type, (Range){0, most - 1}, 0);
    Wide least = max_wide(1, min_wide(range_of(count).lowest, most));
    return make_facts(type, (Range){least, most}, count->facts.log2_divisor);
}
