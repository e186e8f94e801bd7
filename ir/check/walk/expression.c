#include "ir/check/walk/expression.h"

#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/walk/call.h"
#include "ir/check/walk/names.h"
#include "ir/check/walk/subscript.h"

static const struct {
    Opcode code;
    bool swaps, takes_bools;
} OPERATORS[TOKEN_KIND_COUNT] = {
    [TOKEN_PLUS] = {.code = OP_ADD},
    [TOKEN_MINUS] = {.code = OP_SUB},
    [TOKEN_STAR] = {.code = OP_MUL},
    [TOKEN_SLASH] = {.code = OP_DIV},
    [TOKEN_PERCENT] = {.code = OP_MOD},
    [TOKEN_SHIFT_LEFT] = {.code = OP_SHL},
    [TOKEN_SHIFT_RIGHT] = {.code = OP_SHR},
    [TOKEN_AMPERSAND] = {.code = OP_AND},
    [TOKEN_CARET] = {.code = OP_XOR},
    [TOKEN_BAR] = {.code = OP_OR},
    [TOKEN_EQUAL] = {.code = OP_EQ},
    [TOKEN_NOT_EQUAL] = {.code = OP_NE},
    [TOKEN_LESS] = {.code = OP_LT},
    [TOKEN_LESS_EQUAL] = {.code = OP_LE},
    [TOKEN_GREATER] = {.code = OP_LT, .swaps = true},
    [TOKEN_GREATER_EQUAL] = {.code = OP_LE, .swaps = true},
    [TOKEN_AND] = {.code = OP_AND, .takes_bools = true},
    [TOKEN_OR] = {.code = OP_OR, .takes_bools = true},
};

static Term compare_types(TokenKind operation, Term left, Term right) {
    if (left.lacks_value || right.lacks_value)
        return valueless_term(TERM_LITERAL, DTYPE_BOOL);
    return bool_term((left.dtype == right.dtype) == (operation == TOKEN_EQUAL));
}

Term apply_operator(Builder *builder, TokenKind operation, Term left, Term right) {
    if (operation == TOKEN_AT)
        return multiply_matrices(builder, left, right, (Term){.kind = TERM_ABSENT});
    if (left.kind == TERM_TYPE && right.kind == TERM_TYPE &&
        (operation == TOKEN_EQUAL || operation == TOKEN_NOT_EQUAL))
        return compare_types(operation, left, right);
    if (OPERATORS[operation].takes_bools) {
        const char *what = operation == TOKEN_AND ? "an operand of '&&'" : "an operand of '||'";
        expect_kind(builder, left, KIND_BOOL, what);
        expect_kind(builder, right, KIND_BOOL, what);
    }
    bool swaps = OPERATORS[operation].swaps;
    return apply_elementwise(builder, OPERATORS[operation].code, token_spelling(operation),
                             (Term[]){swaps ? right : left, swaps ? left : right});
}

typedef struct Operation {
    TokenKind operation;
    Term left, right;
} Operation;

static Term run_operation(Builder *builder, const void *data) {
    const Operation *operation = data;
    return apply_operator(builder, operation->operation, operation->left, operation->right);
}

// A long sum leans to the left. Going down that side in a loop keeps it from counting as nesting.
static Term build_binary(Builder *builder, const Expr *expr) {
    int count = 0;
    for (const Expr *link = expr; link->kind == EXPR_BINARY; link = link->left)
        count++;
    const Expr **chain = ARENA_ARRAY(builder->arena, const Expr *, count);
    for (int i = count - 1; i >= 0; i--, expr = expr->left)
        chain[i] = expr;
    Operation operation = {.left = build_expression(builder, expr)};
    for (int i = 0; i < count; i++) {
        operation.operation = chain[i]->operation;
        operation.right = build_expression(builder, chain[i]->right);
        operation.left = attempt(builder, chain[i]->pos, run_operation, &operation);
        if (i + 1 < count)
            observe_term(builder, chain[i]->pos, &operation.left);
    }
    return operation.left;
}

static Term build_unary(Builder *builder, const Expr *expr) {
    Term input = build_expression(builder, expr->left);
    if (expr->operation == TOKEN_BANG)
        expect_kind(builder, input, KIND_BOOL, "the operand of '!'");
    return apply_elementwise(builder, expr->operation == TOKEN_MINUS ? OP_NEG : OP_NOT,
                             token_spelling(expr->operation), &input);
}

