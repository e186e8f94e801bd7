// Spells constants and the operations that take any type, and hands the rest to the file for their kind.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/print/scalar_parts.h"
#include "ir/scalar.h"

// The other types are structs around their bits.
static bool is_native(DType dtype) {
    return dtype_is(dtype, KIND_BOOL | KIND_INTEGER) || dtype == DTYPE_F32 || dtype == DTYPE_F64;
}

static const char *spell_integer(Arena *arena, DType dtype, uint64_t bits) {
    if (dtype_bytes(dtype) < 4)
        return arena_printf(arena, "%s(%" PRId64 ")", dtype_name(dtype), scalar_to_int(dtype, bits));
    const char *width = dtype_bytes(dtype) == 8 ? "ll" : "";
    if (dtype_is(dtype, KIND_UNSIGNED))
        return arena_printf(arena, bits > UINT16_MAX ? "%#" PRIx64 "u%s" : "%" PRIu64 "u%s", bits, width);
    int64_t value = scalar_to_int(dtype, bits);
    if (bits == scalar_lowest(dtype)) // its magnitude would be a literal of another type
        return arena_printf(arena, "%" PRId64 "%s - 1", value + 1, width);
    return arena_printf(arena, "%" PRId64 "%s", value, width);
}

// The fewest digits that read back as `value`, with a point whatever the locale of the host program.
static const char *shortest_decimal(Arena *arena, double value, bool is_single) {
    char digits[48];
    int precision = fabs(value) < 1e6 ? 6 : 1; // %g drops trailing zeros, but would write 100 as 1e+02
    do
        snprintf(digits, sizeof digits, "%.*g", precision++, value);
    while (isfinite(value) && (is_single ? strtof(digits, NULL) : strtod(digits, NULL)) != value);
    int whole = (int)strspn(digits, "-0123456789");
    const char *rest = digits + whole;
    if (!isfinite(value) || *rest == 'e')
        return arena_copy_string(arena, digits, strlen(digits));
    return arena_printf(arena, "%.*s.%s", whole, digits, *rest ? rest + strcspn(rest, "0123456789") : "0");
}

const char *spell_constant(Arena *arena, DType dtype, uint64_t bits) {
    if (dtype == DTYPE_BOOL)
        return bits ? "true" : "false";
    if (dtype_is(dtype, KIND_INTEGER))
        return spell_integer(arena, dtype, bits);
    const char *name = dtype_name(dtype);
    double value = scalar_to_double(dtype, bits);
    const char *decimal = shortest_decimal(arena, value, dtype != DTYPE_F64);
    if (!is_native(dtype))
        return arena_printf(arena, "%s{%#" PRIx64 " /* %s */}", name, bits, decimal);
    if (isinf(value))
        return arena_printf(arena, "%sinfinity<%s>()", value < 0 ? "-" : "", name);
    bool is_single = dtype == DTYPE_F32;
    if (value == 0 || (is_single ? isnormal((float)value) : isnormal(value)))
        return arena_printf(arena, "%s%s", decimal, is_single ? "f" : "");
    const char *suffix = is_single ? "u" : "ull";
    return arena_printf(arena, "bitcast<%s>(%#" PRIx64 "%s /* %s */)", name, bits, suffix, decimal);
}

bool needs_parentheses(const char *expression) {
    int depth = 0;
    for (const char *at = expression; *at; at++) {
        bool before_operand = is_word_character(at[1]) || at[1] == '(';
        if (strchr("([{", *at)) {
            depth++;
        } else if (strchr(")]}", *at)) {
            if (--depth == 0 && before_operand)
                return true; // a cast in the style of C
        } else if (depth == 0 && !is_word_character(*at) && *at != '.') {
            // Operators have spaces around them, so these brackets hold template arguments.
            if (!strchr("<>", *at) || !before_operand)
                return true;
        }
    }
    return false;
}

const char *as_operand(Arena *arena, const char *expression) {
    return needs_parentheses(expression) ? arena_printf(arena, "(%s)", expression) : expression;
}

const Op *constant_behind(const Value *value) {
    while (is_defined_by(value, OP_BROADCAST) || is_defined_by(value, OP_RESHAPE))
        value = operand(value->op, 0);
    return is_defined_by(value, OP_CONSTANT) ? value->op : NULL;
}

const char *comparison_symbol(Opcode code) {
    switch (code) {
    case OP_EQ: return "==";
    case OP_NE: return "!=";
    case OP_LT: return "<";
    case OP_LE: return "<=";
    default: return NULL;
    }
}

// Choosing between whole structs would choose between their addresses, and so keep tiles out of registers.
static const char *spell_where(Arena *arena, DType dtype, const char *const *operands) {
    if (is_native(dtype))
        return arena_printf(arena, "%s ? %s : %s", operands[0], operands[1], operands[2]);
    return arena_printf(arena, "%s{%s ? %s.bits : %s.bits}", dtype_name(dtype), operands[0], operands[1],
                        operands[2]);
}

const char *spell_elementwise(Arena *arena, const Op *op, const char *const *operands, bool fast_math) {
    Formula formula = {arena, op, operand(op, 0)->type.dtype, operands, fast_math};
    DType dtype = result(op, 0)->type.dtype;
    switch (op->code) {
    case OP_WHERE: return spell_where(arena, dtype, operands);
    case OP_CAST: return spell_cast(&formula);
    case OP_FROM_E2M1:
    case OP_TO_E2M1: return spell_e2m1_cast(&formula);
    case OP_BITCAST: return arena_printf(arena, "bitcast<%s>(%s)", dtype_name(dtype), operands[0]);
    default:
        if (without_rounding(op->code) != op->code)
            return spell_rounded(&formula);
        return dtype_is(formula.dtype, KIND_FLOAT) ? spell_float_arithmetic(&formula)
                                                   : spell_integer_arithmetic(&formula);
    }
}
