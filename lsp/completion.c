// Lists the words that may stand at a place. The editor narrows them to what has been typed.
#include <string.h>

#include "ir/check/builtins/builtin.h"
#include "ir/check/builtins/numbers.h"
#include "ir/check/hints.h"
#include "lsp/answers.h"
#include "lsp/manual.h"

// The protocol's CompletionItemKind.
typedef enum ItemKind {
    ITEM_FUNCTION = 3,
    ITEM_VARIABLE = 6,
    ITEM_TYPE = 7,
    ITEM_PROPERTY = 10,
    ITEM_KEYWORD = 14,
    ITEM_WORD = 20,
    ITEM_CONSTANT = 21,
} ItemKind;

typedef struct Completion {
    const Query *query;
    int token; // the one being typed, or else the next
    json_t *items;
    NameTable values, functions; // those listed so far, which hide later ones
} Completion;

// Gives the item, or NULL if it is hidden. Items are sorted as they come, so the nearest names go first.
static json_t *add_item(Completion *completion, const char *label, ItemKind kind, const char *detail) {
    NameTable *listed = kind == ITEM_FUNCTION ? &completion->functions : &completion->values;
    if (kind != ITEM_PROPERTY && name_table_get(listed, label))
        return NULL;
    if (kind != ITEM_PROPERTY)
        name_table_set(completion->query->arena, listed, label, completion);
    json_t *item = json_pack("{ss si ss* so}", "label", label, "kind", kind, "detail", detail, "sortText",
                             json_sprintf("%06zu", json_array_size(completion->items)));
    return json_array_append_new(completion->items, item) ? NULL : item;
}

static void add_words(Completion *completion, const char *const *words, ItemKind kind) {
    for (; words && *words; words++)
        add_item(completion, *words, kind, NULL);
}

static void add_option(Completion *completion, const char *name) {
    json_object_set_new(add_item(completion, name, ITEM_PROPERTY, "option"), "insertText",
                        json_sprintf("%s = ", name));
}

static ItemKind item_kind(const Definition *definition) {
    if (definition->kind == DEFINITION_HELPER)
        return ITEM_FUNCTION;
    return definition->keyword && !strcmp(definition->keyword, "const") ? ITEM_CONSTANT : ITEM_VARIABLE;
}

static void add_definitions(Completion *completion, DefinitionKind kind) {
    const Query *query = completion->query;
    const Token *typed = &query->outline->tokens.items[completion->token];
    for (int file = 0; file < query->files.count; file++) {
        for (int i = query->files.items[file]->definitions.count - 1; i >= 0; i--) {
            const Definition *definition = &query->files.items[file]->definitions.items[i];
            if (definition->kind == kind && definition->name != typed &&
                is_in_scope(query, definition, completion->token))
                add_item(completion, definition->name->text, item_kind(definition),
                         declaration_text(query->arena, definition));
        }
    }
}

static void add_builtins(Completion *completion) {
    Arena *arena = completion->query->arena;
    Builtin builtin;
    for (int i = 0; (builtin = builtin_at(i)).name; i++)
        json_object_set_new(
            add_item(completion, builtin.name, ITEM_FUNCTION, builtin_usage(arena, &builtin)),
            "documentation",
            json_pack("{ss ss}", "kind", "markdown", "value", describe_builtin(arena, builtin.name)));
}

static void add_everything_in_scope(Completion *completion) {
    for (DefinitionKind kind = DEFINITION_LOCAL; kind > DEFINITION_KERNEL; kind--)
        add_definitions(completion, kind);
    add_builtins(completion);
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        add_item(completion, dtype_name((DType)dtype), ITEM_TYPE, "element type");
    for (int kind = 0; kind < TOKEN_KIND_COUNT; kind++)
        if (is_keyword((TokenKind)kind))
            add_item(completion, token_spelling((TokenKind)kind), ITEM_KEYWORD, NULL);
    if (completion->query->outline->openers[completion->token] < 0)
        add_item(completion, "import", ITEM_KEYWORD, NULL);
}

