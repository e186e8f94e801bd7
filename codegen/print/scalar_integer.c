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

static IntegerRange operand_range(const Spelling *spelling, int index) {
    return integer_range(operand(spelling->op, index));
}

static const char *converted(const Spelling *spelling, DType to, DType from, const char *expression) {
    return to == from ? expression : arena_printf(spelling->arena, "%s(%s)", dtype_name(to), expression);
}

// C works on narrower integers as int, so the result needs its type back.
static const char *demoted(const Spelling *spelling, const char *expression) {
    DType dtype = spelling->dtype;
    return converted(spelling, dtype, dtype_bytes(dtype) < 4 ? DTYPE_I32 : dtype, expression);
}

static const char *infix(const Spelling *spelling, const char *symbol) {
    return arena_printf(spelling->arena, "%s %s %s", spelling->operands[0], symbol, spelling->operands[1]);
}

static const char *prefix(const Spelling *spelling, const char *symbol) {
    return arena_printf(spelling->arena, "%s%s", symbol, spelling->operands[0]);
}

static const char *call_as(const Spelling *spelling, const char *function, DType dtype) {
    const char *const *operands = spelling->operands;
    bool is_binary = spelling->op->operands.count > 1;
    const char *text = arena_printf(spelling->arena, "%s<%s>(%s%s%s)", function, dtype_name(dtype),
                                    operands[0], is_binary ? ", " : "", is_binary ? operands[1] : "");
    return converted(spelling, spelling->dtype, dtype, text);
}

static const char *call(const Spelling *spelling, const char *function) {
    return call_as(spelling, function, spelling->dtype);
}

// Whether C's own + - * are defined for all the operands that can occur.
static bool cannot_overflow(const Spelling *spelling) {
    DType dtype = spelling->dtype;
    if (result(spelling->op, 0)->facts.never_wraps)
        return true;
    if (dtype == DTYPE_U16) // promoted to int, which the product can exceed
        return spelling->op->code != OP_MUL && spelling->op->code != OP_FMA;
    return dtype != DTYPE_I32 && dtype != DTYPE_I64;
}

static const char *spell_wrapping(const Spelling *spelling, const char *symbol, const char *function) {
    return cannot_overflow(spelling) ? demoted(spelling, infix(spelling, symbol)) : call(spelling, function);
}

static const char *spell_negation(const Spelling *spelling) {
    if (cannot_overflow(spelling))
        return demoted(spelling, prefix(spelling, "-"));
    const char *type = dtype_name(spelling->dtype);
    return arena_printf(spelling->arena, "wrapping_sub<%s>(0, %s)", type, spelling->operands[0]);
}

// Not even `never_wraps` would promise that the product fits by itself.
static const char *spell_fma(const Spelling *spelling) {
    return arena_printf(spelling->arena, "wrapping_add<%s>(%s, %s)", dtype_name(spelling->dtype),
                        call(spelling, "wrapping_mul"), spelling->operands[2]);
}

static const char *spell_power_of_two_division(const Spelling *spelling, int64_t divisor) {
    Arena *arena = spelling->arena;
    const char *a = spelling->operands[0];
    const char *mask = spell_constant(arena, spelling->dtype, (uint64_t)divisor - 1);
    int shift = log2_of((uint64_t)divisor);
    if (spelling->op->code == OP_MOD)
        return arena_printf(arena, "%s & %s", a, mask);
    if (spelling->op->code == OP_DIV)
        return arena_printf(arena, "%s >> %d", a, shift);
    if (operand_range(spelling, 0).highest <= range_of_type(spelling->dtype).highest - divisor)
        return arena_printf(arena, "(%s + %s) >> %d", a, mask, shift);
    return arena_printf(arena, "(%s >> %d) + ((%s & %s) != 0)", a, shift, a, mask);
}

// Unsigned division is cheaper than signed, and 32 bits are several times cheaper than 64.
static DType division_type(const Spelling *spelling) {
    IntegerRange a = operand_range(spelling, 0), b = operand_range(spelling, 1);
    if (lies_within(a, 0, UINT32_MAX) && lies_within(b, 0, UINT32_MAX))
        return DTYPE_U32;
    if (a.lowest >= 0 && b.lowest >= 0)
        return DTYPE_U64;
    bool fits = lies_within(a, -INT32_MAX, INT32_MAX) && lies_within(b, -INT32_MAX, INT32_MAX);
    return fits ? DTYPE_I32 : spelling->dtype;
}

