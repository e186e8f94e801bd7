// The documents that the editor has open, whose text takes the place of what is on the disk.
#ifndef TILEC_LSP_WORKSPACE_H
#define TILEC_LSP_WORKSPACE_H

#include "lsp/lsp.h"
#include "lsp/positions.h"
#include "parser/imports.h"

typedef struct Document {
    char *uri;
    char *real_path;     // without links, `.` or `..`
    Source source;       // owned; named by its path, or by its URI if it is no file
    json_t *version;     // may be NULL
    json_t *diagnostics; // as last published
    bool has_imports;    // so a change elsewhere may change its diagnostics
    struct Document *next;
} Document;

typedef struct Workspace {
    const LspSettings *settings;
    Document *documents;
} Workspace;

Document *find_document(const Workspace *workspace, const char *uri); // NULL unless it is open
Document *open_document(Workspace *workspace, const char *uri);       // empty; NULL if memory ran out
void close_document(Workspace *workspace, Document *document);

// Takes an object with `text`, which replaces its `range` or else everything. False if it is malformed.
bool edit_document(Document *document, const json_t *change);

// Finds the imports of `document`, among the open documents first.
ImportSearch import_search(const Workspace *workspace, const Document *document);

bool same_file(const char *path, const char *other_path);

// The protocol's Location of a place in an open document or in a file that was imported.
json_t *location_json(const Workspace *workspace, const Source *source, SourcePos pos);

#endif
