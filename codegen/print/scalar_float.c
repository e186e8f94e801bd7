// Spells operations on floats, and casts. The narrow floats go through f32 unless they have an instruction.
#include <math.h>

#include "codegen/print/scalar_parts.h"
#include "ir/arithmetic/arithmetic.h"
#include "ir/scalar.h"

typedef struct FloatFunction {
    const char *f32, *f64, *fast_f32;
} FloatFunction;

// Without @fast_math, products and quotients are intrinsics, which nvcc never fuses with a sum.
static const FloatFunction FUNCTIONS[OP_COUNT] = {
    [OP_MUL] = {"__fmul_rn", "__dmul_rn", NULL},
    [OP_DIV] = {"__fdiv_rn", "__ddiv_rn", NULL},
    [OP_MOD] = {"mod_f32", "mod_f64", NULL},
    [OP_MAXIMUM] = {"max_f32", "max_f64", NULL},
    [OP_MINIMUM] = {"min_f32", "min_f64", NULL},
    [OP_ABS] = {"fabsf", "fabs", NULL},
    [OP_FMA] = {"fmaf", "fma", NULL},
    [OP_FLOOR] = {"floorf", "floor", NULL},
    [OP_CEIL] = {"ceilf", "ceil", NULL},
    [OP_TRUNC] = {"truncf", "trunc", NULL},
    [OP_ROUND] = {"rintf", "rint", NULL},
#define OP(id, name, flags)
#define MATH(id, name, arity, host, f32, f64, fast_f32) [OP_##id] = {f32, f64, fast_f32},
#include "ir/ops.def"
};

static bool is_narrow_float(DType dtype) {
    return dtype_is(dtype, KIND_FLOAT | KIND_STORAGE) && dtype != DTYPE_F32 && dtype != DTYPE_F64;
}

static const char *call(const Formula *formula, const char *function, const char *const *arguments) {
    Text text = {.arena = formula->arena};
    text_append(&text, function);
    for (int i = 0; i < formula->op->operands.count; i++)
        text_printf(&text, "%s%s", i ? ", " : "(", arguments[i]);
    text_append(&text, ")");
    return text_string(&text);
}

// An operand as an f32 or f64.
static const char *widened(const Formula *formula, int index) {
    Arena *arena = formula->arena;
    DType dtype = formula->dtype;
    if (!is_narrow_float(dtype))
        return formula->operands[index];
    const Op *constant = constant_behind(operand(formula->op, index));
    if (constant)
        return as_operand(arena,
                          spell_constant(arena, DTYPE_F32, scalar_cast(DTYPE_F32, dtype, constant->bits)));
    return arena_printf(arena, "%s_to_f32(%s)", dtype_name(dtype), formula->operands[index]);
}

static const char *narrowed(Arena *arena, DType dtype, const char *expression) {
    return is_narrow_float(dtype) ? arena_printf(arena, "f32_to_%s(%s)", dtype_name(dtype), expression)
                                  : expression;
}

// The reciprocal of a constant divisor, if multiplying by it will do.
static const char *constant_reciprocal(const Formula *formula, DType working) {
    const Op *constant = constant_behind(operand(formula->op, 1));
    double divisor = constant ? scalar_to_double(formula->dtype, constant->bits) : 0;
    int exponent = 0;
    bool is_exact = fabs(frexp(divisor, &exponent)) == 0.5;
    if (!isnormal(divisor) || exponent < -120 || exponent > 120 ||
        !(is_exact || (formula->fast_math && working == DTYPE_F32)))
        return NULL;
    return spell_constant(formula->arena, working, scalar_from_double(working, 1 / divisor));
}

static const char *spell_product(const Formula *formula, DType working, const char *a, const char *b) {
    if (formula->fast_math)
        return arena_printf(formula->arena, "%s * %s", a, b);
    const char *function = working == DTYPE_F32 ? FUNCTIONS[OP_MUL].f32 : FUNCTIONS[OP_MUL].f64;
    return call(formula, function, (const char *[]){a, b});
}

