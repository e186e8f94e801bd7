#include "lsp/types.h"

#include <string.h>

#include "ir/check/terms/view.h"
#include "lsp/analysis.h"

enum { MAX_MENTIONS = 32 };

typedef struct Listener {
    const Query *query;
    const Token *token;
    VEC(const Token *) mentions;
    Typings of_token, of_mentions;
} Listener;

// An axis that was narrowed has a length that only the run knows.
static const char *view_text(Arena *arena, Term term) {
    const View *view = term.view;
    Text extents = {.arena = arena};
    for (int i = 0; i < view->rank; i++) {
        int axis = array_axis(view, i);
        const ViewAxis *bounds = &view->axes[axis];
        bool is_whole = bounds->lower.kind == TERM_ABSENT && bounds->upper.kind == TERM_ABSENT &&
                        bounds->step.kind == TERM_ABSENT;
        text_printf(&extents, "%s%s", i ? ", " : "", is_whole ? view->symbol->extent_texts[axis] : "?");
    }
    return arena_printf(arena, "%s[%s]",
                        term.dtype == DTYPE_UNKNOWN ? view->symbol->type_text : dtype_name(term.dtype),
                        text_string(&extents));
}

// NULL if there is nothing to say.
static const char *typing_text(Arena *arena, Term term) {
    switch (term.kind) {
    case TERM_LITERAL:
    case TERM_TYPE: return is_known(term) ? term_text(arena, term) : NULL;
    case TERM_CONSTANT:
    case TERM_VALUE: return type_text(arena, term_type(term));
    case TERM_VIEW: return view_text(arena, term);
    case TERM_HELPER: return term.helper->name;
    case TERM_TUPLE: break;
    default: return NULL;
    }
    Text items = {.arena = arena};
    for (int i = 0; i < term.count; i++) {
        const char *item = typing_text(arena, term.items[i]);
        text_printf(&items, "%s%s", i ? ", " : "", item ? item : "?");
    }
    return arena_printf(arena, "(%s)", text_string(&items));
}

static void add_typing(Arena *arena, Typings *typings, const Term *term) {
    const char *text = typings->has_more ? NULL : typing_text(arena, *term);
    for (int i = 0; text && i < typings->count; i++)
        if (!strcmp(typings->items[i].text, text))
            return;
    typings->has_more |= text && typings->count == MAX_TYPINGS;
    if (!text || typings->has_more)
        return;
    typings->items[typings->count].text = arena_copy_string(arena, text, strlen(text));
    typings->items[typings->count++].is_constant =
        term->kind == TERM_LITERAL || term->kind == TERM_TYPE || term->kind == TERM_HELPER;
}

// A subscript starts at the same place as the name before it, but is longer.
static bool is_at(const Token *token, SourcePos pos) {
    return token->pos.line == pos.line && token->pos.column == pos.column && token->pos.length == pos.length;
}

static void hear(void *context, SourcePos pos, const Term *term) {
    Listener *listener = context;
    if (!is_in_document(listener->query, pos))
        return;
    if (is_at(listener->token, pos))
        add_typing(listener->query->arena, &listener->of_token, term);
    for (int i = 0; i < listener->mentions.count; i++)
        if (is_at(listener->mentions.items[i], pos))
            add_typing(listener->query->arena, &listener->of_mentions, term);
}

static void find_mentions(Listener *listener, const Definition *definition) {
    const Query *query = listener->query;
    const TokenList *tokens = &query->outline->tokens;
    int first = definition->kind == DEFINITION_LOCAL ? definition->text.begin : definition->scope.begin;
    for (int i = first, tried = 0; i < definition->scope.end && i < tokens->count && tried < MAX_MENTIONS;
         i++) {
        const Token *token = &tokens->items[i];
        if (token->kind != TOKEN_NAME || strcmp(token->text, definition->name->text) != 0)
            continue;
        tried++;
        if (resolve_name(query, i) == definition && kind_at(query->outline, i + 1) != TOKEN_OPEN_PAREN)
            VEC_PUSH(query->arena, &listener->mentions, token);
    }
}

Typings find_typings(const Query *query, int token, const Definition *definition) {
    Listener listener = {.query = query, .token = &query->outline->tokens.items[token]};
    if (definition && definition->file == query->outline)
        find_mentions(&listener, definition);
    check_around_errors(query, (Observer){.term = hear, .context = &listener});
    return listener.of_token.count ? listener.of_token : listener.of_mentions;
}
