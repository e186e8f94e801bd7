// What an expression stands for while a kernel is built: a constant, a tile, a type, a view and so on.
#ifndef TILEC_IR_CHECK_TERMS_TERM_H
#define TILEC_IR_CHECK_TERMS_TERM_H

#include "ir/check/module.h"

// `check` goes on without the values that it lacks. It builds IR, later dropped, in which these may stand.
#define DTYPE_UNKNOWN DTYPE_COUNT
enum { UNKNOWN_EXTENT = 0 };

typedef enum TermKind {
    TERM_ABSENT,  // an option that was not given, a result not yet returned
    TERM_UNKNOWN, // anything at all: what uses it is not checked
    TERM_NOTHING, // the result of a call that gives none
    TERM_LITERAL, // a constant without a type yet; `dtype` is the one that it falls back on: bool, i64 or f32
    TERM_CONSTANT, // a scalar with a type, which enters the IR only where it is used
    TERM_VALUE,
    TERM_TYPE,
    TERM_VIEW,
    TERM_TUPLE,
    TERM_LIST,
    TERM_STRING,
    TERM_HELPER,
} TermKind;

// How an f32 came by its type.
typedef enum Typing {
    TYPED_BY_CHOICE,
    TYPED_BY_DEFAULT,
    ROUNDED_BY_DEFAULT, // and in f64 it would have had another value
} Typing;

typedef struct Term Term;

struct Term {
    TermKind kind;
    DType dtype;      // of a literal, a constant, a value, a type, or the elements of a view
    bool lacks_value; // a literal or constant whose value is unknown
    uint8_t typing;   // a `Typing`
    int count;        // of `items`
    union {
        ExactInteger integer; // also a bool literal
        double real;
        uint64_t bits;
        Value *value;
        const struct View *view;
        const Term *items;
        const char *text;
        const HelperSyntax *helper;
    };
};

Term unknown_term(void);
Term nothing_term(void);
Term integer_term(ExactInteger integer);
Term real_term(double real);
Term bool_term(bool truth);
Term typed_constant(DType dtype, uint64_t bits);
Term valueless_term(TermKind kind, DType dtype);
Term value_term(Value *value);
Term type_term(DType dtype);

Term term_of_constant(Constant constant);
Constant constant_of_term(Term term); // of a known literal or type
Term without_type(Term constant);     // the literal of the same value

static inline bool is_constant(Term term) {
    return term.kind == TERM_LITERAL || term.kind == TERM_CONSTANT;
}

static inline bool is_tile(Term term) {
    return is_constant(term) || term.kind == TERM_VALUE;
}

bool is_known(Term term); // a constant or a type, with its value
bool is_true(Term term);  // a known bool
bool is_false(Term term);
bool same_term(Term a, Term b);
ExactInteger exact_value(Term constant); // of a known integer or bool
Type term_type(Term tile);

// These give the benefit of the doubt to what is unknown.
bool may_be(DType dtype, DTypeKind kinds);
bool dtypes_may_match(DType a, DType b);
bool extents_may_match(int a, int b);
bool shapes_may_match(Type a, Type b);

// For messages; what is unknown shows as '?'.
const char *shape_text(Arena *arena, Type type);
const char *type_text(Arena *arena, Type type);
const char *term_text(Arena *arena, Term known);    // "128", "f32"
const char *describe_term(Arena *arena, Term term); // "the integer 128", "f32[4]", "an array"

#endif
