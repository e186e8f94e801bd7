#include "ir/interp/sanitizer/findings.h"

#include <inttypes.h>

static SourcePos place_of(const Finding *finding) {
    return finding->access.op ? finding->access.op->pos : finding->array->pos;
}

Finding *add_finding(Findings *findings, Finding finding) {
    SourcePos place = place_of(&finding);
    for (int i = 0; i < findings->count; i++) {
        SourcePos taken = place_of(&findings->items[i]);
        if (taken.line == place.line && taken.column == place.column && taken.source == place.source)
            return NULL;
    }
    if (findings->count == COUNT_OF(findings->items))
        return NULL;
    findings->items[findings->count] = finding;
    return &findings->items[findings->count++];
}

static const char *element_text(Arena *arena, const Finding *finding) {
    Text indices = {.arena = arena};
    for (int axis = 0; axis < finding->array->rank; axis++)
        text_printf(&indices, "%s%" PRId64, axis ? ", " : "", finding->element[axis]);
    return arena_printf(arena, "%s[%s]", finding->array->name, text_string(&indices));
}

// "block (1, 0, 0) atomically writes"
static const char *deed_text(Arena *arena, const Culprit *culprit, bool writes) {
    const int64_t *block = culprit->block;
    return arena_printf(arena, "block (%" PRId64 ", %" PRId64 ", %" PRId64 ") %s%s", block[0], block[1],
                        block[2], culprit->op->code == OP_ATOMIC ? "atomically " : "",
                        writes ? "writes" : "reads");
}

static bool has_block_scope(const Op *op) {
    return op->code == OP_ATOMIC && op->memory.scope == SCOPE_BLOCK;
}

static void report_race(Compilation *compilation, const Finding *race) {
    Arena *arena = &compilation->arena;
    const Op *op = race->access.op, *earlier = race->earlier.op;
    const char *earlier_deed = deed_text(arena, &race->earlier, race->earlier.writes);
    const char *alias = earlier->memory.array == race->array
                            ? ""
                            : arena_printf(arena, " through '%s', which overlaps '%s'",
                                           earlier->memory.array->name, race->array->name);
    report_error(compilation, op->pos, "race: %s %s, which %s on line %d",
                 deed_text(arena, &race->access, race->access.writes), element_text(arena, race),
                 earlier_deed, earlier->pos.line);
    report_note(compilation, earlier->pos, "%s it here%s, and %s", earlier_deed, alias,
                has_block_scope(op) || has_block_scope(earlier)
                    ? "'scope = block' does not cover other blocks"
                    : "no release and acquire order the two");
    const SourcePos *call = earlier->pos.caller;
    while (call && call->caller)
        call = call->caller;
    if (call)
        report_note(compilation, *call, "that block got there through this call");
}

static void report_unwritten_read(Compilation *compilation, const Finding *read) {
    Arena *arena = &compilation->arena;
    report_error(compilation, read->access.op->pos, "%s %s, which nothing has written",
                 deed_text(arena, &read->access, false), element_text(arena, read));
    report_note(compilation, read->array->pos,
                "'%s' starts with no value; a fill such as '= 0' gives it one%s", read->array->name,
                read->array->role == ARRAY_OUTPUT ? ", and a 'mut' parameter keeps the caller's" : "");
}

static void report_unwritten_output(Compilation *compilation, const Finding *output) {
    if (output->size == 1) { // it may be of rank 0, which has no index to show
        report_error(compilation, output->array->pos, "the output '%s' is left unwritten",
                     output->array->name);
        return;
    }
    report_error(compilation, output->array->pos,
                 "the output '%s' is left unwritten in %" PRId64 " of its %" PRId64 " elements, first at %s",
                 output->array->name, output->unwritten, output->size,
                 element_text(&compilation->arena, output));
}

void report_findings(Compilation *compilation, const Findings *findings) {
    for (int i = 0; i < findings->count; i++) {
        const Finding *finding = &findings->items[i];
        switch (finding->kind) {
        case FINDING_RACE: report_race(compilation, finding); break;
        case FINDING_UNWRITTEN_READ: report_unwritten_read(compilation, finding); break;
        case FINDING_UNWRITTEN_OUTPUT: report_unwritten_output(compilation, finding); break;
        }
    }
}
