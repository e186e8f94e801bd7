#include "ir/check/signature/choices.h"

#include "ir/check/limits.h"
#include "ir/check/walk/expression.h"

typedef bool SymbolTest(const Symbol *symbol);

// The first name in the expression that stands for a symbol that passes the test. Helpers cannot see the
// signature, so the text shows all that an expression may read.
static const Expr *find_mention(const Signature *signature, const Expr *expr, SymbolTest *test) {
    for (; expr; expr = expr->left) {
        const Symbol *symbol = expr->kind == EXPR_NAME ? find_symbol(signature, expr->text) : NULL;
        const Expr *found = symbol && test(symbol) ? expr : find_mention(signature, expr->right, test);
        found = found ? found : find_mention(signature, expr->step, test);
        for (int i = 0; i < expr->items.count && !found; i++)
            found = find_mention(signature, expr->items.items[i], test);
        if (found)
            return found;
    }
    return NULL;
}

static bool is_any(const Symbol *symbol) {
    return symbol;
}

static bool follows_choice(const Symbol *symbol) {
    return symbol->follows_choice;
}

static const char *kind_of_candidate(Constant constant) {
    return constant.kind == CONSTANT_TYPE ? "a type" : constant.kind == CONSTANT_BOOL ? "a bool" : "a number";
}

static void add_candidate(Builder *builder, const Signature *signature, TuneAxis *choice, const Expr *expr) {
    const Expr *mention = find_mention(signature, expr, is_any);
    point_at(builder, mention ? mention->pos : expr->whole);
    if (mention) {
        complain(builder,
                 "a candidate cannot use '%s', only numbers and the file's constants; choose a factor, as in "
                 "'const R in [1, 2], %s = R * %s'",
                 mention->text, choice->name, mention->text);
        return;
    }
    Term term = evaluate_constant(builder, expr);
    if (!is_known(term))
        return;
    Constant value = constant_of_term(term);
    for (int i = 0; i < choice->values.count; i++)
        if (same_constant(choice->values.items[i], value))
            return;
    const char *wanted = kind_of_candidate(choice->values.count ? choice->values.items[0] : value);
    if (kind_of_candidate(value) != wanted)
        complain(builder, "this candidate is %s, but the first is %s", kind_of_candidate(value), wanted);
    VEC_PUSH(builder->arena, &choice->values, value);
}

// The part of its declaration that makes a parameter's type or shape follow a choice.
static const Expr *choice_in_type(const Signature *signature, const Declaration *syntax) {
    const Expr *found = find_mention(signature, syntax->type, follows_choice);
    for (int axis = 0; axis < syntax->extents.count && !found; axis++)
        found = find_mention(signature, syntax->extents.items[axis], follows_choice);
    return found;
}

static void spread_choices(Builder *builder, const Signature *signature) {
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < signature->symbols.count; i++) {
            Symbol *symbol = (Symbol *)signature->symbols.items[i];
            const Declaration *syntax = symbol->syntax;
            count_step(builder);
            if (!syntax || symbol->follows_choice)
                continue;
            changed |= symbol->follows_choice =
                syntax->candidates.count || choice_in_type(signature, syntax) ||
                (!syntax->is_array && find_mention(signature, syntax->value, follows_choice));
        }
    }
}

void read_choices(Builder *builder, Signature *signature) {
    int64_t combinations = 1;
    for (int i = 0; i < signature->syntax->constants.count; i++) {
        const Declaration *syntax = signature->syntax->constants.items[i];
        TuneAxis choice = {.name = syntax->name, .constant = find_symbol(signature, syntax->name)};
        if (combinations * syntax->candidates.count > MAX_COMBINATIONS)
            report_fatal(builder->compilation, syntax->pos, "the choices pass the limit of %d combinations",
                         MAX_COMBINATIONS);
        for (int j = 0; j < syntax->candidates.count; j++)
            add_candidate(builder, signature, &choice, syntax->candidates.items[j]);
        if (!choice.values.count)
            continue;
        combinations *= choice.values.count;
        VEC_PUSH(builder->arena, &signature->choices, choice);
    }
    if (!signature->choices.count)
        return;
    spread_choices(builder, signature);
    for (int i = 0; i < signature->parameters.count; i++) {
        const Declaration *syntax = signature->parameters.items[i]->syntax;
        const Expr *mention = choice_in_type(signature, syntax);
        if (!mention)
            continue;
        point_at(builder, mention->pos);
        complain(builder,
                 "%s of '%s' cannot depend on a choice, since the caller does not know which is taken",
                 mention == syntax->type ? "the type" : "an extent", syntax->name);
        add_note(builder, find_symbol(signature, mention->text)->pos, "'%s' is declared here", mention->text);
    }
}
