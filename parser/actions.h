// What the rules of grammar.y call: making nodes, reporting syntax errors and resuming after them.
#ifndef TILEC_PARSER_ACTIONS_H
#define TILEC_PARSER_ACTIONS_H

#include "parser/parser.h"

// The tokens that a rule covers, by index.
typedef struct Span {
    int first, last;
} Span;

typedef struct Parser {
    Compilation *compilation;
    SyntaxTree *tree;
    TokenList tokens;
    int next;         // the token to read next
    int last_resumed; // where parsing went on after the last error
    bool lacks_semicolon;
    KernelSyntax *kernel; // the one being parsed
    TokenKind last_clause;
} Parser;

// parser.c
const Token *read_token(Parser *parser, Span *span);
Expr *new_leaf(Parser *parser, ExprKind kind, Span span);
Expr *new_operation(Parser *parser, ExprKind kind, Span whole, Span anchor, const Expr *left,
                    const Expr *right);
Expr *new_named(Parser *parser, ExprKind kind, Span whole, const Expr *left, ExprList items);
Expr *new_sequence(Parser *parser, ExprKind kind, Span whole, const Expr *left, ExprList items);
Expr *parenthesize(Parser *parser, const Expr *inner, Span whole);
Declaration *new_declaration(Parser *parser, Span name, const Expr *type, const Expr *value);
Statement *new_statement(Parser *parser, StatementKind kind, Span anchor, const Expr *target,
                         const Expr *value);
void refuse_choices(Parser *parser, DeclarationList constants);
void begin_kernel(Parser *parser, ExprList attributes, Span name);
void begin_clause(Parser *parser, Span keyword);
void end_kernel(Parser *parser, Block body);
void add_helper(Parser *parser, Span name, DeclarationList parameters, Block body, Span whole);

// syntax_errors.c
typedef struct TokenSet {
    bool has[TOKEN_KIND_COUNT];
} TokenSet;

void report_unexpected(Parser *parser, int index, const TokenSet *expected);
// These move past what is broken, and return false when nothing is left that is worth parsing.
bool resume_at_statement(Parser *parser);
bool resume_at_item(Parser *parser);

// grammar.y
void run_grammar(Parser *parser);

#endif
