// Decides a whole mask from the least and greatest elements of the index tiles that it compares.
#include "ir/passes/masks/mask_test.h"

#include "ir/passes/facts/range.h"
#include "ir/passes/patterns.h"

enum { MAX_MASK_OPS = 96 };

// Every element is `least + t` for some t up to `width`, and `greatest` is the last of them, all in wrapping
// arithmetic. While the width is below the type's range, none has wrapped past another if least <= greatest.
typedef struct Extremes {
    Value *least, *greatest;
    Wide width;
    bool may_wrap;
} Extremes;

typedef struct Tester {
    const Cursor *cursor;
    int ops_left;
    bool failed;
    bool varies;      // an arange was found, so the mask is not just a splat
    Value *unwrapped; // the tests that no extremes have wrapped, or NULL if none can
} Tester;

static Value *both(const Tester *tester, Value *a, Value *b) {
    return a ? insert_binary(tester->cursor, OP_AND, a, b) : b;
}

static bool may_follow(Tester *tester, const Value *value) {
    tester->failed |= !value->op || tester->ops_left-- <= 0;
    return !tester->failed;
}

static Extremes find_extremes(Tester *tester, Value *value);

// Extremes that really bound the elements, as comparisons and other steps that do not commute with wrapping
// need.
static Extremes find_true_extremes(Tester *tester, Value *value) {
    Extremes extremes = find_extremes(tester, value);
    if (tester->failed || !extremes.may_wrap || !extremes.width)
        return (Extremes){extremes.least, extremes.greatest, extremes.width, false};
    tester->failed = extremes.width > range_of_dtype(value->type.dtype).highest;
    tester->unwrapped = both(tester, tester->unwrapped,
                             insert_binary(tester->cursor, OP_LE, extremes.least, extremes.greatest));
    extremes.may_wrap = false;
    return extremes;
}

static Extremes combine(const Tester *tester, Opcode code, Extremes a, Extremes b, Wide width) {
    if (tester->failed)
        return a;
    Value *least = insert_binary(tester->cursor, code, a.least, b.least);
    return (Extremes){least, insert_binary(tester->cursor, code, a.greatest, b.greatest), width,
                      a.may_wrap || b.may_wrap};
}

static Extremes swapped(Extremes extremes) {
    return (Extremes){extremes.greatest, extremes.least, extremes.width, extremes.may_wrap};
}

static Extremes apply(const Tester *tester, Opcode code, DType dtype, Extremes extremes) {
    if (!tester->failed) {
        extremes.least = insert_unary(tester->cursor, code, scalar_type(dtype), extremes.least);
        extremes.greatest = insert_unary(tester->cursor, code, scalar_type(dtype), extremes.greatest);
    }
    return extremes;
}

static Extremes extremes_of_sum(Tester *tester, const Op *op) {
    Extremes a = find_extremes(tester, operand(op, 0)), b = find_extremes(tester, operand(op, 1));
    return combine(tester, op->code, a, op->code == OP_SUB ? swapped(b) : b, a.width + b.width);
}

// The second operand must be a splat of known sign.
static Extremes extremes_of_scaling(Tester *tester, const Op *op) {
    int scaled = op->code == OP_MUL && splat_source(operand(op, 0));
    bool is_product = op->code == OP_MUL;
    Range factor = range_of(operand(op, 1 - scaled));
    Extremes a = (is_product ? find_extremes : find_true_extremes)(tester, operand(op, scaled));
    Extremes b = find_extremes(tester, operand(op, 1 - scaled));
    bool reverses = is_product && factor.highest < 0;
    tester->failed |= b.width || (factor.lowest < 0 && !reverses);
    Wide size = is_product ? max_wide(factor.highest, -factor.lowest) : 1;
    Wide width = range_product((Range){0, a.width}, (Range){0, size}).highest;
    return combine(tester, op->code, reverses ? swapped(a) : a, b, width);
}

static Extremes extremes_of_choice(Tester *tester, const Op *op) {
    Extremes a = find_true_extremes(tester, operand(op, 0)), b = find_true_extremes(tester, operand(op, 1));
    return combine(tester, op->code, a, b, max_wide(a.width, b.width));
}