// A separate reciprocal lets the elements that have one divisor share it.
static const char *reciprocal_of_divisor(const Formula *formula, DType working, const char *divisor) {
    const char *reciprocal = constant_reciprocal(formula, working);
    if (!reciprocal && formula->fast_math && working == DTYPE_F32)
        return arena_printf(formula->arena, "fast_reciprocal(%s)", divisor);
    return reciprocal;
}

static const char *spell_in(const Formula *formula, DType working, const char *const *operands) {
    Arena *arena = formula->arena;
    Opcode code = formula->op->code;
    const char *a = operands[0], *b = operands[1];
    bool is_single = working == DTYPE_F32;
    if (comparison_symbol(code))
        return arena_printf(arena, "%s %s %s", a, comparison_symbol(code), b);
    switch (code) {
    case OP_ADD: return arena_printf(arena, "%s + %s", a, b);
    case OP_SUB: return arena_printf(arena, "%s - %s", a, b);
    case OP_MUL: return spell_product(formula, working, a, b);
    case OP_NEG: return arena_printf(arena, "-%s", a);
    case OP_ISNAN: return arena_printf(arena, "%s != %s", a, a);
    case OP_ISINF:
        return arena_printf(arena, "%s(%s) == infinity<%s>()", is_single ? "fabsf" : "fabs", a,
                            dtype_name(working));
    default: break;
    }
    const char *reciprocal = code == OP_DIV ? reciprocal_of_divisor(formula, working, b) : NULL;
    const Op *dividend = reciprocal ? constant_behind(operand(formula->op, 0)) : NULL;
    if (dividend && scalar_to_double(formula->dtype, dividend->bits) == 1)
        return reciprocal;
    if (reciprocal)
        return spell_product(formula, working, a, reciprocal);
    const FloatFunction *function = &FUNCTIONS[code];
    const char *single = formula->fast_math && function->fast_f32 ? function->fast_f32 : function->f32;
    return call(formula, is_single ? single : function->f64, operands);
}

bool has_16_bit_instruction(const Op *op) {
    bool is_basic = op->code == OP_ADD || op->code == OP_SUB || op->code == OP_MUL || op->code == OP_FMA;
    return is_basic && is_narrow_float(result(op, 0)->type.dtype);
}

const char *spell_float_arithmetic(const Formula *formula) {
    Arena *arena = formula->arena;
    const Op *op = formula->op;
    DType dtype = formula->dtype;
    if (has_16_bit_instruction(op)) {
        const char *function = arena_printf(arena, "%s_%s", opcode_name(op->code), dtype_name(dtype));
        return call(formula, function, formula->operands);
    }
    const char *operands[MAX_ARITY] = {0};
    for (int i = 0; i < op->operands.count; i++)
        operands[i] = widened(formula, i);
    const char *wide = spell_in(formula, dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32, operands);
    return narrowed(arena, result(op, 0)->type.dtype, wide);
}

static const char *spell_integer_as_float(const Formula *formula, DType to) {
    Arena *arena = formula->arena;
    const char *x = formula->operands[0];
    DType from = formula->dtype;
    IntegerRange range = integer_range(operand(formula->op, 0));
    // Only the instruction for 32-bit integers is fast.
    if (to != DTYPE_F64 && (dtype_bytes(from) == 1 || dtype_bytes(from) == 2) && from != DTYPE_BOOL)
        return narrowed(arena, to, arena_printf(arena, "small_to_f32(%s)", x));
    if (dtype_bytes(from) == 8 && lies_within(range, INT32_MIN, INT32_MAX))
        x = arena_printf(arena, "i32(%s)", x);
    // The other narrow floats overflow long before f32 starts to round.
    if ((to == DTYPE_BF16 || to == DTYPE_TF32 || to == DTYPE_F8E8M0) &&
        !lies_within(range, -(1 << 24), 1 << 24))
        return narrowed(arena, to,
                        arena_printf(arena, "round_to_odd(%s(%s))", from == DTYPE_U64 ? "u64" : "i64", x));
    return narrowed(arena, to, arena_printf(arena, "%s(%s)", to == DTYPE_F64 ? "f64" : "f32", x));
}

