// Checks the encoding, tracks positions and makes the tokens other than literals.
#include <string.h>

#include "lexer/actions.h"
#include "support/utf8.h"

static const char *const SPELLINGS[TOKEN_KIND_COUNT] = {
#define X(id, spelling) spelling,
    TOKENS(X)
#undef X
};

const char *token_spelling(TokenKind kind) {
    return SPELLINGS[kind];
}

// TOKEN_NAME unless the text is a keyword or punctuation.
static TokenKind kind_spelled(const char *text, size_t length) {
    for (int kind = 0; kind < TOKEN_KIND_COUNT; kind++)
        if (SPELLINGS[kind][0] == text[0] && !strncmp(SPELLINGS[kind], text, length) &&
            !SPELLINGS[kind][length])
            return (TokenKind)kind;
    return TOKEN_NAME;
}

void advance(Lexer *lexer, int bytes) {
    const char *text = lexer->source->text;
    lexer->match = (Token){.offset = lexer->offset,
                           .bytes = bytes,
                           .pos = {lexer->line, lexer->column, .source = lexer->source}};
    for (int end = lexer->offset + bytes; lexer->offset < end; lexer->offset++) {
        char c = text[lexer->offset];
        if (c == '\n' || c == '\r') {
            lexer->line += !(c == '\n' && lexer->offset && text[lexer->offset - 1] == '\r');
            lexer->column = 1;
        } else if ((c & 0xc0) != 0x80) {
            lexer->column++;
            lexer->match.pos.length++;
        }
    }
}

Token *add_token(Lexer *lexer, TokenKind kind) {
    if (lexer->tokens.count == MAX_TOKENS)
        report_fatal(lexer->compilation, lexer->match.pos, "the file passes the limit of %d tokens",
                     MAX_TOKENS);
    lexer->match.kind = kind;
    VEC_PUSH(&lexer->compilation->arena, &lexer->tokens, lexer->match);
    return &lexer->tokens.items[lexer->tokens.count - 1];
}

void add_invalid(Lexer *lexer, const char *problem) {
    add_token(lexer, TOKEN_INVALID)->problem = problem;
}

// Characters that word processors and web pages put in place of ASCII.
static const struct {
    int32_t first, last;
    const char *what, *replacement;
} LOOKALIKES[] = {
    {0x2018, 0x201f, "typographic quote", "a plain '\"'"},
    {0x2010, 0x2015, "typographic dash", "'-'"},
    {0x2212, 0x2212, "typographic minus sign", "'-'"},
    {0x00d7, 0x00d7, "multiplication sign", "'*'"},
    {0x2026, 0x2026, "ellipsis", "'..'"},
    {0x2192, 0x2192, "arrow", "'->'"},
    {0x2264, 0x2265, "comparison sign", "'<=' or '>='"},
    {0x001b, 0x001b, "terminal colour code", "plain text"},
    {0x00a0, 0x00a0, "no-break space", "a plain space"},
    {0x2000, 0x200f, "special space", "a plain space"},
    {BYTE_ORDER_MARK, BYTE_ORDER_MARK, "byte-order mark inside the file", "a plain space"},
    {0xff01, 0xff5e, "full-width character", "its ASCII form"},
};

static const char *describe_stray(Arena *arena, int32_t character) {
    for (int i = 0; i < COUNT_OF(LOOKALIKES); i++)
        if (character >= LOOKALIKES[i].first && character <= LOOKALIKES[i].last)
            return arena_printf(arena, "%s (U+%04X); replace it with %s", LOOKALIKES[i].what, character,
                                LOOKALIKES[i].replacement);
    if (character > ' ' && character < 0x7f)
        return arena_printf(arena, "unexpected character '%c'", character);
    return arena_printf(
        arena, "unexpected character U+%04X; outside comments and strings, a program is printable ASCII",
        character);
}

void add_stray_character(Lexer *lexer) {
    const char *cursor = lexer->source->text + lexer->match.offset;
    add_invalid(lexer, describe_stray(&lexer->compilation->arena,
                                      next_character(&cursor, cursor + lexer->match.bytes)));
}

void add_word(Lexer *lexer, const char *text) {
    Arena *arena = &lexer->compilation->arena;
    size_t length = (size_t)lexer->match.bytes;
    if (length > MAX_NAME_LENGTH)
        add_invalid(lexer,
                    arena_printf(arena, "this name passes the limit of %d characters", MAX_NAME_LENGTH));
    else
        add_token(lexer, kind_spelled(text, length))->text = arena_copy_string(arena, text, length);
}

void add_punctuation(Lexer *lexer, const char *text) {
    add_token(lexer, kind_spelled(text, strlen(text)));
}

void add_compound_assignment(Lexer *lexer, const char *text) {
    add_token(lexer, TOKEN_COMPOUND_ASSIGN)->operation = kind_spelled(text, strlen(text) - 1);
}

static bool looks_like_utf16(const Source *source) {
    const char *text = source->text;
    return source->length >= 2 &&
           (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2) || !text[0] != !text[1]);
}

static SourcePos position_of(Lexer lexer, const char *place) {
    advance(&lexer, (int)(place - lexer.source->text) - lexer.offset);
    return (SourcePos){lexer.line, lexer.column, 1, .source = lexer.source};
}

static void check_encoding(const Lexer *lexer) {
    Compilation *compilation = lexer->compilation;
    const Source *source = lexer->source;
    const char *cursor = source->text + lexer->offset, *end = source->text + source->length;
    if (looks_like_utf16(source))
        report_fatal(compilation, position_of(*lexer, cursor),
                     "the file is encoded as UTF-16; save it as UTF-8");
    while (cursor < end) {
        const char *start = cursor;
        int32_t character = next_character(&cursor, end);
        if (cursor - source->text > MAX_SOURCE_BYTES)
            report_fatal(compilation, position_of(*lexer, start), "the file passes the limit of %d MiB",
                         MAX_SOURCE_BYTES >> 20);
        if (character == INVALID_CHARACTER)
            report_fatal(compilation, position_of(*lexer, start),
                         "byte 0x%02X is not valid UTF-8; is this a text file, saved as UTF-8?",
                         (unsigned char)*start);
        if (!character)
            report_fatal(compilation, position_of(*lexer, start), "NUL character; is this a text file?");
    }
}

TokenList scan_file(Compilation *compilation, const Source *source) {
    const char *end = source->text + source->length, *start = skip_byte_order_mark(source->text, end);
    Lexer lexer = {.compilation = compilation,
                   .source = source,
                   .offset = (int)(start - source->text),
                   .line = 1,
                   .column = 1};
    check_encoding(&lexer);
    run_scanner(&lexer, start, (int)(end - start));
    advance(&lexer, 0);
    add_token(&lexer, TOKEN_END);
    return lexer.tokens;
}
