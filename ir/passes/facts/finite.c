#include "ir/passes/facts/finite.h"

#include <math.h>

#include "ir/passes/patterns.h"

enum { SEARCH_DEPTH = 6 };

static bool is_at_most(const Value *low, Value *high, int depth);

// Whether `low` is -inf or NaN wherever `condition` is `truth`.
static bool forces_to_lowest(const Value *condition, bool truth, const Value *low, int depth) {
    const Op *test = condition->op;
    return is_defined_by(condition, truth ? OP_EQ : OP_NE) && constant_real(operand(test, 1)) == -INFINITY &&
           is_at_most(low, operand(test, 0), depth);
}

// This and the next also hold where there is a NaN.
static bool is_at_most(const Value *low, Value *high, int depth) {
    if (low == high || !depth--)
        return low == high;
    const Op *op = high->op;
    if (is_defined_by(high, OP_MAXIMUM))
        return is_at_most(low, operand(op, 0), depth) || is_at_most(low, operand(op, 1), depth);
    if (!is_defined_by(high, OP_WHERE))
        return false;
    for (int side = 1; side <= 2; side++)
        if (!is_at_most(low, operand(op, side), depth) &&
            !forces_to_lowest(operand(op, 0), side == 1, low, depth))
            return false;
    return true;
}

static bool is_never_positive(Value *value, int depth) {
    const Op *op = behind_views(value)->op;
    if (!op || !depth--)
        return false;
    switch (op->code) {
    case OP_CONSTANT: return constant_real(result(op, 0)) <= 0;
    case OP_SUB: return is_at_most(operand(op, 0), operand(op, 1), depth);
    case OP_MUL:
    case OP_DIV: return constant_real(operand(op, 1)) > 0 && is_never_positive(operand(op, 0), depth);
    case OP_MINIMUM:
        return is_never_positive(operand(op, 0), depth) || is_never_positive(operand(op, 1), depth);
    case OP_WHERE:
        return is_never_positive(operand(op, 1), depth) && is_never_positive(operand(op, 2), depth);
    default: return false;
    }
}

static bool is_bounded(Value *value, int depth) {
    const Op *op = behind_views(value)->op;
    if (!op || !depth--)
        return false;
    switch (op->code) {
    case OP_CONSTANT: return !isinf(constant_real(result(op, 0)));
    case OP_SIGMOID:
    case OP_TANH: return true;
    case OP_EXP:
    case OP_EXP2: return is_never_positive(operand(op, 0), SEARCH_DEPTH);
    case OP_WHERE: return is_bounded(operand(op, 1), depth) && is_bounded(operand(op, 2), depth);
    default: return false;
    }
}

bool is_never_infinite(Value *value) {
    return is_bounded(value, SEARCH_DEPTH);
}
