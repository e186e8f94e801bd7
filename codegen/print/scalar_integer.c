// Spells operations on integers and bools: with C's operators where the known ranges make those right, and
// with the total functions of math_integer.cuh elsewhere.
#include <inttypes.h>

#include "codegen/print/scalar_parts.h"
#include "ir/scalar.h"
#include "support/bits.h"

static IntegerRange range_between(DType dtype, uint64_t lowest, uint64_t highest) {
    if (dtype == DTYPE_U64 && highest > INT64_MAX)
        return (IntegerRange){0, INT64_MAX};
    return (IntegerRange){scalar_to_int(dtype, lowest), scalar_to_int(dtype, highest)};
}

static IntegerRange range_of_type(DType dtype) {
    return range_between(dtype, scalar_lowest(dtype), scalar_highest(dtype));
}

IntegerRange integer_range(const Value *value) {
    const Op *constant = constant_behind(value);
    if (constant)
        return range_between(value->type.dtype, constant->bits, constant->bits);
    if (value->facts.bounded)
        return (IntegerRange){value->facts.lowest, value->facts.highest};
    return range_of_type(value->type.dtype);
}

bool lies_within(IntegerRange range, int64_t lowest, int64_t highest) {
    return range.lowest >= lowest && range.highest <= highest;
}

static IntegerRange operand_range(const Formula *formula, int index) {
    return integer_range(operand(formula->op, index));
}

static const char *converted(const Formula *formula, DType to, DType from, const char *expression) {
    return to == from ? expression : arena_printf(formula->arena, "%s(%s)", dtype_name(to), expression);
}

// C works on narrower integers as int, so the result needs its type back.
static const char *demoted(const Formula *formula, const char *expression) {
    DType dtype = formula->dtype;
    return converted(formula, dtype, dtype_bytes(dtype) < 4 ? DTYPE_I32 : dtype, expression);
}

static const char *infix(const Formula *formula, const char *symbol) {
    return arena_printf(formula->arena, "%s %s %s", formula->operands[0], symbol, formula->operands[1]);
}

static const char *prefix(const Formula *formula, const char *symbol) {
    return arena_printf(formula->arena, "%s%s", symbol, formula->operands[0]);
}

static const char *call_as(const Formula *formula, const char *function, DType dtype) {
    const char *const *operands = formula->operands;
    bool is_binary = formula->op->operands.count > 1;
    const char *text = arena_printf(formula->arena, "%s<%s>(%s%s%s)", function, dtype_name(dtype),
                                    operands[0], is_binary ? ", " : "", is_binary ? operands[1] : "");
    return converted(formula, formula->dtype, dtype, text);
}

static const char *call(const Formula *formula, const char *function) {
    return call_as(formula, function, formula->dtype);
}

// Whether C's own + - * are defined for all the operands that can occur.
static bool cannot_overflow(const Formula *formula) {
    DType dtype = formula->dtype;
    if (result(formula->op, 0)->facts.never_wraps)
        return true;
    if (dtype == DTYPE_U16) // promoted to int, which the product can exceed
        return formula->op->code != OP_MUL && formula->op->code != OP_FMA;
    return dtype != DTYPE_I32 && dtype != DTYPE_I64;
}

static const char *spell_wrapping(const Formula *formula, const char *symbol, const char *function) {
    return cannot_overflow(formula) ? demoted(formula, infix(formula, symbol)) : call(formula, function);
}

static const char *spell_negation(const Formula *formula) {
    if (cannot_overflow(formula))
        return demoted(formula, prefix(formula, "-"));
    const char *type = dtype_name(formula->dtype);
    return arena_printf(formula->arena, "wrapping_sub<%s>(0, %s)", type, formula->operands[0]);
}

// Not even `never_wraps` would promise that the product fits by itself.
static const char *spell_fma(const Formula *formula) {
    return arena_printf(formula->arena, "wrapping_add<%s>(%s, %s)", dtype_name(formula->dtype),
                        call(formula, "wrapping_mul"), formula->operands[2]);
}

static const char *spell_power_of_two_division(const Formula *formula, int64_t divisor) {
    Arena *arena = formula->arena;
    const char *a = formula->operands[0];
    const char *mask = spell_constant(arena, formula->dtype, (uint64_t)divisor - 1);
    int shift = log2_of((uint64_t)divisor);
    if (formula->op->code == OP_MOD)
        return arena_printf(arena, "%s & %s", a, mask);
    if (formula->op->code == OP_DIV)
        return arena_printf(arena, "%s >> %d", a, shift);
    if (operand_range(formula, 0).highest <= range_of_type(formula->dtype).highest - divisor)
        return arena_printf(arena, "(%s + %s) >> %d", a, mask, shift);
    return arena_printf(arena, "(%s >> %d) + ((%s & %s) != 0)", a, shift, a, mask);
}

