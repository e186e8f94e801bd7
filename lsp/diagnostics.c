// Turns the checker's errors and warnings into the protocol's diagnostics, and their notes into related
// information.
#include <string.h>

#include "lsp/analysis.h"
#include "lsp/answers.h"

enum { SEVERITY_ERROR = 1, SEVERITY_WARNING = 2 };

typedef struct Collector {
    const Query *query;
    json_t *diagnostics;
} Collector;

static bool leads_to(const Query *query, const Outline *file, const Source *wanted, bool *visited) {
    int index = 0;
    while (index < query->files.count && query->files.items[index] != file)
        index++;
    if (!file || visited[index])
        return false;
    visited[index] = true;
    bool found = same_file(file->source->name, wanted->name);
    for (int i = 0; !found && i < file->imports.count; i++)
        found = leads_to(query, file->imports.items[i].file, wanted, visited);
    return found;
}

// A fault in an imported file is shown at the call that led to it, or else at the import.
static SourcePos place_in_document(const Query *query, SourcePos pos) {
    for (const SourcePos *call = &pos; call; call = call->caller)
        if (is_in_document(query, *call))
            return *call;
    bool visited[MAX_FILES] = {true};
    for (int i = 0; pos.source && i < query->outline->imports.count; i++)
        if (leads_to(query, query->outline->imports.items[i].file, pos.source, visited))
            return query->outline->imports.items[i].path->pos;
    return (SourcePos){.line = 1, .column = 1};
}

static void add_note(const Collector *collector, SourcePos pos, const char *message) {
    const Query *query = collector->query;
    json_t *diagnostic = json_array_get(collector->diagnostics, json_array_size(collector->diagnostics) - 1);
    if (!pos.line) {
        const char *earlier = json_string_value(json_object_get(diagnostic, "message"));
        json_object_set_new(diagnostic, "message", json_sprintf("%s\n%s", earlier ? earlier : "", message));
        return;
    }
    const Source *source = is_in_document(query, pos) ? &query->document->source : pos.source;
    json_array_append_new(
        json_object_get(diagnostic, "relatedInformation"),
        json_pack("{so ss}", "location", location_json(query->workspace, source, pos), "message", message));
}

static void hear(void *context, const char *severity, SourcePos pos, const char *message) {
    const Collector *collector = context;
    const Query *query = collector->query;
    if (!strcmp(severity, "note")) {
        add_note(collector, pos, message);
        return;
    }
    const Source *source = &query->document->source;
    bool is_elsewhere = pos.line && !is_in_document(query, pos);
    const char *slash = is_elsewhere ? strrchr(pos.source->name, '/') : NULL;
    json_t *text = is_elsewhere ? json_sprintf("%s:%d:%d: %s", slash ? slash + 1 : pos.source->name, pos.line,
                                               pos.column, message)
                                : json_string(message);
    // A file's name need not be UTF-8, which JSON must be.
    json_array_append_new(
        collector->diagnostics,
        json_pack("{so si ss so s[]}", "range",
                  range_json(source, bytes_of_pos(source, place_in_document(query, pos))), "severity",
                  strcmp(severity, "warning") ? SEVERITY_ERROR : SEVERITY_WARNING, "source", "tilec",
                  "message", text ? text : json_string("this message is not UTF-8; `tilec check` shows it"),
                  "relatedInformation"));
    if (is_elsewhere)
        add_note(collector, pos, message);
}

json_t *list_diagnostics(const Query *query) {
    Collector collector = {query, json_array()};
    check_document(query, (Observer){.diagnostic = hear, .context = &collector});
    return collector.diagnostics;
}
