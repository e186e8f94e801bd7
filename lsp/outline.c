#include "lsp/outline.h"

#include "ir/check/terms/scope.h"

typedef struct Reader {
    Arena *arena;
    Outline *outline;
    int *closers; // for each opening bracket, where it is closed or else given up on
} Reader;

TokenKind kind_at(const Outline *outline, int index) {
    return index >= 0 && index < outline->tokens.count ? outline->tokens.items[index].kind : TOKEN_END;
}

// ---- Brackets

bool starts_item(TokenKind kind) {
    return kind == TOKEN_KERNEL || kind == TOKEN_FN || kind == TOKEN_END;
}

// These never stand in parentheses or square brackets, so any that are open there were left so by mistake.
static bool ends_expression(TokenKind kind) {
    switch (kind) {
    case TOKEN_SEMICOLON:
    case TOKEN_OPEN_BRACE:
    case TOKEN_CLOSE_BRACE:
    case TOKEN_LET:
    case TOKEN_VAR:
    case TOKEN_CONST:
    case TOKEN_IF:
    case TOKEN_FOR:
    case TOKEN_WHILE:
    case TOKEN_RETURN:
    case TOKEN_REQUIRES:
    case TOKEN_SCRATCH:
    case TOKEN_GRID: return true;
    default: return starts_item(kind);
    }
}

static bool closes(TokenKind opener, TokenKind kind) {
    return (opener == TOKEN_OPEN_PAREN && kind == TOKEN_CLOSE_PAREN) ||
           (opener == TOKEN_OPEN_BRACKET && kind == TOKEN_CLOSE_BRACKET) ||
           (opener == TOKEN_OPEN_BRACE && kind == TOKEN_CLOSE_BRACE);
}

static bool abandons(TokenKind opener, TokenKind kind) {
    return opener == TOKEN_OPEN_BRACE
               ? starts_item(kind)
               : ends_expression(kind) || (opener == TOKEN_OPEN_BRACKET && kind == TOKEN_CLOSE_PAREN);
}

static void match_brackets(Reader *reader) {
    Outline *outline = reader->outline;
    outline->openers = ARENA_ARRAY(reader->arena, int, outline->tokens.count);
    reader->closers = ARENA_ARRAY(reader->arena, int, outline->tokens.count);
    for (int i = 0, open = -1; i < outline->tokens.count; i++) {
        TokenKind kind = kind_at(outline, i);
        for (; open >= 0 && abandons(kind_at(outline, open), kind); open = outline->openers[open])
            reader->closers[open] = i;
        outline->openers[i] = open;
        if (kind == TOKEN_OPEN_PAREN || kind == TOKEN_OPEN_BRACKET || kind == TOKEN_OPEN_BRACE) {
            open = i;
        } else if (open >= 0 && closes(kind_at(outline, open), kind)) {
            reader->closers[open] = i;
            open = outline->openers[open];
        }
    }
}

int expression_end(const Outline *outline, int index) {
    while (!ends_expression(kind_at(outline, index)))
        index++;
    return index;
}

// Of the entry of a comma-separated list that starts at `first`.
static int entry_end(const Reader *reader, int first) {
    const Outline *outline = reader->outline;
    int opener = outline->openers[first], i = first;
    while (!ends_expression(kind_at(outline, i)) && (opener < 0 || i < reader->closers[opener]) &&
           (kind_at(outline, i) != TOKEN_COMMA || outline->openers[i] != opener))
        i++;
    return i;
}

// ---- Declarations

// `definition.text` starts with the name.
static void define(const Reader *reader, Definition definition) {
    Outline *outline = reader->outline;
    if (kind_at(outline, definition.text.begin) != TOKEN_NAME)
        return;
    definition.file = outline;
    definition.name = &outline->tokens.items[definition.text.begin];
    VEC_PUSH(reader->arena, &outline->definitions, definition);
}

// Defines the name that starts each entry of a list.
static void read_list(const Reader *reader, int first, Definition like) {
    for (;; first = like.text.end + 1) {
        like.text = (TokenRange){first, entry_end(reader, first)};
        define(reader, like);
        if (kind_at(reader->outline, like.text.end) != TOKEN_COMMA)
            return;
    }
}

static void read_variables(const Reader *reader, int keyword, int block_end) {
    const Outline *outline = reader->outline;
    Definition variable = {.kind = DEFINITION_LOCAL,
                           .keyword = token_spelling(kind_at(outline, keyword)),
                           .text = {keyword + 1, keyword + 2},
                           .scope = {expression_end(outline, keyword + 1), block_end}};
    // The place just before a token counts as the token's, and that one is still in the value.
    variable.scope.begin += kind_at(outline, variable.scope.begin) == TOKEN_SEMICOLON;
    if (kind_at(outline, keyword) == TOKEN_FOR) {
        int body = variable.scope.begin;
        bool has_body = kind_at(outline, body) == TOKEN_OPEN_BRACE;
        variable.scope = (TokenRange){body + 1, has_body ? reader->closers[body] + 1 : body};
    }
    if (kind_at(outline, keyword + 1) == TOKEN_OPEN_PAREN)
        read_list(reader, keyword + 2, variable);
    else
        define(reader, variable);
}

