// Splits files into definitions by their brackets alone, since they are known to parse.
#include "runtime/tune/fingerprint.h"

#include "lexer/lexer.h"

typedef struct Definition {
    const char *text; // of its file
    const Token *first, *end;
    bool is_reached;
} Definition;

typedef struct Definitions {
    NameTable kernels, helpers, constants;
} Definitions;

static int nesting_change(TokenKind kind) {
    return (kind == TOKEN_OPEN_PAREN || kind == TOKEN_OPEN_BRACKET || kind == TOKEN_OPEN_BRACE) -
           (kind == TOKEN_CLOSE_PAREN || kind == TOKEN_CLOSE_BRACKET || kind == TOKEN_CLOSE_BRACE);
}

// The token after the first of either kind that leaves no bracket open.
static const Token *past(const Token *token, TokenKind one, TokenKind other) {
    for (int depth = 0; token->kind != TOKEN_END; token++)
        if ((depth += nesting_change(token->kind)) == 0 && (token->kind == one || token->kind == other))
            return token + 1;
    return token;
}

static void define(Arena *arena, NameTable *table, const Token *name, Definition definition) {
    name_table_set(arena, table, name->text,
                   memcpy(ARENA_NEW(arena, Definition), &definition, sizeof definition));
}

static void collect(Compilation *compilation, const Source *source, Definitions *definitions) {
    Arena *arena = &compilation->arena;
    const Token *token = scan_file(compilation, source).items;
    for (const Token *end; token->kind != TOKEN_END; token = end) {
        end = past(token, TOKEN_CLOSE_BRACE, TOKEN_SEMICOLON);
        Definition whole = {source->text, token, end, false};
        if (token->kind == TOKEN_CONST)
            for (const Token *name = token + 1, *next; name + 1 < end; name = next) {
                next = past(name, TOKEN_COMMA, TOKEN_SEMICOLON);
                define(arena, &definitions->constants, name,
                       (Definition){source->text, name, next - 1, false});
            }
        else if (token->kind == TOKEN_FN)
            define(arena, &definitions->helpers, token + 1, whole);
        else if (end[-1].kind == TOKEN_CLOSE_BRACE)
            define(arena, &definitions->kernels, past(token, TOKEN_KERNEL, TOKEN_KERNEL), whole);
    }
}

static bool starts_tuning_attribute(const Token *token) {
    return token[0].kind == TOKEN_AT && token[1].kind == TOKEN_NAME && token[2].kind == TOKEN_OPEN_PAREN &&
           (strcmp(token[1].text, "tune") == 0 || strcmp(token[1].text, "hint") == 0);
}

Hash fingerprint_kernel(Compilation *compilation, const Signature *signature) {
    Definitions all = {0};
    for (int i = signature->module->files.count - 1; i >= 0; i--) // so that the main file's kernels win
        collect(compilation, signature->module->files.items[i]->source, &all);
    VEC(const Definition *) reached = {0};
    VEC_PUSH(&compilation->arena, &reached, name_table_get(&all.kernels, signature->name));
    Hash hash = HASH_START;
    for (int i = 0; i < reached.count; i++) {
        const Definition *definition = reached.items[i];
        bool in_attributes = i == 0;
        for (const Token *token = definition->first; token < definition->end; token++) {
            while (in_attributes && starts_tuning_attribute(token))
                token = past(token, TOKEN_CLOSE_PAREN, TOKEN_CLOSE_PAREN);
            in_attributes &= token->kind != TOKEN_KERNEL;
            hash = hash_string(hash_bytes(hash, definition->text + token->offset, (size_t)token->bytes), "");
            const NameTable *tables[] = {&all.helpers, &all.constants};
            for (int j = 0; j < COUNT_OF(tables) && token->kind == TOKEN_NAME; j++) {
                Definition *mentioned = name_table_get(tables[j], token->text);
                if (mentioned && !mentioned->is_reached) {
                    mentioned->is_reached = true;
                    VEC_PUSH(&compilation->arena, &reached, mentioned);
                }
            }
        }
    }
    return hash;
}
