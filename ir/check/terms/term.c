#include "ir/check/terms/term.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/scalar.h"

Term unknown_term(void) {
    return (Term){.kind = TERM_UNKNOWN};
}

Term nothing_term(void) {
    return (Term){.kind = TERM_NOTHING};
}

Term integer_term(ExactInteger integer) {
    return (Term){.kind = TERM_LITERAL, .dtype = DTYPE_I64, .integer = integer};
}

Term real_term(double real) {
    return (Term){.kind = TERM_LITERAL, .dtype = DTYPE_F32, .real = real};
}

Term bool_term(bool truth) {
    return (Term){.kind = TERM_LITERAL, .dtype = DTYPE_BOOL, .integer = truth};
}

Term typed_constant(DType dtype, uint64_t bits) {
    return (Term){.kind = TERM_CONSTANT, .dtype = dtype, .bits = bits};
}

Term valueless_term(TermKind kind, DType dtype) {
    return (Term){.kind = kind, .dtype = dtype, .lacks_value = true};
}

Term value_term(Value *value) {
    return (Term){.kind = TERM_VALUE, .dtype = value->type.dtype, .value = value};
}

Term type_term(DType dtype) {
    return (Term){.kind = TERM_TYPE, .dtype = dtype, .lacks_value = dtype == DTYPE_UNKNOWN};
}

Term term_of_constant(Constant constant) {
    switch (constant.kind) {
    case CONSTANT_INTEGER: return integer_term(constant.integer);
    case CONSTANT_FLOAT: return real_term(constant.real);
    case CONSTANT_BOOL: return bool_term(constant.truth);
    default: return type_term(constant.dtype);
    }
}

Constant constant_of_term(Term term) {
    if (term.kind == TERM_TYPE)
        return (Constant){.kind = CONSTANT_TYPE, .dtype = term.dtype};
    if (term.dtype == DTYPE_BOOL)
        return (Constant){.kind = CONSTANT_BOOL, .truth = term.integer != 0};
    if (term.dtype == DTYPE_I64)
        return (Constant){.kind = CONSTANT_INTEGER, .integer = term.integer};
    return (Constant){.kind = CONSTANT_FLOAT, .real = term.real};
}

Term without_type(Term constant) {
    if (constant.kind != TERM_CONSTANT)
        return constant;
    if (constant.dtype == DTYPE_UNKNOWN)
        return unknown_term();
    Term literal = constant.dtype == DTYPE_BOOL ? bool_term(constant.bits)
                   : dtype_is(constant.dtype, KIND_INTEGER)
                       ? integer_term(exact_value(constant))
                       : real_term(scalar_to_double(constant.dtype, constant.bits));
    literal.lacks_value = constant.lacks_value;
    return literal;
}

bool is_known(Term term) {
    return (is_constant(term) || term.kind == TERM_TYPE) && !term.lacks_value;
}

bool is_true(Term term) {
    return is_constant(term) && is_known(term) && term.dtype == DTYPE_BOOL && exact_value(term);
}

bool is_false(Term term) {
    return is_constant(term) && is_known(term) && term.dtype == DTYPE_BOOL && !exact_value(term);
}

bool same_term(Term a, Term b) {
    if (a.kind != b.kind || a.dtype != b.dtype || a.lacks_value != b.lacks_value)
        return false;
    switch (a.kind) {
    case TERM_LITERAL: return a.dtype == DTYPE_F32 ? a.bits == b.bits : a.integer == b.integer;
    case TERM_CONSTANT: return a.bits == b.bits;
    case TERM_VALUE: return a.value == b.value;
    case TERM_VIEW: return a.view == b.view;
    case TERM_HELPER: return a.helper == b.helper;
    case TERM_TUPLE: return a.items == b.items;
    default: return true;
    }
}

bool same_constant(Constant a, Constant b) {
    return same_term(term_of_constant(a), term_of_constant(b));
}

