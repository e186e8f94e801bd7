#include "ir/check/walk/assignment.h"

#include "ir/check/terms/convert.h"
#include "ir/check/terms/scope.h"
#include "ir/check/terms/typing.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/names.h"
#include "ir/check/walk/subscript.h"

ExprList target_names(const Statement *statement) {
    if (statement->target->kind == EXPR_TUPLE)
        return statement->target->items;
    return (ExprList){.items = (const Expr **)&statement->target, .count = 1};
}

static Term build_right_side(Builder *builder, const void *data) {
    const Statement *statement = data;
    Term term = build_expression(builder, statement->value);
    if (term.kind == TERM_NOTHING)
        reject(builder, "this call gives no value");
    int count = target_names(statement).count;
    if (statement->target->kind == EXPR_TUPLE && term.kind != TERM_UNKNOWN &&
        (term.kind != TERM_TUPLE || term.count != count))
        reject(builder, "expected a tuple of %d for the names on the left, but this is %s", count,
               describe_term(builder->arena, term));
    return term;
}

// One name of a statement, and its part of the right side.
typedef struct Assignee {
    const Statement *statement;
    const Expr *name;
    Term term;
} Assignee;

static Assignee target_at(const Statement *statement, Term right_side, int index) {
    bool is_part = statement->target->kind == EXPR_TUPLE && right_side.kind == TERM_TUPLE;
    return (Assignee){statement, target_names(statement).items[index],
                      is_part ? right_side.items[index] : right_side};
}

// A `var` is a run-time value even when it starts as a constant, unless a constant is being worked out.
static Term as_variable(Builder *builder, Term tile) {
    return builder->evaluating ? with_type(builder, tile) : run_time_term(builder, tile);
}

static Term initial_value(Builder *builder, const void *data) {
    const Assignee *target = data;
    if (target->term.kind == TERM_UNKNOWN)
        give_up(builder);
    if (!is_tile(target->term))
        reject(builder, "a 'var' holds a tile or a scalar; bind %s with 'let'",
               describe_term(builder->arena, target->term));
    return as_variable(builder, target->term);
}

void build_declaration(Builder *builder, const Statement *statement) {
    Term right_side = attempt(builder, statement->value->whole, build_right_side, statement);
    for (int i = 0; i < target_names(statement).count; i++) {
        Assignee target = target_at(statement, right_side, i);
        bool is_var = statement->kind == STATEMENT_VAR;
        declare_variable(builder, target.name->text, target.name->pos, is_var ? NULL : "declared with 'let'",
                         is_var ? attempt(builder, target.name->pos, initial_value, &target) : target.term);
    }
}

void build_constants(Builder *builder, const Statement *statement) {
    for (int i = 0; i < statement->constants.count; i++) {
        const Declaration *constant = statement->constants.items[i];
        declare_variable(builder, constant->name, constant->pos, "a constant",
                         evaluate_constant(builder, constant->value));
    }
}

static Variable *assignable_variable(Builder *builder, const Expr *name) {
    Variable *variable = find_variable(builder, name->text);
    if (variable && !variable->declared_as)
        return variable;
    while (name->kind == EXPR_SUBSCRIPT)
        name = name->left;
    point_at(builder, name->pos);
    Term term = read_name(builder, name->text);
    builder->reads = 0;
    if (term.kind == TERM_VIEW)
        reject(builder, "'%s' is an array; write to it with 'store' or 'scatter'", name->text);
    if (!variable)
        reject(builder, "'%s' cannot be assigned; 'var %s = %s;' makes a copy that can", name->text,
               name->text, name->text);
    complain(builder, "'%s' cannot be assigned: it is %s, not a 'var'", name->text, variable->declared_as);
    add_note(builder, variable->pos, "it is declared here");
    give_up(builder);
}

// `term` in the type and the shape of `old`, which is the variable or a part of it.
static Term fitted(Builder *builder, Term term, Term old, const char *noun, const Variable *variable) {
    if (is_tile(term) && term.kind != TERM_LITERAL && same_type(term_type(term), term_type(old)))
        return term;
    const char *what = arena_printf(builder->arena, "%s '%s'", noun, variable->name);
    term = convert_term(builder, term, old.dtype, what);
    if (!broadcasts_to(term_type(term), term_type(old)))
        reject(builder, "%s keeps its type %s, so it cannot take %s", what,
               describe_term(builder->arena, old), describe_term(builder->arena, term));
    return term_type(old).rank ? value_term(broadcast_term(builder, term, term_type(old), what)) : term;
}

static Term assigned_value(Builder *builder, const void *data) {
    const Assignee *target = data;
    const Variable *variable = assignable_variable(builder, target->name);
    Term old = variable->term, term = target->term;
    builder->reads |= variable->reads;
    if (old.kind == TERM_UNKNOWN)
        give_up(builder);
    const Path *path = follow_subscripts(builder, target->name, &old);
    if (target->statement->operation != TOKEN_ASSIGN)
        term = apply_operator(builder, target->statement->operation, old, term);
    term = fitted(builder, term, old, path ? "this part of" : "the variable", variable);
    return as_variable(builder, replace_along(builder, path, term));
}

void build_assignment(Builder *builder, const Statement *statement) {
    Term right_side = attempt(builder, statement->value->whole, build_right_side, statement);
    for (int i = 0; i < target_names(statement).count; i++) {
        Assignee target = target_at(statement, right_side, i);
        SourcePos pos = statement->target->kind == EXPR_TUPLE ? target.name->pos : statement->pos;
        Term term = attempt(builder, pos, assigned_value, &target);
        Variable *variable = find_variable(builder, target.name->text);
        // After a failure the old term still tells the type, but no longer the value.
        if (variable && !variable->declared_as && (term.kind != TERM_UNKNOWN || builder->evaluating))
            set_variable(builder, variable, term);
    }
}
