// Copies each writable array together with all that overlaps it.
#include "runtime/tune/stand_ins.h"

#include <stdlib.h>

#include "runtime/base/value.h"

enum { KEPT_ALIGNMENT = 256 };

// The arrays that `first` reaches through overlaps, as bits.
static uint64_t find_group(const Call *call, int first) {
    uint64_t group = (uint64_t)1 << first;
    for (uint64_t before = 0; group != before;) {
        before = group;
        for (uint64_t rest = before; rest; rest &= rest - 1)
            group |= call->facts[__builtin_ctzll(rest)].overlaps;
    }
    return group;
}

static Span group_span(const Call *call, uint64_t group) {
    Span all = array_span(&call->arrays[__builtin_ctzll(group)]);
    for (uint64_t rest = group; rest; rest &= rest - 1) {
        Span one = array_span(&call->arrays[__builtin_ctzll(rest)]);
        char *start = one.start < all.start ? one.start : all.start;
        char *end =
            one.start + one.bytes > all.start + all.bytes ? one.start + one.bytes : all.start + all.bytes;
        all = (Span){start, (size_t)(end - start)};
    }
    return all;
}

static tilec_status copy_group(StandIns *stand_ins, const Call *call, uint64_t group) {
    Span span = group_span(call, group);
    size_t offset = (uintptr_t)span.start % KEPT_ALIGNMENT;
    void **allocation = &stand_ins->allocations[stand_ins->allocation_count++];
    TRY(tilec_alloc(stand_ins->stream, offset + span.bytes, allocation));
    char *copy = (char *)*allocation + offset;
    bool is_read = false;
    const SymbolList *parameters = &call->instance->binding->signature->parameters;
    for (int i = 0; i < call->count; i++) {
        const Symbol *symbol = parameters->items[i];
        if (symbol->kind != SYMBOL_ARRAY || !(group >> symbol->array_index & 1))
            continue;
        stand_ins->args[i].as.data = copy + ((char *)call->args[i].as.data - span.start);
        is_read |= symbol->role != ARRAY_OUTPUT;
    }
    if (is_read)
        stand_ins->resets[stand_ins->reset_count++] =
            (tilec_transfer){.to = copy, .from = span.start, .bytes = span.bytes};
    return tilec_copy(stand_ins->stream, copy, span.start, span.bytes);
}

tilec_status stand_ins_create(StandIns *stand_ins, const Call *call, tilec_stream stream) {
    stand_ins->stream = stream;
    if (!(stand_ins->args = calloc((size_t)call->count + 1, sizeof *stand_ins->args)))
        return FAIL_OUT_OF_MEMORY();
    memcpy(stand_ins->args, call->args, (size_t)call->count * sizeof *call->args);
    const Kernel *kernel = call->instance->kernel;
    uint64_t copied = 0;
    for (int i = 0; i < kernel->arrays.count; i++) {
        ArrayRole role = kernel->arrays.items[i]->role;
        if (role == ARRAY_INPUT || role == ARRAY_SCRATCH || copied >> i & 1 ||
            array_is_empty(&call->arrays[i]))
            continue;
        uint64_t group = find_group(call, i);
        TRY(copy_group(stand_ins, call, group));
        copied |= group;
    }
    return TILEC_OK;
}

void stand_ins_free(StandIns *stand_ins) {
    for (int i = 0; i < stand_ins->allocation_count; i++)
        tilec_free(stand_ins->stream, stand_ins->allocations[i]);
    free(stand_ins->args);
}
