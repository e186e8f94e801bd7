// Turns a source file into a syntax tree.
#ifndef TILEC_PARSER_PARSER_H
#define TILEC_PARSER_PARSER_H

#include "parser/syntax.h"

// Reports each syntax error, and abandons the compilation if there was one.
const SyntaxTree *parse_file(Compilation *compilation, const Source *source);

// The expression as it was written, on one line, and shortened if it is very long.
const char *expr_text(Arena *arena, const Expr *expr);

#endif
