#include "ir/check/terms/origins.h"

enum { MOST_NOTES = 12 };

Reads indirect_reads(const Builder *builder, Reads reads) {
    SymbolList symbols = builder->binding->signature->symbols;
    for (Reads before = 0; before != reads;) {
        before = reads;
        for (int i = symbols.count - 1; i >= 0; i--)
            if (reads & symbol_read(symbols.items[i]))
                reads |= builder->symbols[i].reads;
    }
    return reads;
}

static bool is_run_time(const Symbol *symbol) {
    return symbol->kind == SYMBOL_EXTENT || symbol->kind == SYMBOL_SCALAR;
}

bool reads_launch_values(const Builder *builder, Reads reads) {
    SymbolList symbols = builder->binding->signature->symbols;
    for (int i = 0; i < symbols.count && i < SHARED_READ_BIT; i++)
        if (reads & symbol_read(symbols.items[i]) && is_run_time(symbols.items[i]))
            return true;
    return reads >> SHARED_READ_BIT;
}

const char *bound_value_text(const Builder *builder, const Symbol *symbol) {
    return term_text(builder->arena, builder->binding->symbols[symbol->index].resolution->term);
}

const char *how_to_set(const Builder *builder, const char *name, const char *value) {
    return arena_printf(builder->arena, "%s%s=%s", builder->binding->request.from_command_line ? "-D " : "",
                        name, value);
}

// A file's type is seldom chosen with the kernel in mind.
static const char *conversion_advice(const Builder *builder, const Symbol *symbol) {
    const BoundSymbol *bound = &builder->binding->symbols[symbol->index];
    if (symbol->kind != SYMBOL_TYPE_VARIABLE || !bound->from_array ||
        !builder->binding->request.from_command_line || bound->resolution->term.dtype == DTYPE_F32)
        return "";
    return arena_printf(builder->arena, "; %s converts it", how_to_set(builder, symbol->name, "f32"));
}

// In a body, extents and scalars matter only through the constants that were worked out from them.
static Reads relevant_reads(const Builder *builder) {
    SymbolList symbols = builder->binding->signature->symbols;
    Reads reads = builder->reads;
    for (int i = 0; i < symbols.count && builder->phase != PHASE_BINDING; i++)
        if (is_run_time(symbols.items[i]))
            reads &= ~symbol_read(symbols.items[i]);
    return indirect_reads(builder, reads);
}

void note_origins(Builder *builder) {
    const Signature *signature = builder->binding->signature;
    Reads reads = relevant_reads(builder);
    Text defaults = {.arena = builder->arena};
    for (int i = 0, shown = 0; i < signature->symbols.count && shown < MOST_NOTES; i++) {
        const Symbol *symbol = signature->symbols.items[i];
        const BoundSymbol *bound = &builder->binding->symbols[i];
        if (!(reads & symbol_read(symbol)) || symbol->kind == SYMBOL_ARRAY ||
            !is_known(bound->resolution->term))
            continue;
        shown++;
        const char *setting =
            arena_printf(builder->arena, "%s = %s", symbol->name, bound_value_text(builder, symbol));
        if (bound->set_by_caller)
            add_note(builder, (SourcePos){0}, "%s, from %s%s", setting, bound->origin,
                     conversion_advice(builder, symbol));
        else if (bound->resolution->reads)
            add_note(builder, (SourcePos){0}, "%s, from its default '%s'", setting,
                     expr_text(builder->arena, symbol->syntax->value));
        else
            text_printf(&defaults, "%s%s", defaults.length ? ", " : "", setting);
    }
    if (defaults.length)
        add_note(builder, (SourcePos){0}, "%s, by default", text_string(&defaults));
}
