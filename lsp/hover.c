// Says what is under the pointer: a value's type and shape, a helper's head and comment, or a built-in's
// description and what it compiles to.
#include <string.h>

#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/scope.h"
#include "lsp/answers.h"
#include "lsp/lowering.h"
#include "lsp/manual.h"
#include "lsp/types.h"
#include "support/utf8.h"

typedef struct Hover {
    Text code, prose;
} Hover;

// A line for each typing, which starts with `subject`, unless the code has that line already.
static void add_typings(Hover *hover, const char *subject, const Typings *typings) {
    for (int i = 0; i < typings->count; i++) {
        const char *separator = !*subject ? "" : typings->items[i].is_constant ? " = " : ": ";
        const char *line =
            arena_printf(hover->code.arena, "%s%s%s\n", subject, separator, typings->items[i].text);
        if (!strstr(text_string(&hover->code), line))
            text_append(&hover->code, line);
    }
    text_append(&hover->code, typings->has_more ? "// and more\n" : "");
}

static void add_results(Hover *hover, const Typings *typings) {
    for (int i = 0; i < typings->count; i++)
        text_printf(&hover->code, "-> %s\n", typings->items[i].text);
    text_append(&hover->code, typings->has_more ? "// and more\n" : "");
}

// The `//` lines directly above the line on which the definition starts.
static void add_comment(Hover *hover, const Definition *definition) {
    const Outline *file = definition->file;
    const Token *tokens = file->tokens.items;
    int first = definition->kind == DEFINITION_KERNEL ? definition->scope.begin : definition->text.begin;
    while (first > 0 && tokens[first - 1].pos.line == tokens[first].pos.line)
        first--;
    const char *cursor =
        file->source->text + (first ? tokens[first - 1].offset + tokens[first - 1].bytes : 0);
    const char *end = file->source->text + tokens[first].offset;
    cursor = skip_byte_order_mark(cursor, end);
    Text comment = {.arena = hover->code.arena};
    for (bool is_own_line = !first; cursor < end; is_own_line = true) {
        const char *start = cursor + strspn(cursor, " \t");
        cursor = start + strcspn(start, "\r\n");
        if (start >= end)
            break;
        if (is_own_line && !strncmp(start, "//", 2))
            text_printf(&comment, "%.*s\n", (int)(cursor - start), start);
        else
            comment = (Text){.arena = comment.arena};
        cursor += cursor[0] == '\r' && cursor[1] == '\n' ? 2 : 1;
    }
    text_append(&hover->code, text_string(&comment));
}

static void describe_definition(Hover *hover, const Query *query, int token, const Definition *definition) {
    const char *name = definition->name->text, *declaration = declaration_text(query->arena, definition);
    bool is_call = kind_at(query->outline, token + 1) == TOKEN_OPEN_PAREN;
    bool is_function = definition->kind == DEFINITION_KERNEL || definition->kind == DEFINITION_HELPER;
    Typings typings = find_typings(query, token, is_function ? NULL : definition);
    if (is_function || definition->kind == DEFINITION_FILE_CONSTANT)
        add_comment(hover, definition);
    bool is_bare = definition->text.end == definition->text.begin + 1;
    if (!is_bare || !typings.count || is_call)
        text_printf(&hover->code, "%s\n", declaration);
    if (is_call)
        add_results(hover, &typings);
    else if (!is_function)
        add_typings(hover, is_bare ? declaration : name, &typings);
}

static bool is_lowered_by_choice(const char *name) {
    return !strcmp(name, "load") || !strcmp(name, "load_at") || !strcmp(name, "gather") ||
           !strcmp(name, "mma");
}

static void describe_call(Hover *hover, const Query *query, int token, const Builtin *builtin) {
    Typings typings = find_typings(query, token, NULL);
    text_printf(&hover->code, "%s\n", builtin_usage(query->arena, builtin));
    add_results(hover, &typings);
    if (is_lowered_by_choice(builtin->name))
        describe_lowering(&hover->prose, query, token);
    text_append(&hover->prose, describe_builtin(query->arena, builtin->name));
}

static void describe_name(Hover *hover, const Query *query, int token) {
    const Outline *outline = query->outline;
    const char *name = outline->tokens.items[token].text;
    const Definition *definition = resolve_name(query, token);
    Builtin builtin = find_builtin(name);
    DType dtype = find_dtype(name);
    if (definition)
        describe_definition(hover, query, token, definition);
    else if (builtin.name && !is_option_name(outline, token))
        describe_call(hover, query, token, &builtin);
    else if (dtype != DTYPE_UNKNOWN)
        text_printf(&hover->code, "%s // an element type of %d bits\n", name, 8 * dtype_bytes(dtype));
}

json_t *hover(const Query *query) {
    int index = token_near(query);
    const Token *token = &query->outline->tokens.items[index];
    Hover hover = {{.arena = query->arena}, {.arena = query->arena}};
    if (!is_on_token(query, index))
        return NULL;
    if (token->kind == TOKEN_NAME) {
        describe_name(&hover, query, index);
    } else if (token->kind == TOKEN_AS || token->kind >= TOKEN_PLUS) {
        Typings typings = find_typings(query, index, NULL);
        add_typings(&hover, "", &typings);
        if (token->kind == TOKEN_AT && !is_attribute_name(query->outline, index + 1))
            describe_lowering(&hover.prose, query, index);
    }
    if (!hover.code.length && !hover.prose.length)
        return NULL;
    // No line of the code can close the fence, since each is a comment or starts with a name or a type.
    const char *code =
        hover.code.length ? arena_printf(query->arena, "```tile\n%s```\n\n", text_string(&hover.code)) : "";
    ByteRange bytes = {(size_t)token->offset, (size_t)token->offset + (size_t)token->bytes};
    return json_pack("{s{ss ss+} so}", "contents", "kind", "markdown", "value", code,
                     text_string(&hover.prose), "range", range_json(&query->document->source, bytes));
}
