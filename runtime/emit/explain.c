// Says what the compiler chose and why, for people.
#include "runtime/emit/emit.h"

#include <math.h>

static bool is_shown(const Instance *instance, const Symbol *symbol, bool only_choices) {
    return is_compile_time(symbol) && instance->binding->symbols[symbol->index].known &&
           (!only_choices || symbol->follows_choice);
}

static void write_constants(Text *text, const Instance *instance, bool only_choices) {
    const SymbolList *symbols = &instance->binding->signature->symbols;
    const char *separator = "";
    for (int i = 0; i < symbols->count; i++)
        if (is_shown(instance, symbols->items[i], only_choices)) {
            text_printf(text, "%s%s = %s", separator, symbols->items[i]->name,
                        constant_text(text->arena, instance->binding->symbols[i].value));
            separator = ", ";
        }
}

// In tenths, since printf would follow the process's locale.
void write_microseconds(Text *text, double microseconds) {
    double tenths = round(10 * microseconds);
    text_printf(text, "%.0f.%.0f", floor(tenths / 10), fmod(tenths, 10));
}

static void write_estimate(Text *text, const Estimate *estimate) {
    write_microseconds(text, estimate->microseconds);
    text_printf(text, " us, bound by %s", estimate->bound);
}

static void write_choice(Text *text, const char *label, const Instance *instance, const Estimate *estimate) {
    text_printf(text, "  %s: ", label);
    write_constants(text, instance, true);
    if (estimate->bound) {
        text_append(text, "; ");
        write_estimate(text, estimate);
    }
    text_append(text, "\n");
}

static void write_predictions(Text *text, const Explanation *explanation) {
    const Call *call = explanation->call;
    if (explanation->has_choices) {
        text_append(text, call->is_vague
                              ? "\nchoices, with the extents that are not given taken to be large\n"
                              : "\nchoices\n");
        write_choice(text, "chosen", call->instance, &explanation->estimate);
        if (explanation->runner_up.outline)
            write_choice(text, "runner-up", explanation->runner_up.outline, &explanation->runner_up.estimate);
    } else if (!call->is_vague) {
        text_append(text, "estimate: ");
        write_estimate(text, &explanation->estimate);
        text_append(text, "\n");
    }
    if (explanation->generated->program->partial_bytes)
        text_printf(text, "%sthe loop of products of each of the last %d blocks is split into %d parts\n",
                    explanation->has_choices ? "  " : "", call->split.blocks, call->split.parts);
}

static void write_summary(Text *text, const Explanation *explanation) {
    const Generated *generated = explanation->generated;
    const Program *program = generated->program;
    const PtxasReport *ptxas = &explanation->ptxas;
    text_printf(text, "%s for %s: %d warp%s, %d bytes of shared memory, %d bytes in flight on each SM\n",
                generated->kernel->name, arch_name(generated->options.arch).text,
                program->threads / WARP_THREADS, program->threads == WARP_THREADS ? "" : "s",
                program->shared_bytes, program->bytes_in_flight);
    Text constants = {.arena = text->arena};
    write_constants(&constants, explanation->call->instance, false);
    if (constants.length)
        text_printf(text, "constants: %s\n", constants.bytes);
    text_printf(text, "barriers: %d in a pass of the loop that has most\n", program->barriers);
    if (ptxas->registers)
        text_printf(text, "ptxas: %d registers a thread, %d bytes spilled%s\n", ptxas->registers,
                    ptxas->spill_bytes, ptxas->serialized ? ", wgmmas serialized" : "");
}

// "line 3", or "lib.tile:3" in an imported file.
static const char *place_of(Arena *arena, const Generated *generated, SourcePos pos) {
    const Source *source = source_of(&generated->compilation, pos);
    return source == generated->compilation.source ? arena_printf(arena, "line %d", pos.line)
                                                   : arena_printf(arena, "%s:%d", source->name, pos.line);
}

void write_explanation(Text *text, const Explanation *explanation) {
    const Generated *generated = explanation->generated;
    const Program *program = generated->program;
    const Kernel *kernel = generated->kernel;
    write_summary(text, explanation);
    write_predictions(text, explanation);
    text_append(text, kernel->arrays.count ? "\nassumptions\n" : "");
    for (int i = 0; i < kernel->arrays.count; i++) {
        text_printf(text, "  %s: ", kernel->arrays.items[i]->name);
        write_assumptions(text, kernel->arrays.items[i]);
        text_append(text, "\n");
    }
    text_append(text, program->loads.count ? "\nloads\n" : "");
    for (int i = 0; i < program->loads.count; i++) {
        const LoadReport *load = &program->loads.items[i];
        text_printf(text, "  %s: %s by %s (%d bytes, aligned to %d, %d stage%s)\n      %s\n",
                    place_of(text->arena, generated, load->pos), load->array, load->copy, load->bytes,
                    load->alignment, load->stages, load->stages == 1 ? "" : "s", or_empty(load->reason));
    }
    text_append(text, program->mmas.count ? "\nmatrix products\n" : "");
    for (int i = 0; i < program->mmas.count; i++) {
        const MmaReport *mma = &program->mmas.items[i];
        text_printf(text, "  %s: %s\n      %s\n", place_of(text->arena, generated, mma->pos),
                    mma->instruction, or_empty(mma->reason));
    }
    text_append(text, program->conversions.count ? "\nconversions between layouts\n" : "");
    for (int i = 0; i < program->conversions.count; i++)
        text_printf(text, "  %s: %s\n", place_of(text->arena, generated, program->conversions.items[i].pos),
                    program->conversions.items[i].method);
    text_append(text, program->schedule.count ? "\nschedule\n" : "");
    for (int i = 0; i < program->schedule.count; i++) {
        const ScheduleReport *choice = &program->schedule.items[i];
        text_printf(text, "  %s: %s\n      %s\n", choice->name, choice->applied ? "yes" : "no",
                    or_empty(choice->reason));
    }
}