static Term build_cast(Builder *builder, const Expr *expr) {
    Term input = build_expression(builder, expr->left);
    Term type = build_expression(builder, expr->right);
    expect_tile(builder, input, "what 'as' converts");
    DType dtype = expect_type(builder, (Argument){type, expr->right});
    point_at(builder, expr->pos);
    Term cast = cast_term(builder, input, dtype);
    cast.typing = TYPED_BY_CHOICE;
    return cast;
}

Term build_items(Builder *builder, TermKind kind, ExprList items) {
    Term *terms = ARENA_ARRAY(builder->arena, Term, items.count);
    for (int i = 0; i < items.count; i++)
        terms[i] = build_expression(builder, items.items[i]);
    return (Term){.kind = kind, .count = items.count, .items = terms};
}

static Term build_tuple(Builder *builder, const Expr *expr) {
    Term tuple = build_items(builder, TERM_TUPLE, expr->items);
    for (int i = 0; i < tuple.count; i++) {
        if (tuple.items[i].kind == TERM_TUPLE || tuple.items[i].kind == TERM_NOTHING) {
            point_at(builder, expr->items.items[i]->whole);
            reject(builder, "a tuple cannot hold %s", describe_term(builder->arena, tuple.items[i]));
        }
    }
    return tuple;
}

static Term build_by_kind(Builder *builder, const void *data) {
    const Expr *expr = data;
    switch (expr->kind) {
    case EXPR_INTEGER: return integer_term(expr->integer);
    case EXPR_FLOAT: return real_term(expr->real);
    case EXPR_BOOL: return bool_term(expr->integer);
    case EXPR_NAME: return read_name(builder, expr->text);
    case EXPR_UNARY: return build_unary(builder, expr);
    case EXPR_BINARY: return build_binary(builder, expr);
    case EXPR_CAST: return build_cast(builder, expr);
    case EXPR_CALL: return build_call(builder, expr);
    case EXPR_SUBSCRIPT: return build_subscript(builder, expr);
    case EXPR_TUPLE: return build_tuple(builder, expr);
    case EXPR_STRING:
        reject(builder, "a string can be only an argument of 'print', 'assert' or 'static_assert'");
    case EXPR_LIST:
        reject(builder, "a list can be only the shape or the index that a built-in takes%s",
               builder->frame->defining ? "; a choice is written 'NAME in [..]'" : "");
    case EXPR_NONE:
        reject(builder, "'none' can only add an axis to a tile, as in 't[:, none]', or be an array's "
                        "default; 'present(x)' tells whether such an array was passed");
    default: reject(builder, "expected an expression");
    }
}

Term build_expression(Builder *builder, const Expr *expr) {
    Reads outer = builder->reads;
    builder->reads = 0;
    descend(builder);
    Term term = attempt(builder, expr->pos, build_by_kind, expr);
    observe_term(builder, expr->pos, &term);
    ascend(builder);
    builder->reads |= outer;
    return term;
}

Region *build_aside(Builder *builder, const Expr *expr, Term *term) {
    Cursor cursor = builder->cursor;
    Region *aside = builder->cursor.region = add_region(cursor.kernel, NULL);
    *term = build_expression(builder, expr);
    builder->cursor = cursor;
    return aside;
}

static Term evaluate_in_place(Builder *builder, const void *data) {
    bool evaluating = builder->evaluating, in_const = builder->in_const;
    builder->evaluating = builder->in_const = true;
    Term term;
    Region *aside = build_aside(builder, data, &term);
    builder->evaluating = evaluating;
    builder->in_const = in_const;
    FOR_EACH_NESTED_OP (op, aside)
        if (opcode_has(op->code, OP_WRITES | OP_OBSERVED))
            reject(builder, "working out a constant cannot %s",
                   op->code == OP_PRINT ? "print" : "have effects at run time");
    if (term.kind == TERM_VALUE && !term.value->type.rank && builder->in_body)
        reject(builder,
               "this is known only at run time; use 'let', or the kernel's 'const' clause if it follows from "
               "extents and scalars");
    if (!is_constant(term) && term.kind != TERM_TYPE && term.kind != TERM_UNKNOWN)
        reject(builder,
               "a constant is an integer, a float, a bool or an element type known before the kernel runs, "
               "not %s",
               describe_term(builder->arena, term));
    return without_type(term);
}

Term evaluate_constant(Builder *builder, const Expr *expr) {
    return attempt(builder, expr->whole, evaluate_in_place, expr);
}