const char *spell_cast(const Formula *formula) {
    Arena *arena = formula->arena;
    DType from = formula->dtype, to = result(formula->op, 0)->type.dtype;
    if (from == to)
        return formula->operands[0];
    if (from == DTYPE_F8E8M0 && to == DTYPE_BF16)
        return call(formula, "f8e8m0_to_bf16", formula->operands);
    const char *x = widened(formula, 0);
    bool from_integer = dtype_is(from, KIND_INTEGER | KIND_BOOL);
    if (to == DTYPE_BOOL)
        return arena_printf(arena, "%s != 0", x);
    if (dtype_is(to, KIND_INTEGER))
        return arena_printf(arena, from_integer ? "%s(%s)" : "saturate_to<%s>(%s)", dtype_name(to), x);
    if (from_integer)
        return spell_integer_as_float(formula, to);
    if (from == DTYPE_F64)
        return narrowed(arena, to, arena_printf(arena, to == DTYPE_F32 ? "f32(%s)" : "round_to_odd(%s)", x));
    return to == DTYPE_F64 ? arena_printf(arena, "f64(%s)", x) : narrowed(arena, to, x);
}

// An f32 that any further rounding takes where it would have taken the first operand.
static const char *rounded_to_odd(const Formula *formula) {
    DType from = formula->dtype;
    const char *x = widened(formula, 0);
    if (dtype_is(from, KIND_INTEGER | KIND_BOOL))
        return arena_printf(formula->arena, "round_to_odd(%s(%s))", from == DTYPE_U64 ? "u64" : "i64", x);
    return from == DTYPE_F64 ? arena_printf(formula->arena, "round_to_odd(%s)", x) : x;
}

const char *spell_e2m1_cast(const Formula *formula) {
    if (formula->op->code == OP_TO_E2M1)
        return arena_printf(formula->arena, "f32_to_e2m1(%s)", rounded_to_odd(formula));
    return narrowed(formula->arena, result(formula->op, 0)->type.dtype,
                    call(formula, "e2m1_to_f32", formula->operands));
}

static const char *spell_rounded_cast(const Formula *formula, const char *mode) {
    DType from = formula->dtype, to = result(formula->op, 0)->type.dtype;
    if (is_narrow_float(to))
        return arena_printf(formula->arena, "f32_to_%s_%s(%s)", dtype_name(to), mode,
                            rounded_to_odd(formula));
    bool is_integer = dtype_is(from, KIND_INTEGER);
    if (!(is_integer ? dtype_bytes(from) >= dtype_bytes(to) : dtype_bytes(from) > dtype_bytes(to)))
        return spell_cast(formula); // which is exact
    return arena_printf(formula->arena, "__%s2%s_%s(%s)",
                        !is_integer         ? "double"
                        : from == DTYPE_U64 ? "ull"
                                            : "ll",
                        to == DTYPE_F32 ? "float" : "double", mode, formula->operands[0]);
}

const char *spell_rounded(const Formula *formula) {
    static const char *const MODES[ROUNDING_COUNT] = {"rn", "rz", "ru", "rd"};
    Opcode plain = without_rounding(formula->op->code);
    const char *mode = MODES[rounding_of(formula->op->code)];
    if (plain == OP_CAST)
        return spell_rounded_cast(formula, mode);
    bool is_single = formula->dtype == DTYPE_F32;
    const char *stem = plain == OP_FMA   ? (is_single ? "fmaf" : "fma")
                       : plain == OP_DIV ? (is_single ? "fdiv" : "ddiv")
                                         : (is_single ? "fsqrt" : "dsqrt");
    return call(formula, arena_printf(formula->arena, "__%s_%s", stem, mode), formula->operands);
}
