#include "ir/passes/boxes/bounds.h"

#include "ir/passes/facts/order.h"
#include "ir/passes/facts/range.h"
#include "ir/passes/patterns.h"

enum { MAX_MASK_OPS = 32 };

typedef struct Bounder {
    Cursor cursor;
    Op *access;
    const Ramp *indices, *ramps;
    int ops_left;
} Bounder;

// The rearrangements between a part of the mask and the whole, innermost first.
typedef struct Route {
    const Op *op;
    const struct Route *next;
} Route;

// Sums of a few such values cannot wrap.
static bool is_moderate(const Value *value) {
    Range range = range_of(value);
    return range.lowest >= -((Wide)1 << MAX_EXTENT_BITS) && range.highest <= (Wide)2 << MAX_EXTENT_BITS;
}

static int axis_of(const Bounder *bounder, Ramp positions, const Route *route) {
    for (; route; route = route->next)
        positions = ramp_through(route->op, positions);
    for (int axis = 0; positions.start && axis < bounder->access->memory.array->rank; axis++) {
        Ramp index = bounder->indices[axis];
        if (index.start && index.length == positions.length && index.stride == positions.stride)
            return axis;
    }
    return -1;
}

static Value *bound_of(const Bounder *bounder, int axis, AxisOperand which) {
    Value *bound = axis_operand(bounder->access, axis, which);
    Value *extent = bounder->access->memory.array->extents[axis];
    if (bound || (which == AXIS_UPPER && !extent->op))
        return bound ? bound : extent;
    int64_t number = which == AXIS_UPPER ? (int64_t)extent->op->bits : 0;
    bound = insert_integer(&bounder->cursor, DTYPE_I64, number);
    bound->facts = (IntegerFacts){.bounded = true, .lowest = number, .highest = number};
    return bound;
}

static bool absorb_comparison(const Bounder *bounder, const Op *comparison, const Route *route) {
    const Cursor *cursor = &bounder->cursor;
    const Value *left = operand(comparison, 0), *right = operand(comparison, 1);
    if (!left->type.rank || left->type.dtype != DTYPE_I64 || !is_moderate(left) || !is_moderate(right))
        return false;
    bool is_upper = bounder->ramps[left->id].length > 1;
    const Value *limits = is_upper ? right : left;
    Ramp positions = bounder->ramps[(is_upper ? left : right)->id], limit = bounder->ramps[limits->id];
    int axis = positions.length > 1 && limit.length == 1 ? axis_of(bounder, positions, route) : -1;
    if (axis < 0)
        return false;

    // The first position beyond an upper limit, or within a lower one, is the limit plus this.
    int excess = is_upper == (comparison->code == OP_LE);
    Value *corner = bounder->indices[axis].start;
    Value *lower = bound_of(bounder, axis, AXIS_LOWER), *upper = bound_of(bounder, axis, AXIS_UPPER);
    if (corner == positions.start && (is_upper ? is_provably_ordered(cursor->kernel, upper, -excess, limits)
                                               : is_provably_ordered(cursor->kernel, limits, excess, lower)))
        return true;
    // A row that starts just anywhere could not be moved in vectors.
    if ((!is_upper && axis == bounder->access->memory.array->facts.unit_axis) ||
        !is_moderate(axis_operand(bounder->access, axis, AXIS_INDEX)))
        return false;
    Value *bound = insert_binary(cursor, OP_ADD, limit.start, insert_integer(cursor, DTYPE_I64, excess));
    if (corner != positions.start)
        bound = insert_binary(cursor, OP_ADD, bound, insert_binary(cursor, OP_SUB, corner, positions.start));
    bounder->access->operands.items[axis_operand_index(axis, is_upper ? AXIS_UPPER : AXIS_LOWER)] =
        insert_binary(cursor, OP_MINIMUM, insert_binary(cursor, OP_MAXIMUM, bound, lower), upper);
    return true;
}

// Gives what is left of `mask`, or NULL if nothing is.
static Value *absorb(Bounder *bounder, Value *mask, const Route *route) {
    const Op *op = mask->op;
    if (!op || bounder->ops_left-- <= 0)
        return mask;
    if (op->code == OP_LT || op->code == OP_LE)
        return absorb_comparison(bounder, op, route) ? NULL : mask;
    if (op->code == OP_AND) {
        Value *first = absorb(bounder, operand(op, 0), route),
              *second = absorb(bounder, operand(op, 1), route);
        if (!first || !second)
            return first ? first : second;
        bool is_same = first == operand(op, 0) && second == operand(op, 1);
        return is_same ? mask : insert_binary(&bounder->cursor, OP_AND, first, second);
    }
    if (!is_view(op))
        return mask;
    Value *rest = absorb(bounder, operand(op, 0), &(Route){op, route});
    if (!rest || rest == operand(op, 0))
        return rest ? mask : NULL;
    Op *copy = clone_op(&bounder->cursor, op, &(ValueMap){0});
    copy->operands.items[0] = rest;
    return result(copy, 0);
}

void turn_mask_into_bounds(Kernel *kernel, Op *access, const Ramp *indices, const Ramp *ramps) {
    Bounder bounder = {cursor_before(kernel, access), access, indices, ramps, MAX_MASK_OPS};
    if (operand(access, MEMORY_MASK))
        access->operands.items[MEMORY_MASK] = absorb(&bounder, operand(access, MEMORY_MASK), NULL);
}
