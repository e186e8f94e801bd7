// The descriptions of built-ins. They are read out of the manual, which is built into the command, so that
// there is only one text to keep right.
#ifndef TILEC_LSP_MANUAL_H
#define TILEC_LSP_MANUAL_H

#include "support/arena.h"

// Markdown: each table row that has the built-in in its first cell, and each paragraph that opens with code
// and names it in its first sentence or calls it. Empty if there is neither.
const char *describe_builtin(Arena *arena, const char *name);

#endif
