// Says what the compiler chose and why, as JSON.
#include <math.h>

#include "runtime/emit/emit.h"
#include "support/utf8.h"

// JSON is UTF-8, which a file's name need not be.
void write_quoted(Text *text, const char *string, bool for_json) {
    text_append(text, "\"");
    for (const char *next = string, *end = string + strlen(string); next < end;) {
        const char *start = next;
        int32_t character = next_character(&next, end);
        if (character == '"' || character == '\\' || (character == '?' && !for_json))
            text_printf(text, "\\%c", character);
        else if (character >= 0 && character < ' ')
            text_printf(text, for_json ? "\\u%04x" : "\\%03o", (unsigned)character);
        else if (character < 0 && for_json)
            text_append(text, "\\ufffd");
        else
            text_append_bytes(text, start, (size_t)(next - start));
    }
    text_append(text, "\"");
}

// JSON has no number for a type, an infinity or NaN.
static void write_constant(Text *text, Constant constant) {
    const char *spelled = constant_text(text->arena, constant);
    if (constant.kind == CONSTANT_TYPE || (constant.kind == CONSTANT_FLOAT && !isfinite(constant.real)))
        write_quoted(text, spelled, true);
    else
        text_append(text, spelled);
}

static void write_constants(Text *text, const Instance *instance) {
    const SymbolList *symbols = &instance->binding->signature->symbols;
    const char *separator = "";
    text_append(text, "\"constants\": {");
    for (int i = 0; i < symbols->count; i++)
        if (is_compile_time(symbols->items[i]) && instance->binding->symbols[i].known) {
            text_printf(text, "%s\"%s\": ", separator, symbols->items[i]->name);
            write_constant(text, instance->binding->symbols[i].value);
            separator = ", ";
        }
    text_append(text, "}");
}

static void write_prediction(Text *text, const Call *call, const Instance *instance,
                             const Estimate *estimate) {
    write_constants(text, instance);
    if (call->is_vague)
        return;
    text_append(text, ", \"estimated_microseconds\": ");
    write_microseconds(text, estimate->microseconds);
    text_printf(text, ", \"bound\": \"%s\"", estimate->bound);
}

static void write_summary(Text *text, const Explanation *explanation) {
    const Generated *generated = explanation->generated;
    const Program *program = generated->program;
    const Call *call = explanation->call;
    const PtxasReport *ptxas = &explanation->ptxas;
    text_printf(text,
                "\"kernel\": \"%s\", \"arch\": \"%s\", \"warps\": %d, \"cluster\": %d, \"shared_bytes\": %d, "
                "\"bytes_in_flight\": %d,\n ",
                generated->kernel->name, arch_name(generated->options.arch).text,
                program->threads / WARP_THREADS, program->cluster, program->shared_bytes,
                program->bytes_in_flight);
    write_prediction(text, call, call->instance, &explanation->estimate);
    if (explanation->runner_up.outline) {
        text_append(text, ",\n \"runner_up\": {");
        write_prediction(text, call, explanation->runner_up.outline, &explanation->runner_up.estimate);
        text_append(text, "}");
    }
    if (program->partial_bytes)
        text_printf(text, ",\n \"split\": {\"parts\": %d, \"blocks\": %d}", call->split.parts,
                    call->split.blocks);
    text_printf(text, ",\n \"barriers\": %d", program->barriers);
    if (ptxas->registers)
        text_printf(text, ", \"registers\": %d, \"spill_bytes\": %d, \"serialized\": %s", ptxas->registers,
                    ptxas->spill_bytes, ptxas->serialized ? "true" : "false");
}

static void start_item(Text *text, int index) {
    text_append(text, index ? ",\n    {" : "\n    {");
}

// The file is named only if it is an imported one.
static void start_located_item(Text *text, int index, const Generated *generated, SourcePos pos) {
    const Source *source = source_of(&generated->compilation, pos);
    start_item(text, index);
    text_printf(text, "\"line\": %d, \"column\": %d, ", pos.line, pos.column);
    if (source != generated->compilation.source) {
        text_append(text, "\"file\": ");
        write_quoted(text, source->name, true);
        text_append(text, ", ");
    }
}

static void end_item(Text *text, const char *reason) {
    text_append(text, ", \"reason\": ");
    write_quoted(text, or_empty(reason), true);
    text_append(text, "}");
}

void write_explanation_json(Text *text, const Explanation *explanation) {
    const Generated *generated = explanation->generated;
    const Program *program = generated->program;
    text_append(text, "{");
    write_summary(text, explanation);
    text_append(text, ",\n \"loads\": [");
    for (int i = 0; i < program->loads.count; i++) {
        const LoadReport *load = &program->loads.items[i];
        start_located_item(text, i, generated, load->pos);
        text_printf(text, "\"array\": \"%s\", \"bytes\": %d, \"align\": %d, \"copy\": \"%s\", \"stages\": %d",
                    load->array, load->bytes, load->alignment, load->copy, load->stages);
        end_item(text, load->reason);
    }
    text_append(text, "],\n \"mmas\": [");
    for (int i = 0; i < program->mmas.count; i++) {
        const MmaReport *mma = &program->mmas.items[i];
        start_located_item(text, i, generated, mma->pos);
        text_printf(text, "\"instruction\": \"%s\"", mma->instruction);
        end_item(text, mma->reason);
    }
    text_append(text, "],\n \"conversions\": [");
    for (int i = 0; i < program->conversions.count; i++) {
        start_located_item(text, i, generated, program->conversions.items[i].pos);
        text_printf(text, "\"method\": \"%s\"}", program->conversions.items[i].method);
    }
    text_append(text, "],\n \"schedule\": [");
    for (int i = 0; i < program->schedule.count; i++) {
        const ScheduleReport *choice = &program->schedule.items[i];
        start_item(text, i);
        text_printf(text, "\"name\": \"%s\", \"applied\": %s", choice->name,
                    choice->applied ? "true" : "false");
        end_item(text, choice->reason);
    }
    text_append(text, "]}\n");
}
