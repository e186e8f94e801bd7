// Says what the compiler chose and why, for people and as JSON.
#include "runtime/emit/emit.h"

static const char *or_empty(const char *string) {
    return string ? string : "";
}

void write_assumptions(Text *text, const Array *array) {
    const ArrayFacts *facts = &array->facts;
    if (facts->unit_axis < 0)
        text_append(text, "any strides");
    else
        text_printf(text, "stride 1 on axis %d, %d-byte aligned", facts->unit_axis, facts->alignment);
    if (facts->extent_alignment > dtype_bytes(array->dtype))
        text_printf(text, ", that axis a multiple of %d bytes long", facts->extent_alignment);
    text_append(text, facts->small ? ", 32-bit offsets" : ", 64-bit offsets");
    if (facts->overlaps)
        text_append(text, ", may overlap others");
}

void write_explanation(Text *text, const Generated *generated) {
    const Program *program = generated->program;
    const Kernel *kernel = generated->kernel;
    text_printf(text, "%s for %s: %d warp%s, %d bytes of shared memory, %d bytes in flight on each SM\n",
                kernel->name, arch_name(generated->options.arch).text, program->threads / WARP_THREADS,
                program->threads == WARP_THREADS ? "" : "s", program->shared_bytes, program->bytes_in_flight);
    text_append(text, kernel->arrays.count ? "\nassumptions\n" : "");
    for (int i = 0; i < kernel->arrays.count; i++) {
        text_printf(text, "  %s: ", kernel->arrays.items[i]->name);
        write_assumptions(text, kernel->arrays.items[i]);
        text_append(text, "\n");
    }
    text_append(text, program->loads.count ? "\nloads\n" : "");
    for (int i = 0; i < program->loads.count; i++) {
        const LoadReport *load = &program->loads.items[i];
        text_printf(text, "  line %d: %s by %s (%d bytes, aligned to %d, %d stage%s)\n      %s\n",
                    load->pos.line, load->array, load->copy, load->bytes, load->alignment, load->stages,
                    load->stages == 1 ? "" : "s", or_empty(load->reason));
    }
    text_append(text, program->mmas.count ? "\nmatrix products\n" : "");
    for (int i = 0; i < program->mmas.count; i++) {
        const MmaReport *mma = &program->mmas.items[i];
        text_printf(text, "  line %d: %s\n      %s\n", mma->pos.line, mma->instruction,
                    or_empty(mma->reason));
    }
    text_append(text, program->schedule.count ? "\nschedule\n" : "");
    for (int i = 0; i < program->schedule.count; i++) {
        const ScheduleReport *choice = &program->schedule.items[i];
        text_printf(text, "  %s: %s\n      %s\n", choice->name, choice->applied ? "yes" : "no",
                    or_empty(choice->reason));
    }
}

void write_quoted(Text *text, const char *string, bool for_json) {
    text_append(text, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c == '"' || *c == '\\' || (*c == '?' && !for_json))
            text_printf(text, "\\%c", *c);
        else if (*c < ' ')
            text_printf(text, for_json ? "\\u%04x" : "\\%03o", *c);
        else
            text_append_bytes(text, (const char *)c, 1);
    }
    text_append(text, "\"");
}

static void start_item(Text *text, int index) {
    text_append(text, index ? ",\n    {" : "\n    {");
}

static void end_item(Text *text, const char *reason) {
    text_append(text, ", \"reason\": ");
    write_quoted(text, or_empty(reason), true);
    text_append(text, "}");
}

void write_explanation_json(Text *text, const Generated *generated) {
    const Program *program = generated->program;
    text_printf(
        text,
        "{\"kernel\": \"%s\", \"arch\": \"%s\", \"warps\": %d, \"cluster\": %d, \"shared_bytes\": %d, "
        "\"bytes_in_flight\": %d,\n \"loads\": [",
        generated->kernel->name, arch_name(generated->options.arch).text, program->threads / WARP_THREADS,
        program->cluster, program->shared_bytes, program->bytes_in_flight);
    for (int i = 0; i < program->loads.count; i++) {
        const LoadReport *load = &program->loads.items[i];
        start_item(text, i);
        text_printf(
            text,
            "\"line\": %d, \"array\": \"%s\", \"bytes\": %d, \"align\": %d, \"copy\": \"%s\", \"stages\": %d",
            load->pos.line, load->array, load->bytes, load->alignment, load->copy, load->stages);
        end_item(text, load->reason);
    }
    text_append(text, "],\n \"mmas\": [");
    for (int i = 0; i < program->mmas.count; i++) {
        const MmaReport *mma = &program->mmas.items[i];
        start_item(text, i);
        text_printf(text, "\"line\": %d, \"instruction\": \"%s\"", mma->pos.line, mma->instruction);
        end_item(text, mma->reason);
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
