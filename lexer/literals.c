// The values of number and string literals.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lexer/actions.h"

enum { HUGE_EXPONENT = 100000000 }; // beyond any that the digits of a source file could make up for

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

void add_integer(Lexer *lexer, const char *text) {
    Token *token = add_token(lexer, TOKEN_INTEGER);
    bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    for (const char *c = text + (hex ? 2 : 0); *c; c++) {
        if (*c == '_')
            continue;
        int digit = is_digit(*c) ? *c - '0' : (*c | 0x20) - 'a' + 10;
        if (__builtin_mul_overflow(token->integer, hex ? 16 : 10, &token->integer) ||
            __builtin_add_overflow(token->integer, digit, &token->integer))
            token->problem = "this integer is above 2^64 - 1, the largest there is";
    }
    if (!hex && text[0] == '0' && token->integer)
        token->problem = "an integer cannot start with 0; there are no octal literals";
}

static long read_exponent(const char *text) {
    long exponent = 0;
    for (const char *c = text; *c; c++)
        if (is_digit(*c) && exponent < HUGE_EXPONENT)
            exponent = exponent * 10 + (*c - '0');
    return strchr(text, '-') ? -exponent : exponent;
}

// `strtod` takes its decimal point from the host program's locale, so it is given a number without one.
void add_float(Lexer *lexer, const char *text) {
    Text number = {.arena = &lexer->compilation->arena};
    long fraction_digits = 0;
    bool in_fraction = false;
    for (; *text && *text != 'e' && *text != 'E'; text++) {
        in_fraction |= *text == '.';
        if (is_digit(*text)) {
            text_append_bytes(&number, text, 1);
            fraction_digits += in_fraction;
        }
    }
    text_printf(&number, "e%ld", read_exponent(text) - fraction_digits);
    Token *token = add_token(lexer, TOKEN_FLOAT);
    token->real = strtod(number.bytes, NULL);
    if (isinf(token->real))
        token->problem = "this number is too large for f64; infinity is written 'inf'";
}

static const char *describe_malformed(Arena *arena, const char *text) {
    int digits = (int)strspn(text, "0123456789_");
    if (text[0] == '.')
        return arena_printf(arena, "a number needs a digit before its point; write '0%.*s'",
                            1 + (int)strspn(text + 1, "0123456789eE+-"), text);
    if (text[digits] == '.' && !is_digit(text[digits + 1]))
        return arena_printf(arena, "a number needs a digit after its point; write '%.*s.0'", digits, text);
    bool hex = text[0] == '0' && text[1] == 'x';
    int length = (int)strspn(text, hex ? "0123456789abcdefABCDEFx" : "0123456789_.eE+-");
    if (text[length] && strchr("fFuUlLhi", text[length]))
        return arena_printf(arena,
                            "numbers have no suffix; write '%.*s', and add 'as' with a type if it needs one",
                            length, text);
    return "malformed number; numbers look like 7, 1_000, 0xff, 0.5 and 1e-5";
}

void add_malformed_number(Lexer *lexer, const char *text) {
    add_token(lexer, TOKEN_INTEGER)->problem = describe_malformed(&lexer->compilation->arena, text);
}

// `import` is not reserved: it is a keyword only before a string, where no name can stand.
static void recognize_import(TokenList tokens) {
    Token *last = tokens.count ? &tokens.items[tokens.count - 1] : NULL;
    if (last && last->kind == TOKEN_NAME && !strcmp(last->text, "import"))
        last->kind = TOKEN_IMPORT;
}

void add_string(Lexer *lexer, const char *text) {
    recognize_import(lexer->tokens);
    Token *token = add_token(lexer, TOKEN_STRING);
    char *out = ARENA_ARRAY(&lexer->compilation->arena, char, token->bytes);
    token->text = out;
    for (text++; *text != '"'; text++) {
        if (*text != '\\')
            *out++ = *text;
        else if (strchr("nt\"\\", *++text))
            *out++ = (char)(*text == 'n' ? '\n' : *text == 't' ? '\t' : *text);
        else
            token->problem =
                "unknown escape in this string; strings know \\n, \\t, \\\" and \\\\, and paths take '/'";
    }
}
