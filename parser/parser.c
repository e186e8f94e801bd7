// Feeds tokens to the grammar and makes the nodes of the tree.
#include <math.h>

#include "parser/actions.h"

enum { LONGEST_QUOTE = 200 };

static const Token *first_token(const Parser *parser, Span span) {
    return &parser->tokens.items[span.first];
}

const Token *read_token(Parser *parser, Span *span) {
    int index = parser->next < parser->tokens.count ? parser->next++ : parser->tokens.count - 1;
    const Token *token = &parser->tokens.items[index];
    *span = (Span){index, index};
    if (token->problem)
        report_error(parser->compilation, token->pos, "%s", token->problem);
    return token;
}

static void cover(const Parser *parser, Expr *expr, Span whole) {
    const Token *first = first_token(parser, whole), *last = &parser->tokens.items[whole.last];
    expr->offset = first->offset;
    expr->bytes = last->offset + last->bytes - first->offset;
    expr->whole = first->pos;
    expr->whole.length = last->pos.line == first->pos.line
                             ? last->pos.column + last->pos.length - first->pos.column
                             : expr->bytes;
}

static Expr *new_expr(Parser *parser, ExprKind kind, Span whole, Span anchor) {
    Expr *expr = ARENA_NEW(&parser->compilation->arena, Expr);
    expr->kind = kind;
    expr->pos = first_token(parser, anchor)->pos;
    cover(parser, expr, whole);
    return expr;
}

Expr *new_leaf(Parser *parser, ExprKind kind, Span span) {
    const Token *token = first_token(parser, span);
    Expr *expr = new_expr(parser, kind, span, span);
    switch (token->kind) {
    case TOKEN_INTEGER: expr->integer = token->integer; break;
    case TOKEN_TRUE: expr->integer = 1; break;
    case TOKEN_FLOAT: expr->real = token->real; break;
    case TOKEN_INF: expr->real = INFINITY; break;
    case TOKEN_NOT_A_NUMBER: expr->real = NAN; break;
    case TOKEN_NAME:
    case TOKEN_STRING: expr->text = token->text; break;
    default: break;
    }
    return expr;
}

static bool is_bare_comparison(const Expr *expr) {
    return expr->kind == EXPR_BINARY && !expr->parenthesized && expr->operation >= TOKEN_EQUAL &&
           expr->operation <= TOKEN_GREATER_EQUAL;
}

Expr *new_operation(Parser *parser, ExprKind kind, Span whole, Span anchor, const Expr *left,
                    const Expr *right) {
    Expr *expr = new_expr(parser, kind, whole, anchor);
    expr->operation = first_token(parser, anchor)->kind;
    expr->left = left;
    expr->right = right;
    if (is_bare_comparison(expr) && is_bare_comparison(left))
        report_error(parser->compilation, expr->pos, "comparisons do not chain; write 'a < b && b < c'");
    return expr;
}

Expr *new_named(Parser *parser, ExprKind kind, Span whole, const Expr *left, ExprList items) {
    Expr *expr = new_expr(parser, kind, whole, whole);
    expr->text = first_token(parser, whole)->text;
    expr->left = left;
    expr->items = items;
    return expr;
}

Expr *new_sequence(Parser *parser, ExprKind kind, Span whole, const Expr *left, ExprList items) {
    Expr *expr = new_expr(parser, kind, whole, whole);
    expr->pos = expr->whole;
    if (left && (left->kind == EXPR_NAME || left->kind == EXPR_SUBSCRIPT))
        expr->text = left->text;
    expr->left = left;
    expr->items = items;
    return expr;
}

Expr *parenthesize(Parser *parser, const Expr *inner, Span whole) {
    Expr *expr = ARENA_NEW(&parser->compilation->arena, Expr);
    *expr = *inner;
    expr->parenthesized = true;
    cover(parser, expr, whole);
    return expr;
}

Declaration *new_declaration(Parser *parser, Span name, const Expr *type, const Expr *value) {
    const Token *token = first_token(parser, name);
    Declaration *declaration = ARENA_NEW(&parser->compilation->arena, Declaration);
    *declaration = (Declaration){.name = token->text, .pos = token->pos, .type = type, .value = value};
    return declaration;
}

