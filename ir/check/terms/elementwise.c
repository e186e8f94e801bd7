#include "ir/check/terms/elementwise.h"

#include "ir/arithmetic/arithmetic.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/literals.h"
#include "ir/check/terms/typing.h"
#include "ir/scalar.h"

static const struct {
    DTypeKind kinds;
    bool is_math;
} RULES[OP_COUNT] = {
#define OP(id, name, flags)
#define ELEMENTWISE(id, name, arity, kinds, flags) [OP_##id] = {kinds, false},
#define MATH(id, name, arity, ...) [OP_##id] = {KIND_NUMBER | KIND_BOOL, true},
#include "ir/ops.def"
};

bool is_builtin_opcode(Opcode code) {
    return RULES[code].is_math || opcode_has(code, OP_BUILTIN);
}

static Term fold_typed(Opcode code, DType result_dtype, const Term *operands) {
    DType dtypes[MAX_ARITY];
    uint64_t bits[MAX_ARITY];
    for (int i = 0; i < elementwise_arity(code); i++) {
        if (operands[i].lacks_value || result_dtype == DTYPE_UNKNOWN)
            return valueless_term(TERM_CONSTANT, result_dtype);
        dtypes[i] = operands[i].dtype;
        bits[i] = operands[i].bits;
    }
    return typed_constant(result_dtype, scalar_apply(code, result_dtype, dtypes, bits));
}

Term apply_typed(Builder *builder, Opcode code, DType result_dtype, const Term *operands) {
    int arity = elementwise_arity(code);
    Type type = term_type(operands[0]);
    bool all_constant = true;
    for (int i = 0; i < arity; i++) {
        type = broadcast_shapes(builder, type, term_type(operands[i]));
        all_constant &= is_constant(operands[i]);
    }
    if (all_constant)
        return fold_typed(code, result_dtype, operands);
    Value *values[MAX_ARITY];
    for (int i = 0; i < arity; i++)
        values[i] = broadcast_term(builder, operands[i], type, "an operand");
    return value_term(
        insert_value(&builder->cursor, code, type_with_dtype(type, result_dtype), arity, values));
}

static bool are_literals(int count, const Term *operands) {
    for (int i = 0; i < count; i++)
        if (operands[i].kind != TERM_LITERAL)
            return false;
    return true;
}

static const char *operand_of(Builder *builder, const char *name) {
    return arena_printf(builder->arena, "an operand of '%s'", name);
}

// A bool may stand for a number, as long as another operand is one.
static void check_operands(Builder *builder, Opcode code, const char *name, const Term *operands) {
    DTypeKind kinds = RULES[code].kinds;
    for (int i = 0; i < elementwise_arity(code); i++)
        if (operands[i].kind == TERM_UNKNOWN)
            give_up(builder);
    for (int i = 0; i < elementwise_arity(code); i++) {
        bool promotes = code != OP_SHL && code != OP_SHR;
        if (!is_tile(operands[i]) || !may_be(operands[i].dtype, kinds | (promotes ? KIND_BOOL : 0)))
            expect_kind(builder, operands[i], kinds & KIND_FLOAT ? KIND_NUMBER : kinds,
                        operand_of(builder, name));
    }
}

DType math_dtype(Builder *builder, int count, const Term *operands) {
    for (int i = 0; i < count; i++)
        if (operands[i].kind != TERM_LITERAL && may_be(operands[i].dtype, KIND_FLOAT))
            return common_dtype(builder, count, operands);
    return DTYPE_F32;
}

static Term apply_shift(Builder *builder, Opcode code, Term input, Term count) {
    input = adopt_type(builder, input, input.kind == TERM_LITERAL ? count.dtype : input.dtype);
    if (count.kind == TERM_LITERAL) {
        bool fits = input.dtype == DTYPE_UNKNOWN || integer_fits(count.integer, input.dtype);
        count = cast_term(builder, count, fits ? input.dtype : DTYPE_I64);
    }
    return apply_typed(builder, code, input.dtype, (Term[]){input, count});
}

