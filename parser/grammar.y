/* The grammar of .tile files. */

%require "3.6"
%define api.pure full
%define api.prefix {grammar_}
%define api.token.prefix {GRAMMAR_TOKEN_}
%define api.value.type union
%define api.location.type {Span}
%define parse.error custom
%define lr.type canonical-lr /* so that an error is found where the tokens that may follow are exactly known */
%define lr.default-reduction consistent
%locations
%param {Parser *parser}
%expect 0

%code requires {
#include "parser/actions.h"
}

%code {
#define ARENA (&parser->compilation->arena)
#define PUSH(list, ...) VEC_PUSH(ARENA, &(list), __VA_ARGS__)
#define NO_ITEMS ((ExprList){0})

// The stack lives in the arena, so that abandoning the compilation leaks nothing.
#define YYMALLOC(bytes) arena_alloc(ARENA, bytes, 1)
#define YYFREE(memory) ((void)(memory))
#define YYMAXDEPTH (8 * MAX_NESTING)

#define YYLLOC_DEFAULT(span, parts, count)                                                                   \
    ((span) = (Span){(count) ? (parts)[1].first : (parts)[0].last, (parts)[count].last})

static int grammar_lex(GRAMMAR_STYPE *value, Span *span, Parser *parser);
static void grammar_error(const Span *span, Parser *parser, const char *message);
}

%token END 0
%token INVALID NAME INTEGER FLOAT STRING COMPOUND_ASSIGN IMPORT
%token KERNEL "kernel" FN "fn" CONST "const" LET "let" VAR "var" MUT "mut" REQUIRES "requires"
%token SCRATCH "scratch" GRID "grid" IF "if" ELSE "else" FOR "for" IN "in" BY "by" UNROLL "unroll"
%token WHILE "while" BREAK "break" CONTINUE "continue" RETURN "return" AS "as" TRUE "true" FALSE "false"
%token NONE "none" INF "inf" NOT_A_NUMBER "nan"
%token OPEN_PAREN "(" CLOSE_PAREN ")" OPEN_BRACKET "[" CLOSE_BRACKET "]" OPEN_BRACE "{" CLOSE_BRACE "}"
%token COMMA "," SEMICOLON ";" COLON ":" DOTS ".." ARROW "->" ASSIGN "="
%token PLUS "+" MINUS "-" STAR "*" SLASH "/" PERCENT "%" AT "@" SHIFT_LEFT "<<" SHIFT_RIGHT ">>"
%token AMPERSAND "&" CARET "^" BAR "|" EQUAL "==" NOT_EQUAL "!=" LESS "<" LESS_EQUAL "<=" GREATER ">"
%token GREATER_EQUAL ">=" AND "&&" OR "||" BANG "!" TILDE "~"

%left "||"
%left "&&"
%left "==" "!=" "<" "<=" ">" ">="
%left "|"
%left "^"
%left "&"
%left "<<" ">>"
%left "+" "-"
%left "*" "/" "%" "@"

%type <Expr *> expr cast unary postfix primary name reference argument subscript pattern default step
%type <ExprList> attributes exprs expr_list arguments argument_list subscript_list name_list
%type <Declaration *> declaration typed_name constant
%type <DeclarationList> declarations declaration_list outputs constant_list parameters parameter_list
%type <Statement *> statement for_loop
%type <Block> block statements
%type <ArmList> arms

%%

file:
  %empty
| file kernel
| file "fn" NAME "(" parameters ")" block { add_helper(parser, @3, $parameters, $block, @block); }
| file IMPORT STRING ";" { PUSH(parser->tree->imports, new_leaf(parser, EXPR_STRING, @3)); }
| file "const" constant_list comma ";"
    { refuse_choices(parser, $3); for (int i = 0; i < $3.count; i++) PUSH(parser->tree->constants, $3.items[i]); }
| file error { if (!resume_at_item(parser)) YYABORT; yyclearin; yyerrok; }
;

comma: %empty | "," ;

/* ---- Signatures */

kernel:
  attributes "kernel" NAME { begin_kernel(parser, $attributes, @NAME); }
  "(" declarations ")" outputs clauses block
    { parser->kernel->inputs = $declarations; parser->kernel->outputs = $outputs; end_kernel(parser, $block); }
;

attributes:
  %empty                   { $$ = NO_ITEMS; }
| attributes "@" reference { $$ = $1; PUSH($$, $3); }
;

outputs:
  %empty                    { $$ = (DeclarationList){0}; }
| "->" "(" declarations ")" { $$ = $3; }
;

/* Any order is parsed, so that `begin_clause` can say which one is right. */
clauses: %empty | clauses clause ;

clause:
  "const" constant_list comma
    { begin_clause(parser, @1); for (int i = 0; i < $2.count; i++) PUSH(parser->kernel->constants, $2.items[i]); }
| "requires" expr_list comma
    { begin_clause(parser, @1); for (int i = 0; i < $2.count; i++) PUSH(parser->kernel->requirements, $2.items[i]); }