static void check_target(Parser *parser, const Expr *target, bool may_be_tuple) {
    if (target->kind == EXPR_TUPLE && may_be_tuple) {
        for (int i = 0; i < target->items.count; i++)
            check_target(parser, target->items.items[i], false);
    } else if (target->kind != EXPR_NAME && !(target->kind == EXPR_SUBSCRIPT && target->text)) {
        report_error(parser->compilation, target->whole, "expected the name of a variable to assign");
    }
}

Statement *new_statement(Parser *parser, StatementKind kind, Span anchor, const Expr *target,
                         const Expr *value) {
    const Token *token = first_token(parser, anchor);
    Statement *statement = ARENA_NEW(&parser->compilation->arena, Statement);
    *statement = (Statement){.kind = kind, .pos = token->pos, .target = target, .value = value};
    statement->operation = token->kind == TOKEN_COMPOUND_ASSIGN ? token->operation : TOKEN_ASSIGN;
    if (kind == STATEMENT_ASSIGN)
        check_target(parser, target, statement->operation == TOKEN_ASSIGN);
    if (kind == STATEMENT_CALL && value->kind != EXPR_CALL)
        report_error(parser->compilation, value->whole,
                     "this value is not used; only a call can stand as a statement");
    return statement;
}

void refuse_choices(Parser *parser, DeclarationList constants) {
    for (int i = 0; i < constants.count; i++)
        if (constants.items[i]->candidates.count)
            report_error(parser->compilation, constants.items[i]->pos,
                         "a choice can stand only in a kernel's 'const' clause; here, write '%s = ...'",
                         constants.items[i]->name);
}

void begin_kernel(Parser *parser, ExprList attributes, Span name) {
    const Token *token = first_token(parser, name);
    parser->kernel = ARENA_NEW(&parser->compilation->arena, KernelSyntax);
    *parser->kernel = (KernelSyntax){.name = token->text, .pos = token->pos, .attributes = attributes};
    parser->last_clause = TOKEN_CONST;
}

// The kinds of the four keywords rise in the order of their clauses.
void begin_clause(Parser *parser, Span keyword) {
    const Token *token = first_token(parser, keyword);
    if (token->kind == TOKEN_GRID && parser->last_clause == TOKEN_GRID)
        report_error(parser->compilation, token->pos,
                     "a kernel has one 'grid' clause; separate its axes by commas");
    else if (token->kind < parser->last_clause)
        report_error(parser->compilation, token->pos,
                     "'%s' must come before '%s'; the order is const, requires, scratch, grid", token->text,
                     token_spelling(parser->last_clause));
    else
        parser->last_clause = token->kind;
    if (token->kind == TOKEN_GRID)
        parser->kernel->grid_pos = token->pos;
}

void end_kernel(Parser *parser, Block body) {
    KernelSyntax *kernel = parser->kernel;
    kernel->body = body;
    if (!kernel->grid.count)
        report_error(parser->compilation, kernel->pos,
                     "kernel '%s' has no 'grid' clause; write 'grid 1' before its body for a single block",
                     kernel->name);
    VEC_PUSH(&parser->compilation->arena, &parser->tree->kernels, kernel);
}

void add_helper(Parser *parser, Span name, DeclarationList parameters, Block body, Span whole) {
    const Token *token = first_token(parser, name);
    HelperSyntax *helper = ARENA_NEW(&parser->compilation->arena, HelperSyntax);
    *helper = (HelperSyntax){token->text, token->pos, parser->tokens.items[whole.last].pos, parameters, body};
    VEC_PUSH(&parser->compilation->arena, &parser->tree->helpers, helper);
}

const SyntaxTree *parse_file(Compilation *compilation, const Source *source) {
    Parser parser = {
        .compilation = compilation, .tokens = scan_file(compilation, source), .last_resumed = -1};
    parser.tree = ARENA_NEW(&compilation->arena, SyntaxTree);
    run_grammar(&parser);
    if (compilation->error_count)
        compilation_abandon(compilation);
    return parser.tree;
}

const char *expr_text(Arena *arena, const Expr *expr) {
    Text text = {.arena = arena};
    const char *cursor = expr->pos.source->text + expr->offset, *end = cursor + expr->bytes;
    for (; cursor < end && (text.length < LONGEST_QUOTE || (*cursor & 0xc0) == 0x80); cursor++) {
        if ((unsigned char)*cursor > ' ')
            text_append_bytes(&text, cursor, 1);
        else if ((unsigned char)cursor[-1] > ' ')
            text_append(&text, " ");
    }
    text_append(&text, cursor < end ? "..." : "");
    return text_string(&text);
}
