#include "lsp/analysis.h"

#include <string.h>

#include "ir/check/build.h"
#include "runtime/base/sized.h"
#include "runtime/kernel/kernel.h"

enum { MAX_REPAIRS = 8 };

typedef struct Check {
    const LspSettings *settings;
    bool parsed;
} Check;

bool is_in_document(const Query *query, SourcePos pos) {
    return pos.line && (!pos.source || !strcmp(pos.source->name, query->document->source.name));
}

static bool is_declared(const Module *module, const char *name) {
    for (int i = 0; i < module->kernels.count; i++)
        if (find_symbol(module->kernels.items[i], name))
            return true;
    return false;
}

// The settings serve every file, so one that this file lacks is no error.
static void check(Compilation *compilation, void *data) {
    Check *job = data;
    const LspSettings *settings = job->settings;
    const Module *module = load_module(compilation);
    job->parsed = true;
    Setting *declared = ARENA_ARRAY(&compilation->arena, Setting, settings->constant_count);
    int count = 0;
    for (int i = 0; i < settings->constant_count; i++) {
        declared[count] = (Setting){.name = settings->constants[i].name, .origin = "-D"};
        count += is_declared(module, declared[count].name) &&
                 constant_from_value(&settings->constants[i].value, &declared[count].value);
    }
    BindRequest request = {.settings = declared,
                           .setting_count = count,
                           .architecture = settings->arch ? settings->arch : DEFAULT_ARCH,
                           .from_command_line = true};
    check_module(compilation, module, NULL, &request);
}

static void ignore_diagnostic(void *context, const char *severity, SourcePos pos, const char *message) {
    (void)context, (void)severity, (void)pos, (void)message;
}

static void ignore_term(void *context, SourcePos pos, const struct Term *term) {
    (void)context, (void)pos, (void)term;
}

// Gives the line and column of the error in the document that kept it from being checked, or zeros.
static SourcePos check_text(const Query *query, const Source *source, Observer observer) {
    observer.diagnostic = observer.diagnostic ? observer.diagnostic : ignore_diagnostic;
    observer.term = observer.term ? observer.term : ignore_term;
    ImportSearch search = import_search(query->workspace, query->document);
    Compilation compilation = {.source = source, .imports = &search, .observer = &observer};
    Check job = {.settings = query->workspace->settings};
    compilation_run(&compilation, check, &job);
    SourcePos first = compilation.error_positions[0], obstacle = {0};
    if (!job.parsed && is_in_document(query, first))
        obstacle = (SourcePos){.line = first.line, .column = first.column};
    compilation_free(&compilation);
    return obstacle;
}

void check_document(const Query *query, Observer observer) {
    check_text(query, &query->document->source, observer);
}

static bool separates_statements(TokenKind kind) {
    return kind == TOKEN_SEMICOLON || kind == TOKEN_OPEN_BRACE || kind == TOKEN_CLOSE_BRACE ||
           starts_item(kind);
}

// A statement that was left unfinished is noticed only at the start of the next line.
static TokenRange broken_statement(const Outline *outline, int refused) {
    const Token *tokens = outline->tokens.items;
    TokenRange range = {refused, refused};
    while (!separates_statements(kind_at(outline, range.begin - 1)))
        range.begin--;
    if (range.begin < refused && tokens[refused - 1].pos.line < tokens[refused].pos.line)
        return range;
    range.end = expression_end(outline, refused);
    range.end += kind_at(outline, range.end) == TOKEN_SEMICOLON;
    return range;
}

static TokenRange rest_of_item(const Outline *outline, int refused) {
    TokenRange range = {refused, refused};
    while (!starts_item(kind_at(outline, range.end)))
        range.end++;
    return range;
}

static TokenRange start_of_item(const Outline *outline, int refused) {
    TokenRange range = {refused > 0 ? refused - 1 : 0, refused};
    while (range.begin > 0 && !starts_item(kind_at(outline, range.begin)))
        range.begin--;
    return range;
}

// Spaces keep every other token in its place. False if there was nothing left to blank.
static bool blank(char *text, const Outline *outline, TokenRange range) {
    bool changed = false;
    for (int i = range.begin; i < range.end; i++) {
        const Token *token = &outline->tokens.items[i];
        changed |= text[token->offset] != ' ';
        memset(text + token->offset, ' ', (size_t)token->bytes);
    }
    return changed;
}

void check_around_errors(const Query *query, Observer observer) {
    const Outline *outline = query->outline;
    Source source = query->document->source;
    char *text = arena_copy_string(query->arena, source.text, source.length);
    source.text = text;
    for (int repairs = 0; repairs <= MAX_REPAIRS; repairs++) {
        SourcePos obstacle = check_text(query, &source, observer);
        if (!obstacle.line)
            return;
        size_t offset = bytes_of_pos(&source, obstacle).begin;
        int refused = 0;
        while (kind_at(outline, refused) != TOKEN_END &&
               (size_t)outline->tokens.items[refused].offset < offset)
            refused++;
        if (!blank(text, outline, broken_statement(outline, refused)) &&
            !blank(text, outline, rest_of_item(outline, refused)) &&
            !blank(text, outline, start_of_item(outline, refused)))
            return;
    }
}
