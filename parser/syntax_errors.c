// Explains syntax errors, and finds the place to go on from.
#include <string.h>

#include "parser/actions.h"

enum { MOST_ALTERNATIVES = 4, LONGEST_SHOWN_TOKEN = 40 };

// The place of an error. Tokens before the start of the file are TOKEN_END.
typedef struct Site {
    Parser *parser;
    const Token *token, *previous;
    const Token *line_start; // the first token on the line of `previous`
    const TokenSet *expected;
} Site;

static const char *source_at(const Token *token) {
    return token->pos.source->text + token->offset;
}

static bool is_one_of(const Token *token, const char *spaced_words) {
    if (token->kind != TOKEN_NAME)
        return false;
    size_t length = strlen(token->text);
    for (const char *found = spaced_words; (found = strstr(found + 1, token->text));)
        if (found[-1] == ' ' && found[length] == ' ')
            return true;
    return false;
}

// The last visible character of a `//` comment that directly follows `token`, or 0.
static char end_of_following_comment(const Token *token) {
    const Source *source = token->pos.source;
    const char *cursor = source_at(token) + token->bytes, *end = source->text + source->length;
    while (cursor < end && (*cursor == ' ' || *cursor == '\t'))
        cursor++;
    if (end - cursor < 2 || memcmp(cursor, "//", 2) != 0)
        return 0;
    char last = 0;
    for (; cursor < end && *cursor != '\n' && *cursor != '\r'; cursor++)
        if (*cursor != ' ' && *cursor != '\t')
            last = *cursor;
    return last;
}

static bool report_floor_division(const Site *site) {
    char last = end_of_following_comment(site->previous);
    if (!site->expected->has[TOKEN_SLASH] || !last || !strchr(";{,)]", last))
        return false;
    SourcePos pos = site->previous->pos;
    pos.column += pos.length + (int)strspn(source_at(site->previous) + site->previous->bytes, " \t");
    pos.length = 2;
    report_error(site->parser->compilation, pos,
                 "'//' starts a comment; divide with '/', which rounds integers down");
    return true;
}

static const char *advice_on_words(const Site *site) {
    const Token *token = site->token, *previous = site->previous, *start = site->line_start;
    if (is_one_of(token, " and or ") || is_one_of(previous, " not "))
        return "the logical operators are '&&', '||' and '!'";
    for (const Token *earlier = start; earlier < token; earlier++)
        if (is_one_of(earlier, " elif "))
            return "write 'else if'";
    if (is_one_of(token, " def void func function __global__ __device__ "))
        return "a kernel starts with 'kernel' and a helper with 'fn'";
    if (token->kind == TOKEN_IMPORT)
        return "an import stands at the top level of a file";
    if (is_one_of(token, " import from use include "))
        return "an import is written 'import \"file.tile\";', and the built-ins need none";
    if (previous == start && previous->kind == TOKEN_NAME && token->kind == TOKEN_NAME)
        return "declare a value as 'let x = ...;', or as 'var x = ...;' if it changes";
    if (token->kind == TOKEN_MUT && previous->kind == TOKEN_LET)
        return "a value that changes is declared with 'var'";
    return NULL;
}

static const char *advice_on_colon(const Site *site) {
    const bool *expected = site->expected->has;
    if (expected[TOKEN_OPEN_BRACE])
        return "a block is written in braces";
    if (site->line_start->kind == TOKEN_FN && !expected[TOKEN_SLASH])
        return "the parameters of a helper have no types";
    if (expected[TOKEN_ASSIGN] && !expected[TOKEN_SLASH])
        return "a name takes the type of its value; convert the value with 'as'";
    return expected[TOKEN_DOTS] || expected[TOKEN_BY] || site->previous->kind == TOKEN_COLON
               ? "a range is written 'lo..hi' or 'lo..hi by step'"
               : NULL;
}

