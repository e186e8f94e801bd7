// What the rules of scanner.l do with the text that they match.
#ifndef TILEC_LEXER_ACTIONS_H
#define TILEC_LEXER_ACTIONS_H

#include "lexer/lexer.h"

typedef struct Lexer {
    Compilation *compilation;
    const Source *source;
    TokenList tokens;
    Token match; // the place of the last match
    int offset, line, column;
} Lexer;

void advance(Lexer *lexer, int bytes); // before every action

Token *add_token(Lexer *lexer, TokenKind kind);
void add_invalid(Lexer *lexer, const char *problem);
void add_stray_character(Lexer *lexer);
void add_word(Lexer *lexer, const char *text);
void add_punctuation(Lexer *lexer, const char *text);
void add_compound_assignment(Lexer *lexer, const char *text);

// literals.c
void add_integer(Lexer *lexer, const char *text);
void add_float(Lexer *lexer, const char *text);
void add_malformed_number(Lexer *lexer, const char *text);
void add_string(Lexer *lexer, const char *text);

// scanner.l
void run_scanner(Lexer *lexer, const char *text, int length);

#endif
