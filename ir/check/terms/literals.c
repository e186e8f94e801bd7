#include "ir/check/terms/literals.h"

#include "ir/check/terms/convert.h"
#include "ir/scalar.h"

enum { WIDEST_SHIFT = 65 }; // moves every bit of any integer out of range

static _Noreturn void reject_overflow(Builder *builder) {
    reject(builder,
           "this constant lies outside -2^63 to 2^64 - 1; give an operand a type with 'as' to make it wrap");
}

static ExactInteger multiply(Builder *builder, ExactInteger a, ExactInteger b) {
    ExactInteger limit = (ExactInteger)1 << (WIDEST_SHIFT + 1);
    if (a && (b < 0 ? -b : b) > limit / (a < 0 ? -a : a))
        reject_overflow(builder);
    return a * b;
}

static ExactInteger floor_divide(ExactInteger a, ExactInteger b) {
    return b ? a / b - (a % b && (a < 0) != (b < 0)) : 0;
}

static ExactInteger shift_factor(ExactInteger count) {
    return (ExactInteger)1 << (count < 0 || count > WIDEST_SHIFT ? WIDEST_SHIFT : (int)count);
}

static ExactInteger next_power_of_two(ExactInteger a) {
    ExactInteger power = 1;
    while (power < a)
        power *= 2;
    return power;
}

static bool fold_integers(Builder *builder, Opcode code, const ExactInteger *operands, ExactInteger *folded) {
    ExactInteger a = operands[0], b = operands[1];
    switch (code) {
    case OP_ADD: *folded = a + b; break;
    case OP_SUB: *folded = a - b; break;
    case OP_MUL: *folded = multiply(builder, a, b); break;
    case OP_FMA: *folded = multiply(builder, a, b) + operands[2]; break;
    case OP_DIV: *folded = floor_divide(a, b); break;
    case OP_CDIV: *folded = -floor_divide(-a, b); break;
    case OP_MOD: *folded = b ? a - floor_divide(a, b) * b : 0; break;
    case OP_NEG: *folded = -a; break;
    case OP_AND: *folded = a & b; break;
    case OP_OR: *folded = a | b; break;
    case OP_XOR: *folded = a ^ b; break;
    case OP_NOT: *folded = ~a; break;
    case OP_SHL: *folded = b < 0 ? 0 : multiply(builder, a, shift_factor(b)); break;
    case OP_SHR: *folded = floor_divide(a, shift_factor(b)); break;
    case OP_EQ: *folded = a == b; break;
    case OP_NE: *folded = a != b; break;
    case OP_LT: *folded = a < b; break;
    case OP_LE: *folded = a <= b; break;
    case OP_MAXIMUM: *folded = a > b ? a : b; break;
    case OP_MINIMUM: *folded = a < b ? a : b; break;
    case OP_ABS: *folded = a < 0 ? -a : a; break;
    case OP_NEXT_POW2: *folded = next_power_of_two(a); break;
    case OP_TRUNC:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND: *folded = a; break;
    default: return false;
    }
    return true;
}

static Term fold_reals(Builder *builder, Opcode code, int count, const Term *literals) {
    static const DType DOUBLES[MAX_ARITY] = {DTYPE_F64, DTYPE_F64, DTYPE_F64};
    uint64_t operands[MAX_ARITY] = {0};
    for (int i = 0; i < count; i++)
        operands[i] = cast_term(builder, literals[i], DTYPE_F64).bits;
    DType dtype = opcode_has(code, OP_GIVES_BOOL) ? DTYPE_BOOL : DTYPE_F64;
    return without_type(typed_constant(dtype, scalar_apply(code, dtype, DOUBLES, operands)));
}

Term fold_literals(Builder *builder, Opcode code, DType dtype, int count, const Term *literals) {
    bool gives_bool = opcode_has(code, OP_GIVES_BOOL) || dtype == DTYPE_BOOL;
    ExactInteger operands[MAX_ARITY] = {0}, folded;
    for (int i = 0; i < count; i++) {
        if (literals[i].lacks_value)
            return valueless_term(TERM_LITERAL, gives_bool ? DTYPE_BOOL : dtype);
        operands[i] = literals[i].integer;
    }
    if (dtype == DTYPE_F32)
        return fold_reals(builder, code, count, literals);
    if (!fold_integers(builder, code, operands, &folded))
        return (Term){.kind = TERM_ABSENT};
    if (folded < INT64_MIN || folded > UINT64_MAX)
        reject_overflow(builder);
    return gives_bool ? bool_term(folded & 1) : integer_term(folded);
}