| "scratch" declaration_list comma
    { begin_clause(parser, @1); for (int i = 0; i < $2.count; i++) PUSH(parser->kernel->scratch, $2.items[i]); }
| "grid" expr_list comma { begin_clause(parser, @1); parser->kernel->grid = $2; }
;

declarations:
  %empty                 { $$ = (DeclarationList){0}; }
| declaration_list comma { $$ = $1; }
;

declaration_list:
  declaration                      { $$ = (DeclarationList){0}; PUSH($$, $1); }
| declaration_list "," declaration { $$ = $1; PUSH($$, $3); }
;

declaration:
  typed_name default               { $$ = $1; $$->value = $2; }
| typed_name "[" exprs "]" default { $$ = $1; $$->is_array = true; $$->extents = $3; $$->value = $5; }
;

typed_name:
  NAME ":" name       { $$ = new_declaration(parser, @1, $3, NULL); }
| NAME ":" "mut" name { $$ = new_declaration(parser, @1, $4, NULL); $$->is_mutable = true; }
;

default:
  %empty   { $$ = NULL; }
| "=" expr { $$ = $2; }
;

constant_list:
  constant                   { $$ = (DeclarationList){0}; PUSH($$, $1); }
| constant_list "," constant { $$ = $1; PUSH($$, $3); }
;

constant:
  NAME "=" expr                     { $$ = new_declaration(parser, @1, NULL, $3); }
| NAME "in" "[" expr_list comma "]" { $$ = new_declaration(parser, @1, NULL, $4.items[0]); $$->candidates = $4; }
;

parameters:
  %empty               { $$ = (DeclarationList){0}; }
| parameter_list comma { $$ = $1; }
;

parameter_list:
  NAME                    { $$ = (DeclarationList){0}; PUSH($$, new_declaration(parser, @1, NULL, NULL)); }
| parameter_list "," NAME { $$ = $1; PUSH($$, new_declaration(parser, @3, NULL, NULL)); }
;

/* ---- Statements */

block: "{" statements "}" { $$ = $2; } ;

statements:
  %empty               { $$ = (Block){0}; }
| statements statement { $$ = $1; PUSH($$, $2); }
| statements error     { $$ = $1; if (!resume_at_statement(parser)) YYABORT; yyclearin; yyerrok; }
;

statement:
  "let" pattern "=" expr ";"      { $$ = new_statement(parser, STATEMENT_LET, @1, $2, $4); }
| "var" pattern "=" expr ";"      { $$ = new_statement(parser, STATEMENT_VAR, @1, $2, $4); }
| "const" constant_list comma ";"
    { refuse_choices(parser, $2); $$ = new_statement(parser, STATEMENT_CONST, @1, NULL, NULL); $$->constants = $2; }
| expr "=" expr ";"               { $$ = new_statement(parser, STATEMENT_ASSIGN, @2, $1, $3); }
| expr COMPOUND_ASSIGN expr ";"   { $$ = new_statement(parser, STATEMENT_ASSIGN, @2, $1, $3); }
| expr ";"                        { $$ = new_statement(parser, STATEMENT_CALL, @1, NULL, $1); }
| arms                            { $$ = new_statement(parser, STATEMENT_IF, @1, NULL, NULL); $$->arms = $1; }
| arms "else" block
    { $$ = new_statement(parser, STATEMENT_IF, @1, NULL, NULL); $$->arms = $1; PUSH($$->arms, (Arm){NULL, $3}); }
| for_loop
| "unroll" for_loop               { $$ = $2; $$->unrolled = true; }
| "while" expr block              { $$ = new_statement(parser, STATEMENT_WHILE, @1, NULL, $2); $$->body = $3; }
| "break" ";"                     { $$ = new_statement(parser, STATEMENT_BREAK, @1, NULL, NULL); }
| "continue" ";"                  { $$ = new_statement(parser, STATEMENT_CONTINUE, @1, NULL, NULL); }
| "return" ";"                    { $$ = new_statement(parser, STATEMENT_RETURN, @1, NULL, NULL); }
| "return" expr ";"               { $$ = new_statement(parser, STATEMENT_RETURN, @1, NULL, $2); }
;

arms:
  "if" expr block             { $$ = (ArmList){0}; PUSH($$, (Arm){$2, $3}); }
| arms "else" "if" expr block { $$ = $1; PUSH($$, (Arm){$4, $5}); }
;

for_loop:
  "for" name "in" expr[lo] ".." expr[hi] step block
    { $$ = new_statement(parser, STATEMENT_FOR, @1, $name, $lo); $$->end = $hi; $$->step = $step; $$->body = $block; }
;

step:
  %empty    { $$ = NULL; }
| "by" expr { $$ = $2; }
;

pattern:
  name
| "(" name_list comma ")" { $$ = new_sequence(parser, EXPR_TUPLE, @$, NULL, $2); }
;

name_list:
  name               { $$ = NO_ITEMS; PUSH($$, $1); }
| name_list "," name { $$ = $1; PUSH($$, $3); }
;

