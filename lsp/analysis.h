// Runs the compiler's checker on a document, as `tilec check` would.
#ifndef TILEC_LSP_ANALYSIS_H
#define TILEC_LSP_ANALYSIS_H

#include "lsp/query.h"

// What the observer is given lasts only while it is being called. Either of its functions may be NULL.
void check_document(const Query *query, Observer observer);

// The same for the sake of `Observer.term`: what does not parse is left out, so that the rest has types.
void check_around_errors(const Query *query, Observer observer);

// Whether a position from the checker lies in the document, and not in a file that it imports.
bool is_in_document(const Query *query, SourcePos pos);

#endif
