// Finds what a misspelt name was meant to be.
#ifndef TILEC_IR_CHECK_TERMS_SUGGEST_H
#define TILEC_IR_CHECK_TERMS_SUGGEST_H

#include "support/name_table.h"

// Start one as `Suggestion suggestion = {.wanted = name};`.
typedef struct Suggestion {
    const char *wanted, *best;
    int distance;
    bool only_slips; // for functions, whose near namesakes mean something else
} Suggestion;

void consider_name(Suggestion *suggestion, const char *candidate);
void consider_table(Suggestion *suggestion, const NameTable *table);
void consider_dtypes(Suggestion *suggestion);

// The end of a message: "; did you mean 'x'?", or nothing.
const char *suggestion_text(Arena *arena, const Suggestion *suggestion);

// The same for a name known from C, NumPy, PyTorch or Triton; NULL for any other.
const char *value_habit(Arena *arena, const char *name);
const char *function_habit(Arena *arena, const char *name);
const char *option_habit(Arena *arena, const char *name);

#endif
