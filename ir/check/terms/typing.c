#include "ir/check/terms/typing.h"

#include <math.h>

#include "ir/arithmetic/arithmetic.h"
#include "ir/scalar.h"

static bool is_rounded(Term term) {
    if (term.kind == TERM_LITERAL)
        return term.dtype == DTYPE_F32 && !term.lacks_value && !isnan(term.real) &&
               scalar_to_double(DTYPE_F32, scalar_from_double(DTYPE_F32, term.real)) != term.real;
    return term.typing == ROUNDED_BY_DEFAULT;
}

static bool chooses_type(Term term) {
    bool has_type = term.kind == TERM_CONSTANT || term.kind == TERM_VALUE || term.kind == TERM_TYPE ||
                    term.kind == TERM_VIEW;
    return has_type && term.typing == TYPED_BY_CHOICE && may_be(term.dtype, KIND_FLOAT | KIND_STORAGE);
}

Term inherit_typing(Term result, int count, const Term *sources) {
    if (result.dtype != DTYPE_F32 || (result.kind != TERM_CONSTANT && result.kind != TERM_VALUE))
        return result;
    bool chosen = false, rounded = false;
    for (int i = 0; i < count; i++) {
        chosen |= chooses_type(sources[i]);
        rounded |= is_rounded(sources[i]);
    }
    result.typing = chosen ? TYPED_BY_CHOICE : rounded ? ROUNDED_BY_DEFAULT : TYPED_BY_DEFAULT;
    return result;
}

static double real_value(Term constant) {
    Term literal = without_type(constant);
    return literal.dtype == DTYPE_F32 ? literal.real : (double)literal.integer;
}

// At run time, sums and products of exact numbers, as in `i * 0.5`, get the benefit of the doubt.
static bool rounds(Term result, Opcode code, const Term *operands) {
    static const DType DOUBLES[MAX_ARITY] = {DTYPE_F64, DTYPE_F64, DTYPE_F64};
    int exponent;
    if (is_known(result)) {
        uint64_t bits[MAX_ARITY] = {0};
        for (int i = 0; i < elementwise_arity(code); i++)
            bits[i] = scalar_from_double(DTYPE_F64, real_value(operands[i]));
        double exact = scalar_to_double(DTYPE_F64, scalar_apply(code, DTYPE_F64, DOUBLES, bits));
        return !isnan(exact) && exact != real_value(result);
    }
    if (code == OP_DIV && is_known(operands[1]))
        return fabs(frexp(real_value(operands[1]), &exponent)) != 0.5;
    return opcode_has(code, OP_COSTLY) && code != OP_MOD && !result.lacks_value &&
           !(code == OP_DIV && operands[1].lacks_value);
}

Term typing_after(Term result, Opcode code, const Term *operands) {
    result = inherit_typing(result, elementwise_arity(code), operands);
    if (result.typing == TYPED_BY_DEFAULT && rounds(result, code, operands))
        result.typing = ROUNDED_BY_DEFAULT;
    return result;
}

void warn_if_rounded(Builder *builder, Term widened) {
    if (widened.typing == ROUNDED_BY_DEFAULT)
        warn(builder,
             "a value that was rounded to f32, only because nothing gave it a type, becomes f64 here; "
             "give it f64 from the start, as in '2.0 as f64', or write 'as f32' if that is meant");
}
