#include "ir/check/signature/attributes.h"

#include <stdlib.h>
#include <string.h>

#include "ir/check/builtins/builtin.h"
#include "ir/check/hints.h"
#include "ir/check/walk/expression.h"

static bool is_attribute(const Expr *attribute, const char *name) {
    return !strcmp(attribute->text, name);
}

// 90 for "sm_90" or "sm_90a"; 0 for what is no architecture.
static int architecture_number(const Expr *name) {
    if (name->kind != EXPR_NAME || strncmp(name->text, "sm_", 3) != 0)
        return 0;
    const char *digits = name->text + 3, *suffix = digits + strspn(digits, "0123456789");
    bool well_formed =
        (suffix - digits == 2 || suffix - digits == 3) && (!*suffix || (strchr("af", *suffix) && !suffix[1]));
    return well_formed ? (int)strtol(digits, NULL, 10) : 0;
}

// 0 when it is for all architectures.
static int hinted_architecture(const Expr *hint) {
    return hint->items.count ? architecture_number(hint->items.items[0]) : 0;
}

static const char *advice_on_entry(Builder *builder, const char *name, const Signature *tuned) {
    const char *habit = option_habit(builder->arena, name);
    Suggestion suggestion = {.wanted = name};
    for (int i = 0; i < HINT_INFO_COUNT; i++)
        consider_name(&suggestion, HINT_INFOS[i].name);
    if (tuned)
        consider_table(&suggestion, &tuned->symbols_by_name);
    if (habit || suggestion.best)
        return habit ? habit : suggestion_text(builder->arena, &suggestion);
    return "; the hints are warps, stages, cluster, occupancy and split";
}

typedef struct Attribute {
    const Expr *expr;
    Signature *signature;
} Attribute;

static void check_hint_names(Builder *builder, const Expr *hint) {
    Hints seen = {0};
    for (int i = hinted_architecture(hint) ? 1 : 0; i < hint->items.count; i++) {
        const Expr *entry = hint->items.items[i];
        point_at(builder, entry->pos);
        if (entry->kind != EXPR_OPTION)
            reject(builder, "expected %sa hint such as 'warps = 8'",
                   i ? "" : "an architecture such as sm_80, or ");
        const HintInfo *info = find_hint(entry->text);
        if (!info)
            reject(builder, "there is no hint '%s'%s", entry->text,
                   advice_on_entry(builder, entry->text, NULL));
        if ((*hint_field(&seen, info))++)
            reject(builder, "'%s' is given twice", entry->text);
    }
}

static int hint_value(Builder *builder, const HintInfo *info, const Expr *value) {
    Argument argument = {evaluate_constant(builder, value), value};
    return bounded_argument(builder, argument, 1, info->highest,
                            arena_printf(builder->arena, "'%s'", info->name));
}

static TuneAxis read_tune_axis(Builder *builder, const Signature *signature, const Expr *entry) {
    point_at(builder, entry->pos);
    if (entry->kind != EXPR_OPTION || entry->left->kind != EXPR_LIST || !entry->left->items.count)
        reject(builder, "expected a name and the values to try, as in 'TM = [64, 128]'");
    const Symbol *symbol = find_symbol(signature, entry->text);
    TuneAxis axis = {.name = entry->text,
                     .constant = symbol && symbol->kind == SYMBOL_CONSTANT ? symbol : NULL};
    const HintInfo *hint = find_hint(axis.name);
    if (!axis.constant && !hint)
        reject(builder, "'%s' is neither a tunable constant of '%s' nor a hint%s", axis.name, signature->name,
               advice_on_entry(builder, axis.name, signature));
    for (int i = 0; i < signature->tune.count; i++)
        if (!strcmp(signature->tune.items[i].name, axis.name))
            reject(builder, "'%s' is given twice", axis.name);
    for (int i = 0; i < entry->left->items.count; i++) {
        const Expr *value = entry->left->items.items[i];
        Term term = axis.constant ? evaluate_constant(builder, value)
                                  : integer_term(hint_value(builder, hint, value));
        if (is_known(term))
            VEC_PUSH(builder->arena, &axis.values, constant_of_term(term));
    }
    return axis;
}

static Term read_attribute(Builder *builder, const void *data) {
    const Expr *expr = ((const Attribute *)data)->expr;
    Signature *signature = ((const Attribute *)data)->signature;
    if (is_attribute(expr, "fast_math")) {
        if (expr->kind == EXPR_CALL)
            reject(builder, "'@fast_math' takes no arguments");
    } else if (!is_attribute(expr, "hint") && !is_attribute(expr, "tune")) {
        reject(builder, "there is no attribute '@%s'; there are '@fast_math', '@hint' and '@tune'",
               expr->text);
    } else if (expr->kind != EXPR_CALL) {
        reject(builder, "'@%s' needs arguments in parentheses", expr->text);
    } else if (is_attribute(expr, "hint")) {
        check_hint_names(builder, expr);
    } else {
        for (int i = 0; i < expr->items.count; i++) {
            TuneAxis axis = read_tune_axis(builder, signature, expr->items.items[i]);
            VEC_PUSH(builder->arena, &signature->tune, axis);
        }
    }
    return nothing_term();
}

void read_attributes(Builder *builder, Signature *signature) {
    ExprList attributes = signature->syntax->attributes;
    for (int i = 0; i < attributes.count; i++)
        attempt(builder, attributes.items[i]->pos, read_attribute,
                &(Attribute){attributes.items[i], signature});
}

// The values for other architectures are checked too, so that a mistake shows on any machine.
static Term apply_hint(Builder *builder, const void *data) {
    const Expr *hint = data;
    int architecture = hinted_architecture(hint);
    for (int i = architecture ? 1 : 0; i < hint->items.count; i++) {
        const HintInfo *info = find_hint(hint->items.items[i]->text);
        int value = hint_value(builder, info, hint->items.items[i]->left);
        if (!architecture || architecture == builder->binding->request.architecture)
            *hint_field(&builder->cursor.kernel->hints, info) = value;
    }
    return nothing_term();
}

static void apply_hints(Builder *builder, ExprList attributes, bool for_one_architecture) {
    for (int i = 0; i < attributes.count; i++)
        if (is_attribute(attributes.items[i], "hint") &&
            (hinted_architecture(attributes.items[i]) != 0) == for_one_architecture)
            attempt(builder, attributes.items[i]->pos, apply_hint, attributes.items[i]);
}

void apply_attributes(Builder *builder) {
    ExprList attributes = builder->binding->signature->syntax->attributes;
    for (int i = 0; i < attributes.count; i++)
        builder->cursor.kernel->fast_math |= is_attribute(attributes.items[i], "fast_math");
    apply_hints(builder, attributes, false);
    apply_hints(builder, attributes, true);
}