/* ---- Expressions */

expr:
  cast
| expr "||" expr { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "&&" expr { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "==" expr { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "!=" expr { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "<" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "<=" expr { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr ">" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr ">=" expr { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "|" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "^" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "&" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "<<" expr { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr ">>" expr { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "+" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "-" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "*" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "/" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "%" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
| expr "@" expr  { $$ = new_operation(parser, EXPR_BINARY, @$, @2, $1, $3); }
;

cast:
  unary
| cast "as" reference { $$ = new_operation(parser, EXPR_CAST, @$, @2, $1, $3); }
;

unary:
  postfix
| "-" unary { $$ = new_operation(parser, EXPR_UNARY, @$, @1, $2, NULL); }
| "!" unary { $$ = new_operation(parser, EXPR_UNARY, @$, @1, $2, NULL); }
| "~" unary { $$ = new_operation(parser, EXPR_UNARY, @$, @1, $2, NULL); }
;

postfix:
  primary
| postfix "[" subscript_list comma "]" { $$ = new_sequence(parser, EXPR_SUBSCRIPT, @$, $1, $3); }
;

primary:
  reference
| INTEGER       { $$ = new_leaf(parser, EXPR_INTEGER, @1); }
| FLOAT         { $$ = new_leaf(parser, EXPR_FLOAT, @1); }
| "inf"         { $$ = new_leaf(parser, EXPR_FLOAT, @1); }
| "nan"         { $$ = new_leaf(parser, EXPR_FLOAT, @1); }
| "true"        { $$ = new_leaf(parser, EXPR_BOOL, @1); }
| "false"       { $$ = new_leaf(parser, EXPR_BOOL, @1); }
| "none"        { $$ = new_leaf(parser, EXPR_NONE, @1); }
| STRING        { $$ = new_leaf(parser, EXPR_STRING, @1); }
| "[" exprs "]" { $$ = new_sequence(parser, EXPR_LIST, @$, NULL, $2); }
| "(" expr_list ")"
    { $$ = $2.count == 1 ? parenthesize(parser, $2.items[0], @$) : new_sequence(parser, EXPR_TUPLE, @$, NULL, $2); }
| "(" expr_list "," ")" { $$ = new_sequence(parser, EXPR_TUPLE, @$, NULL, $2); }
;

reference:
  name
| NAME "(" arguments ")" { $$ = new_named(parser, EXPR_CALL, @$, NULL, $3); }
;

name: NAME { $$ = new_leaf(parser, EXPR_NAME, @1); } ;

exprs:
  %empty          { $$ = NO_ITEMS; }
| expr_list comma { $$ = $1; }
;

expr_list:
  expr               { $$ = NO_ITEMS; PUSH($$, $1); }
| expr_list "," expr { $$ = $1; PUSH($$, $3); }
;

arguments:
  %empty              { $$ = NO_ITEMS; }
| argument_list comma { $$ = $1; }
;

argument_list:
  argument                   { $$ = NO_ITEMS; PUSH($$, $1); }
| argument_list "," argument { $$ = $1; PUSH($$, $3); }
;

argument:
  expr
| NAME "=" expr { $$ = new_named(parser, EXPR_OPTION, @$, $3, NO_ITEMS); }
;

subscript_list:
  subscript                    { $$ = NO_ITEMS; PUSH($$, $1); }
| subscript_list "," subscript { $$ = $1; PUSH($$, $3); }
;

subscript:
  expr
| ":"                 { $$ = new_leaf(parser, EXPR_COLON, @1); }
| expr ".." expr step { $$ = new_operation(parser, EXPR_RANGE, @$, @2, $1, $3); $$->step = $4; }
;

%%

static const int GRAMMAR_TOKENS[TOKEN_KIND_COUNT] = {
#define X(id, spelling) GRAMMAR_TOKEN_##id,
    TOKENS(X)
#undef X
};

static int grammar_lex(GRAMMAR_STYPE *value, Span *span, Parser *parser) {
    (void)value;
    return GRAMMAR_TOKENS[read_token(parser, span)->kind];
}

static int yyreport_syntax_error(const yypcontext_t *context, Parser *parser) {
    yysymbol_kind_t symbols[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, symbols, YYNTOKENS);
    TokenSet expected = {{false}};
    for (int kind = 0; kind < TOKEN_KIND_COUNT; kind++)
        for (int i = 0; i < count; i++)
            expected.has[kind] |= symbols[i] == YYTRANSLATE(GRAMMAR_TOKENS[kind]);
    report_unexpected(parser, yypcontext_location(context)->first, &expected);
    return 0;
}

// With custom syntax errors, bison comes here only when its stack is full.
static void grammar_error(const Span *span, Parser *parser, const char *message) {
    (void)message;
    report_fatal(parser->compilation, parser->tokens.items[span->first].pos,
                 "this is nested deeper than the limit of %d levels", MAX_NESTING);
}

void run_grammar(Parser *parser) {
    grammar_parse(parser);
}