ExactInteger exact_value(Term constant) {
    if (constant.kind == TERM_LITERAL)
        return constant.integer;
    if (dtype_is(constant.dtype, KIND_SIGNED))
        return scalar_to_int(constant.dtype, constant.bits);
    return constant.bits;
}

Type term_type(Term tile) {
    return tile.kind == TERM_VALUE ? tile.value->type : scalar_type(tile.dtype);
}

bool may_be(DType dtype, DTypeKind kinds) {
    return dtype == DTYPE_UNKNOWN || dtype_is(dtype, kinds);
}

bool dtypes_may_match(DType a, DType b) {
    return a == b || a == DTYPE_UNKNOWN || b == DTYPE_UNKNOWN;
}

bool extents_may_match(int a, int b) {
    return a == b || a == UNKNOWN_EXTENT || b == UNKNOWN_EXTENT;
}

bool shapes_may_match(Type a, Type b) {
    for (int axis = 0; a.rank == b.rank && axis < a.rank; axis++)
        if (!extents_may_match(a.shape[axis], b.shape[axis]))
            return false;
    return a.rank == b.rank;
}

static const char *dtype_text(DType dtype) {
    return dtype == DTYPE_UNKNOWN ? "?" : dtype_name(dtype);
}

const char *shape_text(Arena *arena, Type type) {
    Text text = {.arena = arena};
    for (int axis = 0; axis < type.rank; axis++) {
        text_append(&text, axis ? ", " : "");
        text_append(&text,
                    type.shape[axis] == UNKNOWN_EXTENT ? "?" : arena_printf(arena, "%d", type.shape[axis]));
    }
    return arena_printf(arena, "[%s]", text_string(&text));
}

const char *type_text(Arena *arena, Type type) {
    return arena_printf(arena, "%s%s", dtype_text(type.dtype), type.rank ? shape_text(arena, type) : "");
}

// The fewest digits that read back as the same number.
static const char *real_text(Arena *arena, double real) {
    if (isnan(real))
        return "nan";
    char *text = NULL;
    for (int digits = 6; digits <= 17 && (!text || strtod(text, NULL) != real); digits++)
        text = arena_printf(arena, "%.*g", digits, real);
    char *local_point = strchr(text, ',');
    if (local_point)
        *local_point = '.';
    return strpbrk(text, ".en") ? text : arena_printf(arena, "%s.0", text);
}

const char *constant_text(Arena *arena, Constant constant) {
    switch (constant.kind) {
    case CONSTANT_INTEGER:
        return constant.integer < 0 ? arena_printf(arena, "%" PRId64, (int64_t)constant.integer)
                                    : arena_printf(arena, "%" PRIu64, (uint64_t)constant.integer);
    case CONSTANT_FLOAT: return real_text(arena, constant.real);
    case CONSTANT_BOOL: return constant.truth ? "true" : "false";
    default: return dtype_name(constant.dtype);
    }
}

const char *term_text(Arena *arena, Term known) {
    return is_known(known) ? constant_text(arena, constant_of_term(without_type(known))) : "?";
}

const char *describe_term(Arena *arena, Term term) {
    switch (term.kind) {
    case TERM_LITERAL:
        if (term.dtype == DTYPE_BOOL)
            return "bool";
        if (term.lacks_value)
            return term.dtype == DTYPE_I64 ? "an integer constant" : "a float constant";
        return arena_printf(arena, "the %s %s", term.dtype == DTYPE_I64 ? "integer" : "float",
                            term_text(arena, term));
    case TERM_CONSTANT:
    case TERM_VALUE: return type_text(arena, term_type(term));
    case TERM_TYPE:
        return term.lacks_value ? "a type" : arena_printf(arena, "the type %s", dtype_name(term.dtype));
    case TERM_VIEW: return "an array";
    case TERM_TUPLE: return arena_printf(arena, "a tuple of %d", term.count);
    case TERM_LIST: return "a list";
    case TERM_STRING: return "a string";
    case TERM_HELPER: return arena_printf(arena, "the helper '%s'", term.helper->name);
    default: return "nothing";
    }
}