Term apply_elementwise(Builder *builder, Opcode code, const char *name, const Term *operands) {
    int arity = elementwise_arity(code);
    check_operands(builder, code, name, operands);
    bool literals = are_literals(arity, operands);
    if ((code == OP_SHL || code == OP_SHR) && !literals)
        return apply_shift(builder, code, operands[0], operands[1]);
    DType dtype =
        RULES[code].is_math ? math_dtype(builder, arity, operands) : common_dtype(builder, arity, operands);
    if (!may_be(dtype, RULES[code].kinds))
        reject(builder,
               "'%s' does no arithmetic on bools; convert with 'as i32', or use '&', '|', '^' or '!'", name);
    if (literals && (!RULES[code].is_math || builder->in_const)) {
        Term folded = fold_literals(builder, code, dtype, arity, operands);
        if (folded.kind != TERM_ABSENT)
            return folded;
    }
    Term converted[MAX_ARITY];
    for (int i = 0; i < arity; i++)
        converted[i] = adopt_type(builder, operands[i], dtype);
    Term result = apply_typed(builder, code, opcode_has(code, OP_GIVES_BOOL) ? DTYPE_BOOL : dtype, converted);
    return typing_after(result, code, operands);
}

Term apply_unary(Builder *builder, Opcode code, Term input) {
    return apply_elementwise(builder, code, opcode_name(code), (Term[MAX_ARITY]){input});
}

Term apply_binary(Builder *builder, Opcode code, Term left, Term right) {
    return apply_elementwise(builder, code, opcode_name(code), (Term[MAX_ARITY]){left, right});
}

static Term choose_literal(Builder *builder, const Term *operands, DType dtype) {
    Term chosen = operands[is_true(operands[0]) ? 1 : 2];
    if (operands[0].lacks_value)
        return valueless_term(TERM_LITERAL, dtype);
    if (chosen.dtype == dtype)
        return chosen;
    return without_type(cast_term(builder, chosen, dtype == DTYPE_F32 ? DTYPE_F64 : dtype));
}

Term apply_where(Builder *builder, Term condition, Term chosen, Term other) {
    Term operands[] = {expect_kind(builder, condition, KIND_BOOL, "the condition of 'where'"),
                       expect_tile(builder, chosen, "a choice of 'where'"),
                       expect_tile(builder, other, "a choice of 'where'")};
    DType dtype = common_dtype(builder, 2, operands + 1);
    if (are_literals(COUNT_OF(operands), operands))
        return choose_literal(builder, operands, dtype);
    operands[0] = with_type(builder, condition);
    operands[1] = adopt_type(builder, chosen, dtype);
    operands[2] = adopt_type(builder, other, dtype);
    if (!is_known(condition) || (is_constant(chosen) && is_constant(other)))
        return inherit_typing(apply_typed(builder, OP_WHERE, dtype, operands), 2, (Term[]){chosen, other});
    Type shape = broadcast_shapes(builder, term_type(chosen), term_type(other));
    return value_term(broadcast_term(builder, operands[is_true(condition) ? 1 : 2], shape, "a choice"));
}

Term apply_clamp(Builder *builder, Term input, Term lowest, Term highest) {
    Term operands[] = {input, lowest, highest};
    for (int i = 0; i < COUNT_OF(operands); i++)
        expect_kind(builder, operands[i], KIND_NUMBER | KIND_BOOL, "an operand of 'clamp'");
    DType dtype = common_dtype(builder, COUNT_OF(operands), operands);
    if (!are_literals(COUNT_OF(operands), operands))
        input = inherit_typing(adopt_type(builder, input, dtype), COUNT_OF(operands), operands);
    return apply_binary(builder, OP_MINIMUM, apply_binary(builder, OP_MAXIMUM, input, lowest), highest);
}

Term negate_condition(Builder *builder, Term condition) {
    if (condition.kind == TERM_VALUE && is_defined_by(condition.value, OP_NOT))
        return value_term(operand(condition.value->op, 0));
    return apply_unary(builder, OP_NOT, condition);
}

Term saturate_to_i64(Builder *builder, Term integer) {
    if (integer.dtype == DTYPE_U64 || integer.kind == TERM_LITERAL)
        integer = apply_binary(builder, OP_MINIMUM, integer, integer_term(INT64_MAX));
    return cast_term(builder, integer, DTYPE_I64);
}
