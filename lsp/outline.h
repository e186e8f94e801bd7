// The names that a file declares, and where each is visible. This is worked out from the tokens, since the
// file is usually half typed, and the parser gives no tree for that.
#ifndef TILEC_LSP_OUTLINE_H
#define TILEC_LSP_OUTLINE_H

#include "lexer/lexer.h"

typedef enum DefinitionKind {
    DEFINITION_KERNEL,
    DEFINITION_HELPER,
    // Values. Of two with one name, the later kind hides the earlier.
    DEFINITION_IMPLICIT, // an extent or a type variable, which its first use declares
    DEFINITION_FILE_CONSTANT,
    DEFINITION_SIGNATURE, // a kernel's parameter, output, scratch array or constant
    DEFINITION_LOCAL,
} DefinitionKind;

// Of indices of tokens. The end is excluded.
typedef struct TokenRange {
    int begin, end;
} TokenRange;

typedef struct Definition {
    DefinitionKind kind;
    const struct Outline *file;
    const Token *name;
    const char *keyword; // that declares it, or NULL
    TokenRange text;     // what follows the keyword; only the name, for a variable
    TokenRange scope;    // of a kernel: the kernel itself, with its attributes
} Definition;

typedef struct Import {
    const Token *path;
    const struct Outline *file; // NULL if it was not found
} Import;

typedef struct Outline {
    const Source *source;
    TokenList tokens; // ends in TOKEN_END
    int *openers;     // for each token, the innermost bracket that is open before it, or -1
    VEC(Definition) definitions;
    VEC(Import) imports; // with `file` left to the caller
} Outline;

Outline *outline_source(Compilation *compilation, const Source *source);

// TOKEN_END for an index that is outside.
TokenKind kind_at(const Outline *outline, int index);

bool starts_item(TokenKind kind); // a kernel, a helper or the end of the file

// The first token from `index` on that no expression can hold, such as `;`, `{` or `let`.
int expression_end(const Outline *outline, int index);

static inline bool range_holds(TokenRange range, int index) {
    return range.begin <= index && index < range.end;
}

#endif
