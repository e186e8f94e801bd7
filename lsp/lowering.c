#include "lsp/lowering.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/kernel/kernel.h"

// A helper may serve many kernels, and each takes some milliseconds to compile.
enum { MAX_KERNELS = 8 };

// Tried in turn for a kernel that does not compile while its extents are unknown, as with `next_pow2(N)`.
static const int ASSUMED_EXTENTS[] = {0, 4096, 128, 8};

static bool is_set(const LspSettings *settings, const char *name) {
    for (int i = 0; i < settings->constant_count; i++)
        if (!strcmp(settings->constants[i].name, name))
            return true;
    return false;
}

// Gives what the kernel lacks a value, and lists those in `assumed`.
static void assume(tilec_kernel *kernel, const LspSettings *settings, int extent, Text *assumed) {
    SymbolList symbols = kernel->signature->symbols;
    for (int i = 0; i < symbols.count; i++) {
        const Symbol *symbol = symbols.items[i];
        const char *separator = assumed->length ? ", " : "";
        if (is_set(settings, symbol->name))
            continue;
        if (symbol->kind == SYMBOL_EXTENT && extent) {
            tilec_kernel_set(kernel, symbol->name, tilec_int(extent));
            text_printf(assumed, "%s`%s = %d`", separator, symbol->name, extent);
        } else if (symbol->kind == SYMBOL_TYPE_VARIABLE && !symbol->has_default) {
            tilec_kernel_set(kernel, symbol->name, tilec_type(TILEC_F16));
            text_printf(assumed, "%s`%s = f16`", separator, symbol->name);
        }
    }
}

// The report of `tilec explain --json`, or NULL.
static json_t *explain(tilec_kernel *kernel, const LspSettings *settings, Text *assumed) {
    for (int i = 0; i < settings->constant_count; i++)
        tilec_kernel_set(kernel, settings->constants[i].name, settings->constants[i].value); // if it has that
    tilec_options options = {.size = sizeof options, .arch = settings->arch};
    char *output = NULL;
    for (int i = 0; !output && i < COUNT_OF(ASSUMED_EXTENTS); i++) {
        *assumed = (Text){.arena = assumed->arena};
        assume(kernel, settings, ASSUMED_EXTENTS[i], assumed);
        tilec_emit(kernel, NULL, 0, TILEC_EMIT_EXPLAIN_JSON, &options, &output, NULL);
    }
    json_t *report = output ? json_loads(output, 0, NULL) : NULL;
    free(output);
    return report;
}

static const char *string_at(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static int integer_at(const json_t *object, const char *key) {
    return (int)json_integer_value(json_object_get(object, key));
}

static const char *entry_text(Arena *arena, const json_t *entry) {
    const char *reason = string_at(entry, "reason");
    if (json_object_get(entry, "instruction"))
        return arena_printf(arena, "- `%s`: %s\n", string_at(entry, "instruction"), reason);
    int stages = integer_at(entry, "stages");
    return arena_printf(arena, "- `%s` by `%s`, %d stage%s of %d bytes: %s\n", string_at(entry, "array"),
                        string_at(entry, "copy"), stages, stages == 1 ? "" : "s", integer_at(entry, "bytes"),
                        reason);
}

// Only a place in an imported file names its file. Unrolling repeats an entry.
static void list_entries(Text *text, const json_t *entries, SourcePos pos) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (integer_at(entry, "line") != pos.line || integer_at(entry, "column") != pos.column ||
            json_object_get(entry, "file"))
            continue;
        const char *line = entry_text(text->arena, entry);
        if (!strstr(text_string(text), line))
            text_append(text, line);
    }
}

// ", choosing `TM = 128`", if the kernel has choices.
static const char *choices_text(Arena *arena, const Signature *signature, const json_t *report) {
    Text text = {.arena = arena};
    for (int i = 0; i < signature->choices.count; i++) {
        const char *name = signature->choices.items[i].name;
        const json_t *value = json_object_get(json_object_get(report, "constants"), name);
        char *number = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
        if (number)
            text_printf(&text, "%s`%s = %s`", i ? ", " : ", choosing ", name,
                        json_is_string(value) ? json_string_value(value) : number);
        free(number);
    }
    return text_string(&text);
}

static void describe_in_kernel(Text *text, const Query *query, int token, tilec_kernel *kernel) {
    Text assumed = {.arena = query->arena}, entries = {.arena = query->arena};
    json_t *report = explain(kernel, query->workspace->settings, &assumed);
    SourcePos pos = query->outline->tokens.items[token].pos;
    list_entries(&entries, json_object_get(report, "loads"), pos);
    list_entries(&entries, json_object_get(report, "mmas"), pos);
    if (entries.length)
        text_printf(text, "In `%s` for `%s`%s%s%s:\n\n%s\n", tilec_kernel_name(kernel),
                    string_at(report, "arch"), assumed.length ? ", assuming " : "", text_string(&assumed),
                    choices_text(query->arena, kernel->signature, report), text_string(&entries));
    json_decref(report);
}

static const char *enclosing_kernel(const Outline *outline, int token) {
    for (int i = 0; i < outline->definitions.count; i++) {
        const Definition *definition = &outline->definitions.items[i];
        if (definition->kind == DEFINITION_KERNEL && range_holds(definition->scope, token))
            return definition->name->text;
    }
    return NULL;
}

void describe_lowering(Text *text, const Query *query, int token) {
    ImportSearch search = import_search(query->workspace, query->document);
    tilec_module *module = NULL;
    if (module_parse(&query->document->source, &search, &module) != TILEC_OK)
        return;
    const char *only = enclosing_kernel(query->outline, token);
    for (int i = 0; i < (only ? 1 : MAX_KERNELS); i++) {
        const char *name = only ? only : tilec_module_kernel_name(module, i);
        tilec_kernel *kernel = NULL;
        if (name && tilec_kernel_create(module, name, &kernel) == TILEC_OK)
            describe_in_kernel(text, query, token, kernel);
        tilec_kernel_destroy(kernel);
    }
    tilec_module_destroy(module);
}
