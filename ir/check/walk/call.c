#include "ir/check/walk/call.h"

#include <string.h>

#include "ir/check/builtins/builtin.h"
#include "ir/check/limits.h"
#include "ir/check/terms/scope.h"
#include "ir/check/terms/suggest.h"
#include "ir/check/terms/typing.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/statement.h"

const HelperSyntax *declared_helper(const Builder *builder, const char *name) {
    const HelperSyntax *helper = name_table_get(&builder->module->helpers_by_name, name);
    return helper && is_visible(builder->module, builder->cursor.pos, helper->pos) ? helper : NULL;
}

const HelperSyntax *find_helper(Builder *builder, const char *name) {
    const Variable *variable = find_variable(builder, name);
    if (variable && variable->term.kind == TERM_HELPER)
        return variable->term.helper;
    const HelperSyntax *helper = declared_helper(builder, name);
    // What is unknown may be a helper, as any parameter is while its own helper is checked alone.
    if (variable && variable->term.kind == TERM_UNKNOWN &&
        (!builder->binding || (!helper && !find_builtin(name).name)))
        give_up(builder);
    return helper;
}

// A helper may come round again with other helpers as its arguments, as in `twice(twice_of_f, x)`.
static bool repeats_call(const Frame *frame, const HelperSyntax *helper, const Term *arguments) {
    for (int i = 0; frame->helper == helper && i < helper->parameters.count; i++)
        if (arguments[i].kind == TERM_HELPER && !same_term(arguments[i], frame->arguments[i]))
            return false;
    return frame->helper == helper;
}

static void check_helper_call(Builder *builder, const HelperSyntax *helper, int count,
                              const Term *arguments) {
    int expected = helper->parameters.count;
    if (count != expected) {
        complain(builder, "'%s' takes %d argument%s, not %d", helper->name, expected,
                 expected == 1 ? "" : "s", count);
        add_note(builder, helper->pos, "it is declared here");
        give_up(builder);
    }
    for (const Frame *frame = builder->frame; frame->helper; frame = frame->outer)
        if (repeats_call(frame, helper, arguments))
            reject(builder, "'%s' calls itself, but helpers are inlined and cannot recurse; use a loop",
                   helper->name);
    if (builder->frame->inlining_depth == MAX_INLINING_DEPTH)
        report_fatal(builder->compilation, builder->cursor.pos,
                     "helpers call each other deeper than the limit of %d", MAX_INLINING_DEPTH);
}

Term inline_helper(Builder *builder, const HelperSyntax *helper, int count, const Term *arguments) {
    check_helper_call(builder, helper, count, arguments);
    SourcePos *call = ARENA_NEW(builder->arena, SourcePos);
    *call = builder->cursor.pos;
    Frame *frame = enter_frame(builder, false);
    frame->helper = helper;
    frame->arguments = arguments;
    frame->call = call->line ? call : NULL;
    frame->inlining_depth++;
    int scope = open_scope(builder);
    for (int i = 0; i < count; i++) {
        const Declaration *parameter = helper->parameters.items[i];
        declare_variable(builder, parameter->name, parameter->pos, "a parameter", arguments[i]);
    }
    Term result = build_function_body(builder, &helper->body, helper->end_pos);
    close_scope(builder, scope);
    leave_frame(builder);
    builder->cursor.pos = *call;
    return result;
}

static Term call_helper(Builder *builder, const HelperSyntax *helper, const Expr *call) {
    for (int i = 0; i < call->items.count; i++) {
        if (call->items.items[i]->kind == EXPR_OPTION) {
            point_at(builder, call->items.items[i]->pos);
            reject(builder, "a helper takes its arguments by position");
        }
    }
    Term arguments = build_items(builder, TERM_LIST, call->items);
    for (int i = 0; i < arguments.count; i++) {
        if (arguments.items[i].kind == TERM_NOTHING) {
            point_at(builder, call->items.items[i]->whole);
            reject(builder, "this call gives no value to pass");
        }
    }
    return inline_helper(builder, helper, arguments.count, arguments.items);
}

static Argument build_argument(Builder *builder, const Expr *expr) {
    if (expr->kind == EXPR_STRING)
        return (Argument){{.kind = TERM_STRING, .text = expr->text}, expr};
    if (expr->kind == EXPR_LIST)
        return (Argument){build_items(builder, TERM_LIST, expr->items), expr};
    return (Argument){build_expression(builder, expr), expr};
}

static const char *advice_on_option(Builder *builder, const Builtin *builtin, const char *name) {
    const char *habit = option_habit(builder->arena, name);
    Suggestion suggestion = {.wanted = name};
    for (int option = 0; option < OPTION_COUNT; option++)
        if (builtin->options & 1 << option)
            consider_name(&suggestion, option_name((Option)option));
    if (builtin->options && (habit || suggestion.best))
        return habit ? habit : suggestion_text(builder->arena, &suggestion);
    return arena_printf(builder->arena, "; it is called as '%s'", builtin_usage(builder->arena, builtin));
}

