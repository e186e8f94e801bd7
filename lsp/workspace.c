#define _GNU_SOURCE // realpath and asprintf
#include "lsp/workspace.h"

#include <stdlib.h>
#include <string.h>

#include "lsp/uri.h"
#include "support/utf8.h"

// A file that was never saved has no real path, but its folder may have one.
static char *real_path_of(const char *path) {
    char *real = realpath(path, NULL);
    const char *slash = strrchr(path, '/');
    if (real || !slash)
        return real ? real : strdup(path);
    char *folder = strndup(path, (size_t)(slash - path)),
         *real_folder = folder ? realpath(folder, NULL) : NULL;
    if (!real_folder || asprintf(&real, "%s%s", real_folder, slash) < 0)
        real = strdup(path);
    free(folder);
    free(real_folder);
    return real;
}

bool same_file(const char *path, const char *other_path) {
    char *real = real_path_of(path), *other_real = real_path_of(other_path);
    bool same = real && other_real && !strcmp(real, other_real);
    free(real);
    free(other_real);
    return same;
}

Document *find_document(const Workspace *workspace, const char *uri) {
    Document *document = workspace->documents;
    while (document && strcmp(document->uri, uri) != 0)
        document = document->next;
    return document;
}

static const Document *document_at(const Workspace *workspace, const char *path) {
    char *real = real_path_of(path);
    const Document *document = real ? workspace->documents : NULL;
    while (document && strcmp(document->real_path, real) != 0)
        document = document->next;
    free(real);
    return document;
}

Document *open_document(Workspace *workspace, const char *uri) {
    Document *document = calloc(1, sizeof *document);
    if (!document)
        return NULL;
    char *name = is_file_uri(uri) ? path_of_uri(uri) : strdup(uri);
    *document = (Document){.uri = strdup(uri),
                           .real_path = name ? real_path_of(name) : NULL,
                           .source = {.name = name, .text = strdup("")},
                           .next = workspace->documents};
    workspace->documents = document;
    if (document->uri && document->real_path && document->source.text)
        return document;
    close_document(workspace, document);
    return NULL;
}

void close_document(Workspace *workspace, Document *document) {
    Document **link = &workspace->documents;
    while (*link != document)
        link = &(*link)->next;
    *link = document->next;
    free(document->uri);
    free(document->real_path);
    free((char *)document->source.name);
    free((char *)document->source.text);
    json_decref(document->version);
    json_decref(document->diagnostics);
    free(document);
}

bool edit_document(Document *document, const json_t *change) {
    Source *source = &document->source;
    const json_t *text = json_object_get(change, "text"), *range = json_object_get(change, "range");
    ByteRange old = {0, source->length};
    if (json_is_object(range) && !(offset_of_position(source, json_object_get(range, "start"), &old.begin) &&
                                   offset_of_position(source, json_object_get(range, "end"), &old.end)))
        return false;
    if (!json_is_string(text) || old.begin > old.end)
        return false;
    size_t inserted = json_string_length(text), length = source->length - (old.end - old.begin) + inserted;
    char *edited = calloc(length + 1, 1);
    if (!edited)
        return false;
    memcpy(edited, source->text, old.begin);
    memcpy(edited + old.begin, json_string_value(text), inserted);
    memcpy(edited + old.begin + inserted, source->text + old.end, source->length - old.end);
    free((char *)source->text);
    source->text = edited;
    source->length = length;
    return true;
}

static const Source *find_buffer(void *workspace, const char *path) {
    const Document *document = document_at(workspace, path);
    return document ? &document->source : NULL;
}

ImportSearch import_search(const Workspace *workspace, const Document *document) {
    return (ImportSearch){.source_is_file = is_file_uri(document->uri),
                          .folders = workspace->settings->import_folders,
                          .folder_count = workspace->settings->import_folder_count,
                          .find_buffer = find_buffer,
                          .context = (void *)workspace};
}

json_t *location_json(const Workspace *workspace, const Source *source, SourcePos pos) {
    for (const Document *document = workspace->documents; document; document = document->next)
        if (source == &document->source)
            return json_pack("{ss so}", "uri", document->uri, "range",
                             range_json(source, bytes_of_pos(source, pos)));
    // An editor drops the byte-order mark of a file that it opens.
    const char *end = source->text + source->length, *text = skip_byte_order_mark(source->text, end);
    Source shown = {source->name, text, (size_t)(end - text)};
    char *path = real_path_of(source->name), *uri = path ? uri_of_path(path) : NULL;
    json_t *location =
        json_pack("{ss so}", "uri", uri, "range", range_json(&shown, bytes_of_pos(&shown, pos)));
    free(path);
    free(uri);
    return location;
}