static const char *advice_on_punctuation(const Site *site) {
    const bool *expected = site->expected->has;
    TokenKind kind = site->token->kind, previous = site->previous->kind, start = site->line_start->kind;
    if (previous == TOKEN_FOR || (expected[TOKEN_DOTS] && (start == TOKEN_FOR || start == TOKEN_UNROLL)))
        return "a loop is written 'for i in lo..hi { }' or 'for i in lo..hi by step { }'";
    if (kind == TOKEN_COLON)
        return advice_on_colon(site);
    if ((kind == TOKEN_DOTS && expected[TOKEN_COLON]) || previous == TOKEN_DOTS ||
        (previous == TOKEN_COLON && expected[TOKEN_CLOSE_BRACKET]))
        return "a range is written 'lo..hi', with both ends";
    if (kind == TOKEN_ASSIGN && expected[TOKEN_OPEN_BRACE] && expected[TOKEN_EQUAL])
        return "compare with '=='";
    if (kind == TOKEN_ARROW && start == TOKEN_FN)
        return "a helper declares no result type";
    if (previous == TOKEN_IN && !expected[TOKEN_NAME])
        return "a choice lists its values, as in 'TM in [64, 128]'";
    if (previous == TOKEN_OPEN_BRACKET && kind == TOKEN_CLOSE_BRACKET && expected[TOKEN_COLON])
        return "an array of rank 0 is read as 'load(x, [], [])'";
    if (previous == TOKEN_ARROW)
        return "outputs are named and parenthesized, as in '-> (y: f32[N])'";
    if (kind == TOKEN_COMMA && expected[TOKEN_SEMICOLON])
        return "a tuple needs parentheses, as in '(a, b)'";
    if (kind == TOKEN_SEMICOLON && expected[TOKEN_GRID])
        return "the clauses of a kernel do not end in ';'";
    if (kind == TOKEN_SEMICOLON && previous == TOKEN_MINUS && site->previous[-1].kind == TOKEN_MINUS)
        return "there is no '--' operator; write 'x -= 1;'";
    if (previous == TOKEN_CLOSE_PAREN && expected[TOKEN_SLASH] && site->previous[-1].kind == TOKEN_NAME &&
        site->previous[-2].kind == TOKEN_OPEN_PAREN && site->previous[-3].kind != TOKEN_NAME)
        return "a cast is written 'x as f32'";
    return NULL;
}

// Where an operator or an operand may come, the many tokens that would continue the expression go unlisted.
static bool is_worth_listing(const TokenSet *expected, TokenKind kind) {
    if (!expected->has[kind] || !*token_spelling(kind))
        return false;
    bool continues =
        kind >= TOKEN_PLUS || kind == TOKEN_AS || kind == TOKEN_OPEN_PAREN || kind == TOKEN_OPEN_BRACKET;
    return !(expected->has[TOKEN_SLASH] && continues) && !(expected->has[TOKEN_GRID] && kind < TOKEN_GRID);
}

static const char *describe_expected(Arena *arena, const TokenSet *expected) {
    if (expected->has[TOKEN_FN])
        return "'kernel', 'fn', 'const' or 'import'";
    if (expected->has[TOKEN_LET])
        return "a statement or '}'";
    if (expected->has[TOKEN_INTEGER])
        return "an expression";
    const char *names[MOST_ALTERNATIVES];
    int count = 0;
    if (expected->has[TOKEN_NAME])
        names[count++] = "a name";
    for (int kind = 0; kind < TOKEN_KIND_COUNT && count < MOST_ALTERNATIVES; kind++)
        if (is_worth_listing(expected, (TokenKind)kind))
            names[count++] = arena_printf(arena, "'%s'", token_spelling((TokenKind)kind));
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", names[i]);
    return text_string(&text);
}

static const char *describe_found(const Site *site) {
    const Token *token = site->token;
    if (token->kind == TOKEN_END)
        return "the end of the file";
    if (token->kind == TOKEN_STRING)
        return "a string";
    bool reserved = is_keyword(token->kind) && site->expected->has[TOKEN_NAME];
    return arena_printf(&site->parser->compilation->arena, "%s'%.*s'", reserved ? "the reserved word " : "",
                        token->bytes < LONGEST_SHOWN_TOKEN ? token->bytes : LONGEST_SHOWN_TOKEN,
                        source_at(token));
}

static void note_open_bracket(const Site *site) {
    int depth = 0;
    for (const Token *token = site->token; token-- > site->parser->tokens.items;) {
        TokenKind kind = token->kind;
        depth += kind == TOKEN_CLOSE_PAREN || kind == TOKEN_CLOSE_BRACKET || kind == TOKEN_CLOSE_BRACE;
        if ((kind == TOKEN_OPEN_PAREN || kind == TOKEN_OPEN_BRACKET || kind == TOKEN_OPEN_BRACE) &&
            !depth--) {
            report_note(site->parser->compilation, token->pos, "this '%s' is still open",
                        token_spelling(kind));
            return;
        }
    }
}