static Option find_option(Builder *builder, const Builtin *builtin, const Expr *given) {
    for (int option = 0; option < OPTION_COUNT; option++)
        if (builtin->options & 1 << option && !strcmp(option_name((Option)option), given->text))
            return (Option)option;
    point_at(builder, given->pos);
    reject(builder, "'%s' has no option '%s'%s", builtin->name, given->text,
           advice_on_option(builder, builtin, given->text));
}

static void add_option(Builder *builder, Call *call, Option option, const Expr *value) {
    if (call->options[option]) {
        point_at(builder, value->whole);
        reject(builder, "'%s' is given twice", option_name(option));
    }
    Argument *argument = call->options[option] = ARENA_NEW(builder->arena, Argument);
    *argument = option >= FIRST_WORD_OPTION ? (Argument){.expr = value} : build_argument(builder, value);
}

static void check_argument_count(Builder *builder, const Builtin *builtin, ExprList items) {
    int given = 0, wanted = builtin->argument_count;
    while (given < items.count && items.items[given]->kind != EXPR_OPTION)
        given++;
    for (int i = given; i < items.count; i++) {
        if (items.items[i]->kind != EXPR_OPTION) {
            point_at(builder, items.items[i]->whole);
            reject(builder, "an argument without a name cannot follow one with a name");
        }
    }
    bool axis_by_position = given == wanted + 1 && builtin->options & 1 << OPTION_AXIS;
    if (given != wanted && !axis_by_position && wanted != ANY_ARGUMENT_COUNT)
        reject(builder, "'%s' takes %d argument%s by position, not %d; it is called as '%s'", builtin->name,
               wanted, wanted == 1 ? "" : "s", given, builtin_usage(builder->arena, builtin));
}

static Term call_builtin(Builder *builder, Builtin builtin, const Expr *expr) {
    check_argument_count(builder, &builtin, expr->items);
    Call *call = ARENA_NEW(builder->arena, Call);
    *call = (Call){.builtin = builtin,
                   .expr = expr,
                   .arguments = ARENA_ARRAY(builder->arena, Argument, expr->items.count)};
    for (int i = 0; i < expr->items.count; i++) {
        const Expr *item = expr->items.items[i];
        if (item->kind == EXPR_OPTION)
            add_option(builder, call, find_option(builder, &builtin, item), item->left);
        else if (i == builtin.argument_count)
            add_option(builder, call, OPTION_AXIS, item);
        else
            call->arguments[call->count++] =
                !i && builtin.quotes_first ? (Argument){.expr = item} : build_argument(builder, item);
    }
    Term result = builtin.build(builder, call);
    if (result.typing != TYPED_BY_CHOICE || !call->count || call->arguments[0].term.typing == TYPED_BY_CHOICE)
        return result;
    // What rearranges or reduces a tile keeps the story of its type.
    Term *sources = ARENA_ARRAY(builder->arena, Term, call->count);
    for (int i = 0; i < call->count; i++)
        sources[i] = call->arguments[i].term;
    return inherit_typing(result, call->count, sources);
}

static const char *advice_on_function(Builder *builder, const char *name) {
    const HelperSyntax *elsewhere = name_table_get(&builder->module->helpers_by_name, name);
    if (elsewhere)
        return arena_printf(builder->arena, "; this file does not import %s, which has one",
                            elsewhere->pos.source->name);
    const Variable *variable = find_variable(builder, name);
    if (variable)
        return arena_printf(builder->arena, "; here '%s' is %s", name,
                            describe_term(builder->arena, variable->term));
    if (find_kernel(builder->module, name))
        return "; a kernel cannot be called, so move what it shares into a 'fn'";
    if (find_dtype(name) != DTYPE_UNKNOWN || value_habit(builder->arena, name))
        return "; a conversion is written as in 'x as f32'";
    const char *habit = function_habit(builder->arena, name);
    if (habit)
        return habit;
    Suggestion suggestion = {.wanted = name, .only_slips = true};
    consider_table(&suggestion, &builder->module->helpers_by_name);
    consider_builtins(&suggestion);
    return suggestion_text(builder->arena, &suggestion);
}

Term build_call(Builder *builder, const Expr *call) {
    const HelperSyntax *helper = find_helper(builder, call->text);
    if (helper)
        return call_helper(builder, helper, call);
    Builtin builtin = find_builtin(call->text);
    if (!builtin.name)
        reject(builder, "there is no function '%s'%s", call->text,
               will_be_shown(builder) ? advice_on_function(builder, call->text) : "");
    return call_builtin(builder, builtin, call);
}
