// Splits a source file into tokens.
#ifndef TILEC_LEXER_LEXER_H
#define TILEC_LEXER_LEXER_H

#include <stdint.h>

#include "support/compilation.h"

enum {
    MAX_SOURCE_BYTES = 4 << 20,
    MAX_TOKENS = 1 << 20,
    MAX_NAME_LENGTH = 255,
};

// X(ID, spelling)
// clang-format off
#define KEYWORD_TOKENS(X)                                                                                    \
    X(KERNEL, "kernel") X(FN, "fn") X(CONST, "const") X(LET, "let") X(VAR, "var") X(MUT, "mut")              \
    X(REQUIRES, "requires") X(SCRATCH, "scratch") X(GRID, "grid") X(IF, "if") X(ELSE, "else") X(FOR, "for")  \
    X(IN, "in") X(BY, "by") X(UNROLL, "unroll") X(WHILE, "while") X(BREAK, "break") X(CONTINUE, "continue")  \
    X(RETURN, "return") X(AS, "as") X(TRUE, "true") X(FALSE, "false") X(NONE, "none") X(INF, "inf")          \
    X(NOT_A_NUMBER, "nan")

#define PUNCTUATION_TOKENS(X)                                                                                \
    X(OPEN_PAREN, "(") X(CLOSE_PAREN, ")") X(OPEN_BRACKET, "[") X(CLOSE_BRACKET, "]") X(OPEN_BRACE, "{")     \
    X(CLOSE_BRACE, "}") X(COMMA, ",") X(SEMICOLON, ";") X(COLON, ":") X(DOTS, "..") X(ARROW, "->")           \
    X(ASSIGN, "=") X(PLUS, "+") X(MINUS, "-") X(STAR, "*") X(SLASH, "/") X(PERCENT, "%") X(AT, "@")          \
    X(SHIFT_LEFT, "<<") X(SHIFT_RIGHT, ">>") X(AMPERSAND, "&") X(CARET, "^") X(BAR, "|") X(EQUAL, "==")      \
    X(NOT_EQUAL, "!=") X(LESS, "<") X(LESS_EQUAL, "<=") X(GREATER, ">") X(GREATER_EQUAL, ">=")               \
    X(AND, "&&") X(OR, "||") X(BANG, "!") X(TILDE, "~")

#define TOKENS(X)                                                                                            \
    X(END, "") X(INVALID, "") X(NAME, "") X(INTEGER, "") X(FLOAT, "") X(STRING, "") X(COMPOUND_ASSIGN, "")   \
    X(IMPORT, "") KEYWORD_TOKENS(X) PUNCTUATION_TOKENS(X)
// clang-format on

typedef enum TokenKind {
#define X(id, spelling) TOKEN_##id,
    TOKENS(X)
#undef X
        TOKEN_KIND_COUNT
} TokenKind;

typedef struct Token {
    TokenKind kind;
    int offset, bytes; // in the source
    SourcePos pos;
    const char *problem; // what is wrong with it, left to the parser so that errors come in order
    union {
        const char *text; // of a name, or of a string with its escapes resolved
        uint64_t integer;
        double real;
        TokenKind operation; // of a compound assignment
    };
} Token;

typedef VEC(Token) TokenList;

// The list ends in TOKEN_END. A file that is too large or not UTF-8 abandons the compilation.
TokenList scan_file(Compilation *compilation, const Source *source);

static inline TokenList scan_source(Compilation *compilation) {
    return scan_file(compilation, compilation->source);
}

const char *token_spelling(TokenKind kind); // empty unless it is a keyword or punctuation

static inline bool is_keyword(TokenKind kind) {
    return kind >= TOKEN_KERNEL && kind <= TOKEN_NOT_A_NUMBER;
}

#endif