static Extremes extremes_of_magnitude(Tester *tester, const Op *op) {
    DType dtype = result(op, 0)->type.dtype;
    Extremes a = find_true_extremes(tester, operand(op, 0));
    tester->failed |= !result(op, 0)->facts.never_wraps || !dtype_is(dtype, KIND_SIGNED);
    Value *zero = insert_integer(tester->cursor, dtype, 0);
    a = combine(tester, OP_MAXIMUM, a, swapped(apply(tester, OP_NEG, dtype, a)), a.width);
    return combine(tester, OP_MAXIMUM, a, (Extremes){zero, zero, 0, false}, a.width);
}

static Extremes extremes_of_op(Tester *tester, const Op *op) {
    DType dtype = result(op, 0)->type.dtype;
    switch (op->code) {
    case OP_ADD:
    case OP_SUB: return extremes_of_sum(tester, op);
    case OP_MUL:
    case OP_DIV:
    case OP_SHR: return extremes_of_scaling(tester, op);
    case OP_MINIMUM:
    case OP_MAXIMUM: return extremes_of_choice(tester, op);
    case OP_ABS: return extremes_of_magnitude(tester, op);
    case OP_NEG: return swapped(apply(tester, OP_NEG, dtype, find_extremes(tester, operand(op, 0))));
    case OP_CAST: return apply(tester, OP_CAST, dtype, find_true_extremes(tester, operand(op, 0)));
    default: tester->failed = true; return (Extremes){0};
    }
}

static Extremes find_extremes(Tester *tester, Value *value) {
    Type type = value->type;
    tester->failed |= !dtype_is(type.dtype, KIND_INTEGER);
    if (!type.rank || !may_follow(tester, value))
        return (Extremes){value, value, 0, false};
    if (is_view(value->op))
        return find_extremes(tester, operand(value->op, 0));
    if (is_defined_by(value, OP_ARANGE)) {
        tester->varies = true;
        Value *least = insert_integer(tester->cursor, type.dtype, 0);
        return (Extremes){least, insert_integer(tester->cursor, type.dtype, type.shape[0] - 1),
                          type.shape[0] - 1, false};
    }
    Extremes extremes = extremes_of_op(tester, value->op);
    extremes.may_wrap |= !value->facts.never_wraps;
    return extremes;
}

static Value *test_comparison(Tester *tester, const Op *op, bool expected) {
    Extremes a = find_true_extremes(tester, operand(op, 0)), b = find_true_extremes(tester, operand(op, 1));
    if (tester->failed)
        return NULL;
    if (expected)
        return insert_binary(tester->cursor, op->code, a.greatest, b.least);
    return insert_binary(tester->cursor, op->code == OP_LT ? OP_LE : OP_LT, b.greatest, a.least);
}

static Value *test_mask(Tester *tester, Value *mask, bool expected) {
    if (!mask->type.rank)
        return expected ? mask : insert_unary(tester->cursor, OP_NOT, mask->type, mask);
    if (!may_follow(tester, mask))
        return NULL;
    const Op *op = mask->op;
    if (is_view(op) || op->code == OP_NOT)
        return test_mask(tester, operand(op, 0), expected != (op->code == OP_NOT));
    if (op->code == OP_LT || op->code == OP_LE)
        return test_comparison(tester, op, expected);
    if (op->code != OP_AND && op->code != OP_OR) {
        tester->failed = true;
        return NULL;
    }
    Value *a = test_mask(tester, operand(op, 0), expected), *b = test_mask(tester, operand(op, 1), expected);
    bool needs_both = expected == (op->code == OP_AND);
    return tester->failed ? NULL : insert_binary(tester->cursor, needs_both ? OP_AND : OP_OR, a, b);
}

Value *insert_mask_test(const Cursor *cursor, Value *mask, bool expected) {
    Tester tester = {.cursor = cursor, .ops_left = MAX_MASK_OPS};
    Value *test = test_mask(&tester, mask, expected);
    return tester.failed || !tester.varies ? NULL : both(&tester, tester.unwrapped, test);
}
