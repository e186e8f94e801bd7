// Goes from a name to its declaration, and from an import to its file.
#include "lsp/answers.h"

json_t *find_definition(const Query *query) {
    const Outline *outline = query->outline;
    int token = token_near(query);
    if (!is_on_token(query, token))
        return NULL;
    for (int i = 0; i < outline->imports.count; i++) {
        const Import *import = &outline->imports.items[i];
        if (import->path == &outline->tokens.items[token] && import->file)
            return location_json(query->workspace, import->file->source, (SourcePos){.line = 1, .column = 1});
    }
    const Definition *definition = resolve_name(query, token);
    return definition ? location_json(query->workspace, definition->file->source, definition->name->pos)
                      : NULL;
}
