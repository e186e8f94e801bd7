// What the back end chose for a load or a matrix product.
#ifndef TILEC_LSP_LOWERING_H
#define TILEC_LSP_LOWERING_H

#include "lsp/query.h"

// Compiles each kernel that may reach the token, and appends as Markdown what `tilec explain` says of it.
void describe_lowering(Text *text, const Query *query, int token);

#endif
