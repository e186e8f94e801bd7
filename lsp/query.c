#include "lsp/query.h"

#include <string.h>

#include "ir/check/builtins/builtin.h"

// ---- The files

static const Outline *outline_once(Compilation *compilation, Query *query, const Source *source) {
    for (int i = 0; i < query->files.count; i++)
        if (same_file(query->files.items[i]->source->name, source->name))
            return query->files.items[i];
    Outline *outline = outline_source(compilation, source);
    VEC_PUSH(query->arena, &query->files, outline);
    return outline;
}

static void outline_files(Compilation *compilation, Query *query) {
    query->outline = outline_once(compilation, query, compilation->source);
    size_t bytes = 0;
    for (int file = 0; file < query->files.count; file++) {
        const Outline *importer = query->files.items[file];
        for (int i = 0; i < importer->imports.count; i++) {
            // A file is read again for each import of it, so this is generous.
            if (query->files.count == MAX_FILES || bytes > (size_t)8 * MAX_TOTAL_SOURCE_BYTES)
                return;
            Import *import = &importer->imports.items[i];
            const Source *source = find_import(compilation, importer->source, import->path->text);
            import->file = source ? outline_once(compilation, query, source) : NULL;
            bytes += source ? source->length : 0;
        }
    }
}

typedef struct Job {
    Query query;
    Answer *answer;
    json_t *result;
} Job;

static void run_job(Compilation *compilation, void *data) {
    Job *job = data;
    outline_files(compilation, &job->query);
    job->result = job->answer(&job->query);
}

json_t *answer_query(const Workspace *workspace, const Document *document, size_t offset, Answer *answer) {
    ImportSearch search = import_search(workspace, document);
    Compilation compilation = {.source = &document->source, .imports = &search};
    Job job = {{workspace, document, offset, .arena = &compilation.arena}, .answer = answer};
    compilation_run(&compilation, run_job, &job);
    compilation_free(&compilation);
    return job.result;
}

// ---- Tokens

int token_near(const Query *query) {
    const TokenList *tokens = &query->outline->tokens;
    int index = 0;
    for (; index < tokens->count - 1; index++) {
        const Token *token = &tokens->items[index];
        bool is_word = token->kind == TOKEN_NAME || is_keyword(token->kind);
        if (query->offset < (size_t)token->offset + (size_t)token->bytes + is_word)
            break;
    }
    return index;
}

bool is_on_token(const Query *query, int token) {
    const Token *item = &query->outline->tokens.items[token];
    return item->kind != TOKEN_END && (size_t)item->offset <= query->offset;
}

int enclosing_call(const Outline *outline, int token) {
    int opener = outline->openers[token];
    bool is_call = kind_at(outline, opener) == TOKEN_OPEN_PAREN && kind_at(outline, opener - 1) == TOKEN_NAME;
    return is_call ? opener - 1 : -1;
}

bool is_attribute_name(const Outline *outline, int token) {
    return kind_at(outline, token - 1) == TOKEN_AT && outline->openers[token] < 0;
}

bool is_option_name(const Outline *outline, int token) {
    TokenKind before = kind_at(outline, token - 1);
    return enclosing_call(outline, token) >= 0 && (before == TOKEN_OPEN_PAREN || before == TOKEN_COMMA) &&
           kind_at(outline, token + 1) == TOKEN_ASSIGN;
}

const char *tokens_text(Arena *arena, const Outline *outline, TokenRange range) {
    enum { LONGEST = 400 };
    Text text = {.arena = arena};
    for (int i = range.begin; i < range.end; i++) {
        const Token *token = &outline->tokens.items[i];
        if (text.length + (size_t)token->bytes > LONGEST)
            return arena_printf(arena, "%s ...", text_string(&text));
        if (i > range.begin && token->offset > token[-1].offset + token[-1].bytes)
            text_append(&text, " ");
        text_append_bytes(&text, outline->source->text + token->offset, (size_t)token->bytes);
    }
    return text_string(&text);
}

const char *declaration_text(Arena *arena, const Definition *definition) {
    const char *text = tokens_text(arena, definition->file, definition->text);
    return definition->keyword ? arena_printf(arena, "%s %s", definition->keyword, text) : text;
}

// ---- Names

bool is_in_scope(const Query *query, const Definition *definition, int token) {
    if (definition->kind == DEFINITION_HELPER || definition->kind == DEFINITION_FILE_CONSTANT)
        return true;
    return definition->kind != DEFINITION_KERNEL && definition->file == query->outline &&
           range_holds(definition->scope, token);
}

static bool hides(const Definition *definition, const Definition *other) {
    return !other || definition->kind > other->kind ||
           (definition->kind == DEFINITION_LOCAL && definition->text.begin > other->text.begin);
}

const Definition *resolve_name(const Query *query, int token) {
    const Outline *outline = query->outline;
    const Token *name = &outline->tokens.items[token];
    if (name->kind != TOKEN_NAME || is_attribute_name(outline, token))
        return NULL;
    // Only in `@tune` is an option one of the kernel's constants.
    if (is_option_name(outline, token) && !is_attribute_name(outline, enclosing_call(outline, token)))
        return NULL;
    const Definition *value = NULL, *helper = NULL;
    for (int file = 0; file < query->files.count; file++) {
        for (int i = 0; i < query->files.items[file]->definitions.count; i++) {
            const Definition *definition = &query->files.items[file]->definitions.items[i];
            if (definition->name == name && definition->kind != DEFINITION_IMPLICIT)
                return definition;
            const Definition **best = definition->kind == DEFINITION_HELPER ? &helper : &value;
            if (is_in_scope(query, definition, token) && !strcmp(definition->name->text, name->text) &&
                hides(definition, *best))
                *best = definition;
        }
    }
    // Functions and values have separate name spaces, but a helper may be passed and then called.
    if (kind_at(outline, token + 1) != TOKEN_OPEN_PAREN)
        return value ? value : helper;
    return helper || find_builtin(name->text).name ? helper : value;
}
