// Ranges of integers, and what arithmetic does to them.
#include "ir/passes/facts/range.h"

#include "support/bits.h"

// Beyond every type, yet safe to add.
static const Wide HUGE_WIDE = (Wide)1 << 100;

Range range_of_dtype(DType dtype) {
    Wide count = dtype == DTYPE_BOOL ? 2 : (Wide)1 << 8 * dtype_bytes(dtype);
    return dtype_is(dtype, KIND_SIGNED) ? (Range){-count / 2, count / 2 - 1} : (Range){0, count - 1};
}

Range range_of(const Value *value) {
    const IntegerFacts *facts = &value->facts;
    return facts->bounded ? (Range){facts->lowest, facts->highest} : range_of_dtype(value->type.dtype);
}

Wide floor_quotient(Wide dividend, Wide divisor) {
    return dividend / divisor - (dividend % divisor != 0 && (dividend < 0) != (divisor < 0));
}

void set_range(IntegerFacts *facts, DType dtype, Range range) {
    Wide step = (Wide)1 << facts->log2_divisor;
    Range multiples = {-floor_quotient(-range.lowest, step) * step,
                       floor_quotient(range.highest, step) * step};
    // There is no multiple only in code that never runs.
    if (multiples.lowest <= multiples.highest)
        range = multiples;
    facts->bounded = dtype != DTYPE_U64 || range.highest <= INT64_MAX;
    facts->lowest = facts->bounded ? (int64_t)range.lowest : 0;
    facts->highest = facts->bounded ? (int64_t)range.highest : 0;
}

bool range_fits(Range range, DType dtype) {
    Range all = range_of_dtype(dtype);
    return range.lowest >= all.lowest && range.highest <= all.highest;
}

Range range_union(Range a, Range b) {
    return (Range){min_wide(a.lowest, b.lowest), max_wide(a.highest, b.highest)};
}

Range range_sum(Range a, Range b) {
    return (Range){a.lowest + b.lowest, a.highest + b.highest};
}

Range range_negation(Range range) {
    return (Range){-range.highest, -range.lowest};
}

static Wide magnitude(Wide number) {
    return number < 0 ? -number : number;
}

static Wide saturating_product(Wide a, Wide b) {
    if (a != 0 && magnitude(b) > HUGE_WIDE / magnitude(a))
        return (a < 0) == (b < 0) ? HUGE_WIDE : -HUGE_WIDE;
    return a * b;
}

// The range of a function that is monotonic in each operand.
static Range at_corners(Wide (*function)(Wide, Wide), Range a, Range b) {
    Range range = {HUGE_WIDE, -HUGE_WIDE};
    for (int corner = 0; corner < 4; corner++) {
        Wide value = function(corner & 1 ? a.highest : a.lowest, corner & 2 ? b.highest : b.lowest);
        range = range_union(range, (Range){value, value});
    }
    return range;
}

Range range_product(Range a, Range b) {
    return at_corners(saturating_product, a, b);
}

static Range quotient_range(Range a, Range b) {
    Range range = b.lowest <= 0 && b.highest >= 0 ? (Range){0, 0} : (Range){HUGE_WIDE, -HUGE_WIDE};
    if (b.highest > 0)
        range = range_union(range, at_corners(floor_quotient, a, (Range){max_wide(b.lowest, 1), b.highest}));
    if (b.lowest < 0)
        range = range_union(range, at_corners(floor_quotient, a, (Range){b.lowest, min_wide(b.highest, -1)}));
    return range;
}

static Range remainder_range(Range a, Range b) {
    Range range = {min_wide(b.lowest + 1, 0), max_wide(b.highest - 1, 0)};
    if (a.lowest >= 0)
        range.highest = min_wide(range.highest, a.highest);
    return range;
}

static Wide power_of_two_above(Wide number) {
    return number < 1 ? 1 : (Wide)2 << log2_of((uint64_t)number);
}