static const char *spell_division(const Spelling *spelling, const char *symbol, const char *function) {
    IntegerRange divisor = operand_range(spelling, 1);
    if (divisor.lowest > 0 && divisor.lowest == divisor.highest && is_power_of_two((uint64_t)divisor.lowest))
        return demoted(spelling, spell_power_of_two_division(spelling, divisor.lowest));
    DType dtype = spelling->dtype, working = division_type(spelling);
    if (!symbol || divisor.lowest <= 0 || !dtype_is(working, KIND_UNSIGNED))
        return call_as(spelling, function, working);
    const char *a = converted(spelling, working, dtype, spelling->operands[0]);
    const char *b = converted(spelling, working, dtype, spelling->operands[1]);
    return converted(spelling, dtype, working, arena_printf(spelling->arena, "%s %s %s", a, symbol, b));
}

static bool has_plain_count(const Spelling *spelling) {
    return lies_within(operand_range(spelling, 1), 0, 8 * dtype_bytes(spelling->dtype) - 1);
}

static const char *spell_left_shift(const Spelling *spelling) {
    DType dtype = spelling->dtype;
    if (!has_plain_count(spelling))
        return call(spelling, "shift_left");
    bool stays_positive =
        operand_range(spelling, 0).lowest >= 0 && result(spelling->op, 0)->facts.never_wraps;
    if (dtype_is(dtype, KIND_UNSIGNED) || stays_positive)
        return demoted(spelling, infix(spelling, "<<"));
    return arena_printf(spelling->arena, "%s(%s(%s) << %s)", dtype_name(dtype),
                        dtype == DTYPE_I64 ? "u64" : "u32", spelling->operands[0], spelling->operands[1]);
}

static const char *spell_logic(const Spelling *spelling) {
    switch (spelling->op->code) {
    case OP_AND:
    case OP_MINIMUM: return infix(spelling, "&&");
    case OP_OR:
    case OP_MAXIMUM: return infix(spelling, "||");
    case OP_XOR: return infix(spelling, "!=");
    default: return prefix(spelling, "!");
    }
}

static const char *spell_on_integers(const Spelling *spelling) {
    const char *const *operands = spelling->operands;
    switch (spelling->op->code) {
    case OP_ADD: return spell_wrapping(spelling, "+", "wrapping_add");
    case OP_SUB: return spell_wrapping(spelling, "-", "wrapping_sub");
    case OP_MUL: return spell_wrapping(spelling, "*", "wrapping_mul");
    case OP_NEG: return spell_negation(spelling);
    case OP_FMA: return spell_fma(spelling);
    case OP_DIV: return spell_division(spelling, "/", "floor_div");
    case OP_MOD: return spell_division(spelling, "%", "floor_mod");
    case OP_CDIV: return spell_division(spelling, NULL, "ceil_div");
    case OP_AND: return demoted(spelling, infix(spelling, "&"));
    case OP_OR: return demoted(spelling, infix(spelling, "|"));
    case OP_XOR: return demoted(spelling, infix(spelling, "^"));
    case OP_NOT: return demoted(spelling, prefix(spelling, "~"));
    case OP_SHL: return spell_left_shift(spelling);
    case OP_SHR:
        return has_plain_count(spelling) ? demoted(spelling, infix(spelling, ">>"))
                                         : call(spelling, "shift_right");
    case OP_MAXIMUM: return call(spelling, "larger_of");
    case OP_MINIMUM: return call(spelling, "smaller_of");
    case OP_ABS: return operand_range(spelling, 0).lowest >= 0 ? operands[0] : call(spelling, "wrapping_abs");
    case OP_RANDOM_BITS:
        return arena_printf(spelling->arena, "random_bits(%s, %s)", operands[0], operands[1]);
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND: return operands[0];
    case OP_ISNAN:
    case OP_ISINF: return "false";
    default: return call(spelling, opcode_name(spelling->op->code)); // a primitive of the same name
    }
}

const char *spell_integer_arithmetic(const Spelling *spelling) {
    const char *comparison = comparison_symbol(spelling->op->code);
    if (comparison)
        return infix(spelling, comparison);
    return spelling->dtype == DTYPE_BOOL ? spell_logic(spelling) : spell_on_integers(spelling);
}
