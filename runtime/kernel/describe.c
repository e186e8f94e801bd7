#include "runtime/kernel/describe.h"

#include <inttypes.h>

#include "ir/check/hints.h"
#include "runtime/cuda/nvrtc.h"

void write_instance(Text *text, const Instance *instance) {
    const Signature *signature = instance->binding->signature;
    const char *separator = " with ";
    text_printf(text, "%s for %s", signature->name, arch_name(instance->arch).text);
    for (int i = 0; i < signature->symbols.count; i++) {
        const Symbol *symbol = signature->symbols.items[i];
        const BoundSymbol *bound = &instance->binding->symbols[i];
        if (!bound->absent && !(is_compile_time(symbol) && bound->known))
            continue;
        text_printf(text, "%s%s=%s", separator, symbol->name,
                    bound->absent ? "none" : constant_text(text->arena, bound->value));
        separator = " ";
    }
    Hints hints = instance->configuration->hints;
    for (const HintInfo *hint = HINT_INFOS; hint < HINT_INFOS + HINT_INFO_COUNT; hint++)
        if (*hint_field(&hints, hint))
            text_printf(text, " %s=%d", hint->name, *hint_field(&hints, hint));
    if (hints.copy != HINT_AUTO)
        text_printf(text, " copy=%s", COPY_HINT_NAMES[hints.copy]);
}

void write_assumptions(Text *text, const Array *array) {
    const ArrayFacts *facts = &array->facts;
    if (facts->unit_axis < 0)
        text_append(text, "any strides");
    else
        text_printf(text, "stride 1 on axis %d, %d-byte aligned", facts->unit_axis, facts->alignment);
    if (facts->extent_alignment > dtype_bytes(array->dtype))
        text_printf(text, ", that axis a multiple of %d bytes long", facts->extent_alignment);
    if (facts->unit_extent_bound)
        text_printf(text, ", at most %d elements along it", facts->unit_extent_bound);
    text_append(text, facts->small ? ", 32-bit offsets" : ", 64-bit offsets");
    if (facts->overlaps)
        text_append(text, ", may overlap others");
}

static void report_uncached(Compilation *compilation, void *data) {
    const Call *call = data;
    const Kernel *kernel = call->instance->kernel;
    const tilec_options *options = &call->target->options;
    Text name = {.arena = &compilation->arena}, extents = name;
    write_instance(&name, call->instance);
    report_error(compilation, kernel->pos,
                 "%s%s%s is not in the cache, and TILEC_COMPILE=never forbids compiling it",
                 text_string(&name), options->dependent_launch ? ", dependent launch" : "",
                 options->line_info ? ", line info" : "");
    for (int i = 0; i < call->instance->named_count && kernel->parameters.items[i].is_extent; i++)
        text_printf(&extents, " %s=%" PRIu64, kernel->parameters.items[i].name, call->parameters[i]);
    report_note(compilation, (SourcePos){0}, "`tilec prepare` compiles it for contiguous arrays%s%s",
                extents.length ? " with" : "", text_string(&extents));
    for (int i = 0; i < kernel->arrays.count; i++) {
        Array array = *kernel->arrays.items[i];
        Text assumptions = {.arena = &compilation->arena};
        array.facts = call->facts[i];
        write_assumptions(&assumptions, &array);
        if (array.role != ARRAY_SCRATCH && !(call->instance->absent >> i & 1))
            report_note(compilation, (SourcePos){0}, "%s has %s", array.name, text_string(&assumptions));
    }
}

tilec_status fail_uncached(const Call *call) {
    return run_briefly(call->instance->compilation.source, report_uncached, (Call *)call,
                       TILEC_ERROR_UNAVAILABLE);
}