static Range bitwise_range(Opcode code, Range a, Range b) {
    Range both = range_union(a, b);
    if (code == OP_AND && (a.lowest >= 0 || b.lowest >= 0))
        return (Range){
            both.lowest == 1 && both.highest == 1,
            min_wide(a.lowest >= 0 ? a.highest : HUGE_WIDE, b.lowest >= 0 ? b.highest : HUGE_WIDE)};
    Wide limit = power_of_two_above(max_wide(both.highest, -both.lowest - 1));
    if (both.lowest < 0)
        return (Range){-limit, limit - 1};
    return (Range){code == OP_OR ? max_wide(a.lowest, b.lowest) : 0, limit - 1};
}

static Range shift_range(Opcode code, Range a, Range count, int bits) {
    bool in_range = count.lowest >= 0 && count.highest < bits;
    Range factor = {(Wide)1 << (in_range ? count.lowest : 0), (Wide)1 << (in_range ? count.highest : bits)};
    if (code == OP_SHR)
        return quotient_range(a, factor);
    return in_range ? range_product(a, factor) : range_union(range_product(a, factor), (Range){0, 0});
}

// From what is known for certain: that a comparison holds, or that it fails.
static Range truth_range(bool holds, bool fails) {
    return (Range){holds, !fails};
}

static Range comparison_range(Opcode code, Range a, Range b) {
    bool equal = a.lowest == b.highest && a.highest == b.lowest;
    bool apart = a.highest < b.lowest || b.highest < a.lowest;
    switch (code) {
    case OP_EQ: return truth_range(equal, apart);
    case OP_NE: return truth_range(apart, equal);
    case OP_LT: return truth_range(a.highest < b.lowest, a.lowest >= b.highest);
    default: return truth_range(a.highest <= b.lowest, a.lowest > b.highest);
    }
}

static Range binary_range(Opcode code, Range a, Range b, DType dtype) {
    switch (code) {
    case OP_ADD: return range_sum(a, b);
    case OP_SUB: return range_sum(a, range_negation(b));
    case OP_MUL: return range_product(a, b);
    case OP_DIV: return quotient_range(a, b);
    case OP_CDIV: return range_negation(quotient_range(range_negation(a), b));
    case OP_MOD: return remainder_range(a, b);
    case OP_AND:
    case OP_OR:
    case OP_XOR: return bitwise_range(code, a, b);
    case OP_SHL:
    case OP_SHR: return shift_range(code, a, b, 8 * dtype_bytes(dtype));
    case OP_EQ:
    case OP_NE:
    case OP_LT:
    case OP_LE: return comparison_range(code, a, b);
    case OP_MAXIMUM: return (Range){max_wide(a.lowest, b.lowest), max_wide(a.highest, b.highest)};
    case OP_MINIMUM: return (Range){min_wide(a.lowest, b.lowest), min_wide(a.highest, b.highest)};
    default: return (Range){-HUGE_WIDE, HUGE_WIDE};
    }
}

static Range unary_range(Opcode code, Range a, DType dtype) {
    Range all = range_of_dtype(dtype);
    switch (code) {
    case OP_NEG: return range_negation(a);
    case OP_NOT:
        return range_sum(range_negation(a), (Range){all.lowest + all.highest, all.lowest + all.highest});
    case OP_ABS: return (Range){max_wide(0, max_wide(a.lowest, -a.highest)), max_wide(a.highest, -a.lowest)};
    case OP_CAST: return dtype == DTYPE_BOOL ? comparison_range(OP_NE, a, (Range){0, 0}) : a;
    case OP_BITCAST: return a;
    case OP_NEXT_POW2: return (Range){power_of_two_above(a.lowest - 1), power_of_two_above(a.highest - 1)};
    case OP_POPCOUNT: return (Range){0, (Wide)8 * dtype_bytes(dtype)};
    default: return (Range){-HUGE_WIDE, HUGE_WIDE};
    }
}

Range unwrapped_range(const Op *op) {
    DType dtype = result(op, 0)->type.dtype;
    Range a = range_of(operand(op, 0));
    if (op->operands.count == 1)
        return unary_range(op->code, a, dtype);
    Range b = range_of(operand(op, 1));
    if (op->operands.count == 2)
        return binary_range(op->code, a, b, dtype);
    Range c = range_of(operand(op, 2));
    if (op->code == OP_FMA)
        return range_sum(range_product(a, b), c);
    return a.lowest ? b : !a.highest ? c : range_union(b, c);
}