// At the start of an argument of the built-in or attribute named by the token `call`.
static void add_options(Completion *completion, int call) {
    const Query *query = completion->query;
    if (is_attribute_name(query->outline, call)) {
        for (int i = 0; i < HINT_INFO_COUNT; i++)
            add_option(completion, HINT_INFOS[i].name);
    } else if (!resolve_name(query, call)) {
        Builtin builtin = find_builtin(query->outline->tokens.items[call].text);
        for (int option = 0; option < OPTION_COUNT; option++)
            if (builtin.options & 1 << option)
                add_option(completion, option_name((Option)option));
    }
}

// The words that an option such as `copy` takes, or NULL if it takes an expression.
static const char *const *words_of_option(const char *name) {
    static const char *const *const WORDS[OPTION_COUNT] = {[OPTION_COPY] = COPY_HINT_NAMES,
                                                           [OPTION_ORDER] = ORDER_NAMES,
                                                           [OPTION_SCOPE] = SCOPE_NAMES,
                                                           [OPTION_ROUNDING] = ROUNDING_NAMES,
                                                           [OPTION_FORMAT] = FORMAT_NAMES};
    for (int option = FIRST_WORD_OPTION; option < OPTION_COUNT; option++)
        if (!strcmp(option_name((Option)option), name))
            return WORDS[option];
    return NULL;
}

// Comments are not tokens, so they lie between the token before the place and the place.
static bool is_in_comment(const Query *query, int token) {
    const Token *previous = token ? &query->outline->tokens.items[token - 1] : NULL;
    const char *text = query->document->source.text, *place = text + query->offset;
    for (const char *c = previous ? text + previous->offset + previous->bytes : text; c < place; c++) {
        if (c[0] != '/')
            continue;
        const char *close = c[1] == '*' ? strstr(c + 2, "*/") : NULL;
        c = close ? close + 1 : c + strcspn(c, "\r\n");
        if (c >= place)
            return true;
    }
    return false;
}

// Nothing is offered in a comment, a string or a number, nor for a name that is being declared.
static bool takes_words(const Query *query, int token) {
    const Token *item = &query->outline->tokens.items[token];
    TokenKind before = kind_at(query->outline, token - 1);
    bool is_inside = item->kind != TOKEN_END && (size_t)item->offset < query->offset;
    bool ends_other = token && (size_t)item[-1].offset + (size_t)item[-1].bytes == query->offset &&
                      (before == TOKEN_INVALID || before == TOKEN_INTEGER || before == TOKEN_FLOAT);
    if (is_inside)
        return item->kind == TOKEN_NAME || is_keyword(item->kind);
    return !ends_other && !is_in_comment(query, token);
}

json_t *complete(const Query *query) {
    static const char *const ATTRIBUTES[] = {"fast_math", "hint", "tune", NULL};
    const Outline *outline = query->outline;
    Completion completion = {.query = query, .token = token_near(query), .items = json_array()};
    int token = completion.token;
    TokenKind before = kind_at(outline, token - 1);
    if (!takes_words(query, token) || before == TOKEN_LET || before == TOKEN_VAR || before == TOKEN_FOR ||
        before == TOKEN_FN || before == TOKEN_KERNEL)
        return completion.items;
    if (is_attribute_name(outline, token)) {
        add_words(&completion, ATTRIBUTES, ITEM_KEYWORD);
        return completion.items;
    }
    if (kind_at(outline, token - 2) == TOKEN_NAME && is_option_name(outline, token - 2))
        add_words(&completion, words_of_option(outline->tokens.items[token - 2].text), ITEM_WORD);
    if (json_array_size(completion.items))
        return completion.items;
    // The next token may be one that ends an open call, so the call is found from the token before.
    int call = before == TOKEN_COMMA ? enclosing_call(outline, token - 1)
               : before == TOKEN_OPEN_PAREN && kind_at(outline, token - 2) == TOKEN_NAME ? token - 2
                                                                                         : -1;
    if (call >= 0)
        add_options(&completion, call);
    add_everything_in_scope(&completion);
    return completion.items;
}
