// A loaded i32 plus a position, as in `starts[:, none] + k + arange(T)`, needs 33 bits. This keeps such sums
// out of loops where they serve only as an index, or to be compared. Needs: valid facts. Leaves: values
// without facts, casts for `simplify` to merge, and dead code.
#include "ir/passes/facts/range.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

enum {
    MAX_DEPTH = 6,          // of the expressions that are taken apart
    LONGEST_AXIS = 1 << 16, // of a tile, roughly; an invariant that can be larger is an offset
};

static bool is_wide(const Value *value) {
    return value->type.dtype == DTYPE_I64 && !range_fits(range_of(value), DTYPE_I32);
}

static bool is_wide_sum(const Value *value) {
    return is_wide(value) && (is_defined_by(value, OP_ADD) || is_defined_by(value, OP_SUB)) &&
           value->facts.never_wraps;
}

static Value *insert_view_of(const Cursor *cursor, const Op *view, Value *source) {
    ValueMap map = {0};
    map_value(cursor->kernel, &map, operand(view, 0), source);
    Value *copy = result(clone_op(cursor, view, &map), 0);
    copy->type.dtype = source->type.dtype;
    copy->facts = (IntegerFacts){0};
    return copy;
}

static Value *insert_low_word(const Cursor *cursor, Value *value, int depth) {
    const Op *op = value->op;
    if (depth && is_view(op))
        return insert_view_of(cursor, op, insert_low_word(cursor, operand(op, 0), depth - 1));
    if (!depth || !is_wide_sum(value))
        return insert_cast(cursor, value, DTYPE_I32);
    Value *left = insert_low_word(cursor, operand(op, 0), depth - 1);
    return insert_binary(cursor, op->code, left, insert_low_word(cursor, operand(op, 1), depth - 1));
}

// An index of 2^31 to 2^32 wraps to a negative one, and both are outside a small array.
static void wrap_indices(Kernel *kernel, Op *op) {
    const Array *array = op->memory.array;
    for (int axis = 0; axis < array->rank && array->facts.small; axis++) {
        Value *index = axis_operand(op, axis, AXIS_INDEX);
        if (!index->type.rank || !is_wide(index) || range_of(index).lowest < INT32_MIN ||
            range_of(index).highest > UINT32_MAX)
            continue;
        Cursor cursor = cursor_before(kernel, op);
        op->operands.items[MEMORY_AXES + axis * AXIS_OPERAND_COUNT + AXIS_INDEX] =
            insert_low_word(&cursor, index, MAX_DEPTH);
    }
}

static bool is_invariant(const Value *value, const Op *loop, int depth) {
    if (!region_contains(loop->regions[0], defining_region(value)))
        return true;
    bool all = depth && value->op && is_pure(value->op) && !value->op->regions[0];
    for (int i = 0; all && i < value->op->operands.count; i++)
        all = is_invariant(operand(value->op, i), loop, depth - 1);
    return all;
}

// A sum as two parts. Either may be NULL, for zero.
typedef struct Terms {
    Value *position, *offset; // the first is never negative, and the loop does not change the second
    Wide last_position;
    bool fails;
} Terms;

static Value *insert_sum(const Cursor *cursor, Opcode code, Value *left, Value *right) {
    if (left && right)
        return insert_binary(cursor, code, left, right);
    return right && code == OP_SUB ? insert_unary(cursor, OP_NEG, right->type, right) : left ? left : right;
}

static Terms insert_terms(const Cursor *cursor, Value *value, const Op *loop, int depth) {
    const Op *op = value->op;
    if (!is_wide(value) && range_of(value).lowest >= 0 &&
        (range_of(value).highest <= LONGEST_AXIS || !is_invariant(value, loop, MAX_DEPTH)))
        return (Terms){value, .last_position = range_of(value).highest};
    if (depth && is_view(op)) {
        Terms terms = insert_terms(cursor, operand(op, 0), loop, depth - 1);
        terms.position = terms.position ? insert_view_of(cursor, op, terms.position) : NULL;
        terms.offset = terms.offset ? insert_view_of(cursor, op, terms.offset) : NULL;
        return terms;
    }
    if (!depth || !is_wide_sum(value))
        return (Terms){.offset = value, .fails = is_wide(value) || !is_invariant(value, loop, MAX_DEPTH)};
    Terms left = insert_terms(cursor, operand(op, 0), loop, depth - 1),
          right = insert_terms(cursor, operand(op, 1), loop, depth - 1);
    return (Terms){insert_sum(cursor, OP_ADD, left.position, right.position),
                   insert_sum(cursor, op->code, left.offset, right.offset),
                   left.last_position + right.last_position,
                   left.fails || right.fails || (right.position && op->code == OP_SUB)};
}

static Value *insert_bounded(const Cursor *cursor, Opcode code, Value *tile, int64_t bound) {
    return insert_binary(cursor, code, tile,
                         insert_splat(cursor, insert_integer(cursor, DTYPE_I64, bound), tile->type));
}

// `offset + position < limit` becomes `position < limit - offset`, with that clamped to what positions reach.
static void move_offset(Kernel *kernel, Op *comparison, int side, const Op *loop) {
    Value *sum = operand(comparison, side), *limit = operand(comparison, 1 - side);
    if (!sum->type.rank || !is_wide_sum(sum) || is_wide(limit) || !is_invariant(limit, loop, MAX_DEPTH))
        return;
    Cursor cursor = cursor_before(kernel, comparison);
    Terms terms = insert_terms(&cursor, sum, loop, MAX_DEPTH);
    if (terms.fails || !terms.position || terms.last_position > INT32_MAX)
        return;
    // The forms `position < room` and `room <= position` still hold when the room is clamped at zero.
    Opcode code = side ? OP_LE : OP_LT;
    Value *room = insert_sum(&cursor, OP_SUB, limit, terms.offset);
    room = comparison->code == code ? room : insert_bounded(&cursor, OP_ADD, room, 1);
    room = insert_bounded(&cursor, OP_MINIMUM, insert_bounded(&cursor, OP_MAXIMUM, room, 0), UINT32_MAX);
    comparison->code = code;
    comparison->operands.items[side] =
        insert_cast(&cursor, insert_cast(&cursor, terms.position, DTYPE_I32), DTYPE_U32);
    comparison->operands.items[1 - side] = insert_cast(&cursor, room, DTYPE_U32);
}

static void wrap_in_region(Kernel *kernel, Region *region, const Op *loop) {
    FOR_EACH_OP (op, region) {
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            wrap_in_region(kernel, op->regions[r], is_loop(op) ? op : loop);
        if (loop && is_memory_op(op))
            wrap_indices(kernel, op);
        for (int side = 0; loop && side < 2 && (op->code == OP_LT || op->code == OP_LE); side++)
            move_offset(kernel, op, side, loop);
    }
}

void wrap_offsets(Kernel *kernel) {
    wrap_in_region(kernel, kernel->body, NULL);
}
