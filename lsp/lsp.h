// The language server. It is part of the command and not of the library, which therefore needs no Jansson.
#ifndef TILEC_LSP_LSP_H
#define TILEC_LSP_LSP_H

#include <tilec.h>

typedef struct LspConstant {
    const char *name;
    tilec_value value;
} LspConstant;

typedef struct LspSettings {
    const char *const *import_folders;
    int import_folder_count;
    const LspConstant *constants; // for each kernel that declares them
    int constant_count;
    int arch; // 0 for the default
} LspSettings;

// Serves one editor on standard input and output. True if the editor shut it down in good order.
bool tilec_serve_lsp(const LspSettings *settings);

#endif
