/* The shapes of tokens. The source is known to be UTF-8 without NUL characters. */

%option reentrant prefix="scanner_" extra-type="Lexer *" 8bit never-interactive nodefault warn
%option noyywrap noinput nounput noyyalloc noyyrealloc noyyfree nounistd

%top{
#include "lexer/actions.h"
}

%{
#define YY_USER_ACTION advance(yyextra, yyleng);

// Flex fails only for want of memory. Its own handler would print and exit.
#define YY_FATAL_ERROR(message) \
    ((void)yy_fatal_error, longjmp(*scanner_get_extra(yyscanner)->compilation->arena.escape, ARENA_EXHAUSTED))
%}

DIGITS      [0-9]+(_[0-9]+)*
HEX_DIGITS  [0-9a-fA-F]+(_[0-9a-fA-F]+)*
EXPONENT    [eE][+-]?{DIGITS}
WORD_PART   [A-Za-z0-9_]
COMMENT     "/*"([^*]|"*"+[^*/])*
STRING      \"([^"\\\r\n]|\\[^\r\n])*

%%

[ \t\r\n\f\v]+                  |
"//"[^\r\n]*                    |
{COMMENT}"*"+"/"                {}
{COMMENT}"*"*                   add_invalid(yyextra, "this comment is never closed with '*/'");

[A-Za-z_]{WORD_PART}*           add_word(yyextra, yytext);

{DIGITS}|0[xX]{HEX_DIGITS}      add_integer(yyextra, yytext);
{DIGITS}/".."                   add_integer(yyextra, yytext);
{DIGITS}"."{DIGITS}{EXPONENT}?  |
{DIGITS}{EXPONENT}              add_float(yyextra, yytext);
{DIGITS}("."{DIGITS}?)?{EXPONENT}?{WORD_PART}* |
"."{DIGITS}{EXPONENT}?{WORD_PART}* add_malformed_number(yyextra, yytext);

{STRING}\"                      add_string(yyextra, yytext);
{STRING}\\?                     add_invalid(yyextra, "this string is not closed before the end of its line");

([-+*/%&|^]|"<<"|">>")"="       add_compound_assignment(yyextra, yytext);
[-+*/%&|^@!~<>=,;:(){}\[\]]     |
".."|"->"|"<<"|">>"|"&&"|"||"   |
[=!<>]"="                       add_punctuation(yyextra, yytext);

    /* Habits from other languages. */
"**"        add_invalid(yyextra, "there is no '**' operator; write 'pow(x, y)', or 'x * x' for a square");
"++"        add_invalid(yyextra, "there is no '++' operator; write 'x += 1;'");
"..="       add_invalid(yyextra, "a range always excludes its end; write 'lo..hi + 1'");
"..."       add_invalid(yyextra, "there is no '...'; a range is 'lo..hi', and ':' keeps an axis");
"?"         add_invalid(yyextra, "there is no '?:' operator; write 'where(condition, a, b)'");
"'"         add_invalid(yyextra, "strings are written in double quotes");
"#"[^\r\n]* add_invalid(yyextra, "'#' starts nothing here: comments start with '//', and there is no preprocessor");
"."         { add_invalid(yyextra, "there are no members, methods or modules; write calls such as 'load(x, ...)', "
                                   "'transpose(t)' and 'shape(x, 0)', and convert with 'x as f32'"); }

[\xc0-\xff][\x80-\xbf]*|.       add_stray_character(yyextra);

%%

void *yyalloc(yy_size_t size, yyscan_t scanner) {
    return arena_alloc(&yyget_extra(scanner)->compilation->arena, size, 1);
}

// Only buffers that read a stream grow, and this scanner reads none.
void *yyrealloc(void *memory, yy_size_t size, yyscan_t scanner) {
    (void)memory, (void)size, (void)scanner;
    return NULL;
}

void yyfree(void *memory, yyscan_t scanner) {
    (void)memory, (void)scanner;
}

void run_scanner(Lexer *lexer, const char *text, int length) {
    yyscan_t scanner;
    yylex_init_extra(lexer, &scanner);
    yy_scan_bytes(text, length, scanner);
    yylex(scanner);
}
