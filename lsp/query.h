// A question about a place in a document, and what the names there refer to. Each is answered afresh from the
// text, so nothing can be out of date.
#ifndef TILEC_LSP_QUERY_H
#define TILEC_LSP_QUERY_H

#include "lsp/outline.h"
#include "lsp/workspace.h"

typedef struct Query {
    const Workspace *workspace;
    const Document *document;
    size_t offset;

    Arena *arena; // until it is answered
    const Outline *outline;
    VEC(Outline *) files; // the document's own, and then all that it imports, directly or not
} Query;

typedef json_t *Answer(const Query *query);

// NULL if there is no answer, or memory ran out.
json_t *answer_query(const Workspace *workspace, const Document *document, size_t offset, Answer *answer);

// The first token that ends after the place, or the name or keyword that ends exactly there.
int token_near(const Query *query);
bool is_on_token(const Query *query, int token);

// The name of the call or attribute whose parentheses directly hold the token, or -1.
int enclosing_call(const Outline *outline, int token);
bool is_attribute_name(const Outline *outline, int token);
bool is_option_name(const Outline *outline, int token); // as in `axis = 0`

// Whether the document can name it just before `token`, unless something hides it.
bool is_in_scope(const Query *query, const Definition *definition, int token);

// NULL unless the token is a name that a file declares.
const Definition *resolve_name(const Query *query, int token);

// The tokens as they are written, on one line.
const char *tokens_text(Arena *arena, const Outline *outline, TokenRange range);
const char *declaration_text(Arena *arena, const Definition *definition);

#endif