static bool ends_item(TokenKind kind) {
    return kind == TOKEN_END || kind == TOKEN_KERNEL || kind == TOKEN_FN;
}

static SourcePos just_after(const Token *token) {
    return (SourcePos){token->pos.line, token->pos.column + token->pos.length, 1,
                       .source = token->pos.source};
}

static void report_at_site(const Site *site) {
    Compilation *compilation = site->parser->compilation;
    const bool *expected = site->expected->has;
    TokenKind kind = site->token->kind;
    bool on_new_line = site->token->pos.line > site->previous->pos.line;
    if (report_floor_division(site)) {
        site->parser->lacks_semicolon = end_of_following_comment(site->previous) == ';';
        return;
    }
    if (expected[TOKEN_SEMICOLON] && (on_new_line || kind == TOKEN_CLOSE_BRACE || kind == TOKEN_END)) {
        report_error(compilation, just_after(site->previous), "expected ';' at the end of the statement");
        site->parser->lacks_semicolon = true;
        return;
    }
    const char *advice = advice_on_words(site);
    advice = advice ? advice : advice_on_punctuation(site);
    report_error(compilation, kind == TOKEN_END ? just_after(site->previous) : site->token->pos,
                 "expected %s, found %s%s%s", describe_expected(&compilation->arena, site->expected),
                 describe_found(site), advice ? "; " : "", advice ? advice : "");
    bool closes = expected[TOKEN_CLOSE_PAREN] || expected[TOKEN_CLOSE_BRACKET];
    if (!advice && ((closes && !expected[TOKEN_NAME]) || (expected[TOKEN_CLOSE_BRACE] && ends_item(kind))))
        note_open_bracket(site);
}

void report_unexpected(Parser *parser, int index, const TokenSet *expected) {
    const Token *first = parser->tokens.items, *token = first + index;
    if (token->problem)
        return;
    Site site = {parser, token, index ? token - 1 : token, NULL, expected};
    for (site.line_start = site.previous;
         site.line_start > first && site.line_start[-1].pos.line == site.previous->pos.line;)
        site.line_start--;
    report_at_site(&site);
}

static bool starts_line(const Token *token) {
    return token[-1].pos.line < token->pos.line;
}

static bool starts_statement(const Token *token) {
    TokenKind kind = token->kind;
    return starts_line(token) &&
           (kind == TOKEN_LET || kind == TOKEN_VAR || kind == TOKEN_IF || kind == TOKEN_FOR ||
            kind == TOKEN_UNROLL || kind == TOKEN_WHILE || kind == TOKEN_RETURN);
}

// The index of the first token after the broken statement that `index` lies in.
static int skip_statement(const Parser *parser, int index) {
    int depth = 0;
    for (const Token *token = &parser->tokens.items[index]; !ends_item(token->kind); token++, index++) {
        if (!depth && (token->kind == TOKEN_CLOSE_BRACE || starts_statement(token)))
            break;
        depth += (token->kind == TOKEN_OPEN_BRACE) - (token->kind == TOKEN_CLOSE_BRACE);
        // A ';' in the middle of a line may be one of those in the head of a C loop.
        bool ends = token->kind == TOKEN_CLOSE_BRACE
                        ? token[1].kind != TOKEN_ELSE
                        : token->kind == TOKEN_SEMICOLON && starts_line(token + 1);
        if (!depth && (ends || (token->kind == TOKEN_INVALID && *source_at(token) == '#')))
            return index + 1;
    }
    return index;
}

// The token that was refused, or the one after it if parsing has already failed there once.
static int first_candidate(Parser *parser) {
    int index = parser->next - 1;
    return index + (index <= parser->last_resumed && parser->tokens.items[index].kind != TOKEN_END);
}

bool resume_at_statement(Parser *parser) {
    bool is_invalid = parser->tokens.items[parser->next - 1].kind == TOKEN_INVALID;
    int index = is_invalid ? parser->next - 1 : first_candidate(parser);
    parser->next = parser->last_resumed = parser->lacks_semicolon ? index : skip_statement(parser, index);
    parser->lacks_semicolon = false;
    return !ends_item(parser->tokens.items[parser->next].kind);
}

bool resume_at_item(Parser *parser) {
    int index = first_candidate(parser);
    while (!ends_item(parser->tokens.items[index].kind))
        index++;
    parser->next = parser->last_resumed = index;
    parser->lacks_semicolon = false;
    return parser->tokens.items[index].kind != TOKEN_END;
}
