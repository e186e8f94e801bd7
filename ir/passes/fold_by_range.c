// Removes the clamps, comparisons and remainders whose outcome is known.
// Needs: valid facts. Leaves: dead code and constants for `simplify` to follow up.
#include "ir/passes/common_code.h"
#include "ir/passes/facts/order.h"
#include "ir/passes/facts/range.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"
#include "support/bits.h"

static Value *insert_known(Kernel *kernel, Op *op, int64_t number) {
    Cursor cursor = cursor_before(kernel, op);
    const Value *old = result(op, 0);
    Value *scalar = insert_integer(&cursor, old->type.dtype, number);
    scalar->facts = (IntegerFacts){.bounded = true, .lowest = number, .highest = number};
    Value *splat = insert_splat(&cursor, scalar, old->type);
    splat->facts = scalar->facts;
    return splat;
}

static Value *fold_comparison(Kernel *kernel, Op *op) {
    const Value *a = operand(op, 0), *b = operand(op, 1);
    bool is_strict = op->code == OP_LT;
    if (is_provably_ordered(kernel, a, is_strict, b))
        return insert_known(kernel, op, true);
    return is_provably_ordered(kernel, b, !is_strict, a) ? insert_known(kernel, op, false) : NULL;
}

static Value *fold_extreme(const Kernel *kernel, const Op *op) {
    for (int low = 0; low < 2; low++)
        if (is_provably_ordered(kernel, operand(op, low), 0, operand(op, 1 - low)))
            return operand(op, op->code == OP_MINIMUM ? low : 1 - low);
    return NULL;
}

static bool masks_nothing(const Value *value, const Value *mask) {
    Range bits = range_of(mask), range = range_of(value);
    return bits.lowest == bits.highest && bits.lowest > 0 && is_power_of_two((uint64_t)bits.lowest + 1) &&
           range.lowest >= 0 && range.highest <= bits.lowest;
}

static Value *fold_op(Kernel *kernel, Op *op) {
    const IntegerFacts *facts = &result(op, 0)->facts;
    if (facts->bounded && facts->lowest == facts->highest)
        return insert_known(kernel, op, facts->lowest);
    Value *a = op->operands.count ? operand(op, 0) : NULL;
    if (!a || !has_integer_facts(a))
        return NULL;
    bool is_natural = range_of(a).lowest >= 0;
    switch (op->code) {
    case OP_LT:
    case OP_LE: return fold_comparison(kernel, op);
    case OP_MINIMUM:
    case OP_MAXIMUM: return fold_extreme(kernel, op);
    case OP_MOD: return is_natural && is_provably_ordered(kernel, a, 1, operand(op, 1)) ? a : NULL;
    case OP_AND: return masks_nothing(a, operand(op, 1)) ? a : NULL;
    case OP_ABS: return is_natural ? a : NULL;
    default: return NULL;
    }
}

static void fold_region(Kernel *kernel, Region *region) {
    FOR_EACH_OP (op, region) {
        refresh_operands(op);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            fold_region(kernel, op->regions[r]);
        if (op->results.count != 1 || !has_integer_facts(result(op, 0)) || !is_pure(op) ||
            op->code == OP_CONSTANT)
            continue;
        Value *simpler = fold_op(kernel, op);
        if (simpler)
            replace_op(op, &simpler);
    }
}

void fold_by_range(Kernel *kernel) {
    fold_region(kernel, kernel->body);
}
