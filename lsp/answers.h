// What the server does for the editor. Each gives the protocol's result, or NULL for none.
#ifndef TILEC_LSP_ANSWERS_H
#define TILEC_LSP_ANSWERS_H

#include "lsp/query.h"

json_t *list_diagnostics(const Query *query); // of the whole document
json_t *hover(const Query *query);
json_t *find_definition(const Query *query);
json_t *complete(const Query *query);

#endif
