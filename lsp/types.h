// What the checker takes a name, a call or an operator for.
#ifndef TILEC_LSP_TYPES_H
#define TILEC_LSP_TYPES_H

#include "lsp/query.h"

enum { MAX_TYPINGS = 4 };

// A helper or an unrolled loop is checked several times, and may have another type each time.
typedef struct Typings {
    struct {
        const char *text; // "f32[128, 64]", or for a constant "128"
        bool is_constant;
    } items[MAX_TYPINGS];
    int count;
    bool has_more;
} Typings;

// Where the checker passes over the token, other mentions of `definition`, which may be NULL, speak for it.
Typings find_typings(const Query *query, int token, const Definition *definition);

#endif