// Unsigned division is cheaper than signed, and 32 bits are several times cheaper than 64.
static DType division_type(const Formula *formula) {
    IntegerRange a = operand_range(formula, 0), b = operand_range(formula, 1);
    if (lies_within(a, 0, UINT32_MAX) && lies_within(b, 0, UINT32_MAX))
        return DTYPE_U32;
    if (a.lowest >= 0 && b.lowest >= 0)
        return DTYPE_U64;
    bool fits = lies_within(a, -INT32_MAX, INT32_MAX) && lies_within(b, -INT32_MAX, INT32_MAX);
    return fits ? DTYPE_I32 : formula->dtype;
}

static const char *spell_division(const Formula *formula, const char *symbol, const char *function) {
    IntegerRange divisor = operand_range(formula, 1);
    if (divisor.lowest > 0 && divisor.lowest == divisor.highest && is_power_of_two((uint64_t)divisor.lowest))
        return demoted(formula, spell_power_of_two_division(formula, divisor.lowest));
    DType dtype = formula->dtype, working = division_type(formula);
    if (!symbol || divisor.lowest <= 0 || !dtype_is(working, KIND_UNSIGNED))
        return call_as(formula, function, working);
    const char *a = converted(formula, working, dtype, formula->operands[0]);
    const char *b = converted(formula, working, dtype, formula->operands[1]);
    return converted(formula, dtype, working, arena_printf(formula->arena, "%s %s %s", a, symbol, b));
}

static bool has_plain_count(const Formula *formula) {
    return lies_within(operand_range(formula, 1), 0, 8 * dtype_bytes(formula->dtype) - 1);
}

static const char *spell_left_shift(const Formula *formula) {
    DType dtype = formula->dtype;
    if (!has_plain_count(formula))
        return call(formula, "shift_left");
    bool stays_positive = operand_range(formula, 0).lowest >= 0 && result(formula->op, 0)->facts.never_wraps;
    if (dtype_is(dtype, KIND_UNSIGNED) || stays_positive)
        return demoted(formula, infix(formula, "<<"));
    return arena_printf(formula->arena, "%s(%s(%s) << %s)", dtype_name(dtype),
                        dtype == DTYPE_I64 ? "u64" : "u32", formula->operands[0], formula->operands[1]);
}

static const char *spell_logic(const Formula *formula) {
    switch (formula->op->code) {
    case OP_AND:
    case OP_MINIMUM: return infix(formula, "&&");
    case OP_OR:
    case OP_MAXIMUM: return infix(formula, "||");
    case OP_XOR: return infix(formula, "!=");
    default: return prefix(formula, "!");
    }
}

static const char *spell_on_integers(const Formula *formula) {
    const char *const *operands = formula->operands;
    switch (formula->op->code) {
    case OP_ADD: return spell_wrapping(formula, "+", "wrapping_add");
    case OP_SUB: return spell_wrapping(formula, "-", "wrapping_sub");
    case OP_MUL: return spell_wrapping(formula, "*", "wrapping_mul");
    case OP_NEG: return spell_negation(formula);
    case OP_FMA: return spell_fma(formula);
    case OP_DIV: return spell_division(formula, "/", "floor_div");
    case OP_MOD: return spell_division(formula, "%", "floor_mod");
    case OP_CDIV: return spell_division(formula, NULL, "ceil_div");
    case OP_AND: return demoted(formula, infix(formula, "&"));
    case OP_OR: return demoted(formula, infix(formula, "|"));
    case OP_XOR: return demoted(formula, infix(formula, "^"));
    case OP_NOT: return demoted(formula, prefix(formula, "~"));
    case OP_SHL: return spell_left_shift(formula);
    case OP_SHR:
        return has_plain_count(formula) ? demoted(formula, infix(formula, ">>"))
                                        : call(formula, "shift_right");
    case OP_MAXIMUM: return call(formula, "larger_of");
    case OP_MINIMUM: return call(formula, "smaller_of");
    case OP_ABS: return operand_range(formula, 0).lowest >= 0 ? operands[0] : call(formula, "wrapping_abs");
    case OP_RANDOM_BITS: return arena_printf(formula->arena, "random_bits(%s, %s)", operands[0], operands[1]);
    case OP_TRUNC:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND: return operands[0];
    case OP_ISNAN:
    case OP_ISINF: return "false";
    default: return call(formula, opcode_name(formula->op->code)); // a primitive of the same name
    }
}

const char *spell_integer_arithmetic(const Formula *formula) {
    const char *comparison = comparison_symbol(formula->op->code);
    if (comparison)
        return infix(formula, comparison);
    return formula->dtype == DTYPE_BOOL ? spell_logic(formula) : spell_on_integers(formula);
}