static void read_body(const Reader *reader, int brace) {
    const Outline *outline = reader->outline;
    for (int i = brace + 1; i < reader->closers[brace]; i++) {
        TokenKind kind = kind_at(outline, i);
        int block_end = reader->closers[outline->openers[i]] + 1;
        if (kind == TOKEN_LET || kind == TOKEN_VAR || kind == TOKEN_FOR)
            read_variables(reader, i, block_end);
        else if (kind == TOKEN_CONST)
            read_list(reader, i + 1,
                      (Definition){DEFINITION_LOCAL, .keyword = "const", .scope = {i, block_end}});
    }
}

// A parameter's element type, or a whole extent.
static bool may_declare_implicitly(const Outline *outline, int index) {
    TokenKind before = kind_at(outline, index - 1), after = kind_at(outline, index + 1);
    if (kind_at(outline, outline->openers[index]) == TOKEN_OPEN_PAREN)
        return (before == TOKEN_COLON || before == TOKEN_MUT) &&
               find_dtype(outline->tokens.items[index].text) == DTYPE_UNKNOWN;
    return (before == TOKEN_OPEN_BRACKET || before == TOKEN_COMMA) &&
           (after == TOKEN_CLOSE_BRACKET || after == TOKEN_COMMA);
}

static void read_kernel_signature(const Reader *reader, int name, int end, TokenRange scope) {
    const Outline *outline = reader->outline;
    Definition entry = {.kind = DEFINITION_SIGNATURE, .scope = scope};
    bool in_clauses = false;
    for (int i = name + 1; i < end; i++) {
        TokenKind kind = kind_at(outline, i);
        in_clauses |= ends_expression(kind);
        entry.keyword = in_clauses ? token_spelling(kind) : NULL;
        if (kind == TOKEN_CONST || kind == TOKEN_SCRATCH ||
            (kind == TOKEN_OPEN_PAREN && outline->openers[i] < 0 && !in_clauses))
            read_list(reader, i + 1, entry);
        else if (kind == TOKEN_NAME && !in_clauses && may_declare_implicitly(outline, i))
            define(reader, (Definition){DEFINITION_IMPLICIT, .text = {i, i + 1}, .scope = scope});
    }
}

// A kernel or a helper, whose attributes start at `begin`. Gives its end.
static int read_function(const Reader *reader, int begin, int keyword) {
    const Outline *outline = reader->outline;
    int brace = keyword + 1;
    while (kind_at(outline, brace) != TOKEN_OPEN_BRACE && !starts_item(kind_at(outline, brace)))
        brace++;
    bool has_body = kind_at(outline, brace) == TOKEN_OPEN_BRACE;
    int last = has_body ? reader->closers[brace] : brace;
    TokenRange whole = {begin, last + 1};
    bool is_kernel = kind_at(outline, keyword) == TOKEN_KERNEL;
    define(reader,
           (Definition){.kind = is_kernel ? DEFINITION_KERNEL : DEFINITION_HELPER,
                        .keyword = token_spelling(kind_at(outline, keyword)),
                        .text = {keyword + 1, is_kernel ? expression_end(outline, keyword + 1) : brace},
                        .scope = is_kernel ? whole : (TokenRange){0, outline->tokens.count}});
    if (is_kernel)
        read_kernel_signature(reader, keyword + 1, brace, whole);
    else if (keyword + 2 < brace && kind_at(outline, keyword + 2) == TOKEN_OPEN_PAREN)
        read_list(reader, keyword + 3, (Definition){DEFINITION_LOCAL, .scope = whole});
    if (has_body)
        read_body(reader, brace);
    return kind_at(outline, last) == TOKEN_CLOSE_BRACE ? last + 1 : last;
}

static void read_items(const Reader *reader) {
    Outline *outline = reader->outline;
    Definition constant = {DEFINITION_FILE_CONSTANT, .keyword = "const", .scope = {0, outline->tokens.count}};
    for (int i = 0, item_begin = 0; kind_at(outline, i) != TOKEN_END;) {
        TokenKind kind = kind_at(outline, i);
        if (starts_item(kind)) {
            i = item_begin = read_function(reader, item_begin, i);
            continue;
        }
        if (kind == TOKEN_CONST)
            read_list(reader, i + 1, constant);
        else if (kind == TOKEN_IMPORT && kind_at(outline, i + 1) == TOKEN_STRING)
            VEC_PUSH(reader->arena, &outline->imports, (Import){.path = &outline->tokens.items[i + 1]});
        else if (kind == TOKEN_SEMICOLON)
            item_begin = i + 1;
        i++;
    }
}

static void scan(Compilation *compilation, void *data) {
    Outline *outline = data;
    outline->tokens = scan_file(compilation, outline->source);
}

Outline *outline_source(Compilation *compilation, const Source *source) {
    Outline *outline = ARENA_NEW(&compilation->arena, Outline);
    outline->source = source;
    compilation_run(compilation, scan, outline);
    if (!outline->tokens.count) // it is not text, or too large
        VEC_PUSH(&compilation->arena, &outline->tokens, (Token){.kind = TOKEN_END});
    Reader reader = {.arena = &compilation->arena, .outline = outline};
    match_brackets(&reader);
    read_items(&reader);
    return outline;
}
