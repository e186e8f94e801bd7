// Builds each extent as scalar IR, as for a launch, and writes that as JSON. Unlike in a launch, a constant
// that follows the arguments is its default's formula, since the result must hold for every variant.
#include "ir/check/formulas.h"

#include <inttypes.h>

#include "ir/check/signature/launch.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/origins.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/names.h"
#include "ir/scalar.h"

typedef struct Writer {
    Builder *builder;
    SymbolList symbols;
    Reads open;    // the extents and scalars that stay names
    Reads opaque;  // the symbols that have no formula
    bool *settled; // by `Symbol.index`: it is open, or its default has been rebuilt
    Text values;
} Writer;

static bool is_argument(const Symbol *symbol) {
    return symbol->kind == SYMBOL_EXTENT || symbol->kind == SYMBOL_SCALAR;
}

static const char *comma_after(const Text *list) {
    return list->length ? ", " : "";
}

// Leaves the entry open for its operands.
static void begin_value(Writer *writer, const Value *value, const char *operation) {
    text_printf(&writer->values, "%s\"%d\": [\"%s\", \"%s\"", comma_after(&writer->values), value->id,
                operation, dtype_name(value->type.dtype));
}

static bool has_formula(const Writer *writer, Term term, int failures_before) {
    const Builder *builder = writer->builder;
    return (is_known(term) || term.kind == TERM_VALUE) && term.dtype != DTYPE_UNKNOWN &&
           builder->failures == failures_before &&
           !(indirect_reads(builder, builder->reads) & writer->opaque);
}

static bool follows_arguments(const Writer *writer, Reads reads) {
    return indirect_reads(writer->builder, reads) & writer->open;
}

static void leave_open(Writer *writer, const Symbol *symbol) {
    Builder *builder = writer->builder;
    Resolution *resolution = &builder->symbols[symbol->index];
    if (builder->binding->symbols[symbol->index].set_by_caller)
        return;
    writer->open |= symbol_read(symbol);
    writer->settled[symbol->index] = true;
    resolution->reads = symbol->type_variable ? symbol_read(symbol->type_variable) : 0;
    if (resolution->term.dtype == DTYPE_UNKNOWN)
        return;
    Value *value =
        add_parameter(builder, symbol->name, symbol->kind == SYMBOL_EXTENT, resolution->term.dtype);
    resolution->term = value_term(value);
    begin_value(writer, value, "name");
    text_printf(&writer->values, ", \"%s\"]", symbol->name);
}

static void name_arguments(Writer *writer, const bool *given) {
    SymbolList parameters = writer->builder->binding->signature->parameters;
    for (int i = 0; i < writer->symbols.count; i++) {
        const Symbol *symbol = writer->symbols.items[i];
        if (symbol->kind != SYMBOL_ARRAY && writer->builder->symbols[i].term.dtype == DTYPE_UNKNOWN)
            writer->opaque |= symbol_read(symbol);
        if (symbol->kind == SYMBOL_EXTENT)
            leave_open(writer, symbol);
    }
    for (int i = 0; i < parameters.count; i++)
        if (parameters.items[i]->kind == SYMBOL_SCALAR && (given[i] || !parameters.items[i]->has_default))
            leave_open(writer, parameters.items[i]);
}

static Term rebuild_default(Builder *builder, const void *data) {
    const Symbol *symbol = data;
    builder->in_const = symbol->kind != SYMBOL_SCALAR;
    return builder->in_const ? build_expression(builder, symbol->syntax->value)
                             : build_default(builder, symbol, builder->symbols[symbol->index].term.dtype);
}

// Replaces the value of a default that follows the arguments by its formula, after those that it reads.
static void reopen_default(Writer *writer, const Symbol *symbol) {
    Builder *builder = writer->builder;
    Resolution *resolution = &builder->symbols[symbol->index];
    if (symbol->kind == SYMBOL_ARRAY || writer->settled[symbol->index] ||
        !follows_arguments(writer, resolution->reads))
        return;
    writer->settled[symbol->index] = true;
    descend(builder);
    for (int i = 0; i < writer->symbols.count; i++)
        if (resolution->reads & symbol_read(writer->symbols.items[i]))
            reopen_default(writer, writer->symbols.items[i]);
    ascend(builder);
    int failures = builder->failures;
    builder->reads = 0;
    bool has_default = symbol->has_default && !builder->binding->symbols[symbol->index].set_by_caller;
    Term term = has_default ? attempt(builder, symbol->pos, rebuild_default, symbol) : unknown_term();
    builder->in_const = false;
    if (has_formula(writer, term, failures))
        resolution->term = term;
    else
        writer->opaque |= symbol_read(symbol);
}

// Floats, loops and tiles get no entry, so what uses them has no formula.
static void write_operation(Writer *writer, const Op *op) {
    Text *values = &writer->values;
    for (int i = 0; i < op->results.count; i++) {
        const Value *value = result(op, i);
        DType dtype = value->type.dtype;
        if (value->type.rank || dtype == DTYPE_UNKNOWN || !dtype_is(dtype, KIND_INTEGER | KIND_BOOL))
            continue;
        if (op->code == OP_CONSTANT || op->code == OP_SM_COUNT) {
            uint64_t bits =
                op->code == OP_CONSTANT ? op->bits : (uint64_t)writer->builder->binding->request.sm_count;
            begin_value(writer, value, "constant");
            if (dtype_is(dtype, KIND_SIGNED))
                text_printf(values, ", %" PRId64 "]", scalar_to_int(dtype, bits));
            else
                text_printf(values, ", %" PRIu64 "]", bits);
        } else if (op->code == OP_IF) {
            begin_value(writer, value, "where");
            text_printf(values, ", %d, %d, %d]", current_value(operand(op, 0))->id,
                        current_value(operand(op->regions[0]->last, i))->id,
                        current_value(operand(op->regions[1]->last, i))->id);
        } else if (opcode_has(op->code, OP_ELEMENTWISE)) {
            begin_value(writer, value, opcode_name(op->code));
            for (int j = 0; j < op->operands.count; j++)
                text_printf(values, ", %d", current_value(operand(op, j))->id);
            text_append(values, "]");
        }
    }
}

// The names among `reads` that are open.
static const char *list_reads(const Writer *writer, Reads reads) {
    Text names = {.arena = writer->builder->arena};
    reads = indirect_reads(writer->builder, reads) & writer->open;
    for (int i = 0; i < writer->symbols.count; i++) {
        const Symbol *symbol = writer->symbols.items[i];
        if (reads & symbol_read(symbol) && is_argument(symbol))
            text_printf(&names, "%s\"%s\"", comma_after(&names), symbol->name);
    }
    return text_string(&names);
}

static const char *describe_array(Writer *writer, const Symbol *array) {
    Builder *builder = writer->builder;
    Text axes = {.arena = builder->arena};
    for (int axis = 0; axis < array->rank; axis++) {
        int failures = builder->failures;
        builder->reads = 0;
        Term extent = array_extent(builder, array, axis);
        // The binding has run any loops in it.
        if (!follows_arguments(writer, builder->reads))
            extent = integer_term(builder->binding->symbols[array->index].shape[axis]);
        const char *value = has_formula(writer, extent, failures)
                                ? arena_printf(builder->arena, "%d", materialize(builder, extent)->id)
                                : "null";
        text_printf(&axes, "%s{\"value\": %s, \"reads\": [%s]}", comma_after(&axes), value,
                    list_reads(writer, builder->reads));
    }
    const Resolution *type = &builder->symbols[array->index];
    bool has_type =
        type->term.dtype != DTYPE_UNKNOWN && !(indirect_reads(builder, type->reads) & writer->opaque);
    return arena_printf(builder->arena, "{\"type\": %s, \"reads\": [%s], \"shape\": [%s]}",
                        has_type ? arena_printf(builder->arena, "\"%s\"", dtype_name(type->term.dtype))
                                 : "null",
                        list_reads(writer, type->reads), text_string(&axes));
}

static const char *kind_name(const Symbol *symbol, const BoundSymbol *bound) {
    if (symbol->kind == SYMBOL_EXTENT)
        return "extent";
    return symbol->kind == SYMBOL_TYPE_VARIABLE || bound->resolution->term.kind == TERM_TYPE ? "type"
                                                                                             : "constant";
}

const char *describe_formulas(Compilation *compilation, const Binding *binding, const bool *given) {
    Builder *builder = new_builder(compilation, binding->signature->module);
    Writer writer = {builder, binding->signature->symbols, .values = {.arena = builder->arena}};
    builder->binding = binding;
    builder->phase = PHASE_CHECKING;
    builder->quiet = builder->frame->sees_signature = true;
    builder->symbols = ARENA_ARRAY(builder->arena, Resolution, writer.symbols.count);
    for (int i = 0; i < writer.symbols.count; i++)
        builder->symbols[i] = *binding->symbols[i].resolution;
    const Region *region = builder->cursor.region;
    writer.settled = ARENA_ARRAY(builder->arena, bool, writer.symbols.count);
    name_arguments(&writer, given);
    for (int i = 0; i < writer.symbols.count; i++)
        reopen_default(&writer, writer.symbols.items[i]);

    Text names = {.arena = builder->arena}, arrays = {.arena = builder->arena};
    for (int i = 0; i < writer.symbols.count; i++) {
        const Symbol *symbol = writer.symbols.items[i];
        if (symbol->kind == SYMBOL_ARRAY && symbol->role != ARRAY_SCRATCH)
            text_printf(&arrays, "%s\"%s\": %s", comma_after(&arrays), symbol->name,
                        describe_array(&writer, symbol));
        else if (symbol->kind != SYMBOL_ARRAY && symbol->kind != SYMBOL_SCALAR)
            text_printf(&names, "%s\"%s\": \"%s\"", comma_after(&names), symbol->name,
                        kind_name(symbol, &binding->symbols[i]));
    }
    FOR_EACH_NESTED_OP (op, region)
        write_operation(&writer, op);
    return arena_printf(builder->arena, "{\"names\": {%s}, \"arrays\": {%s}, \"values\": {%s}}\n",
                        text_string(&names), text_string(&arrays), text_string(&writer.values));
}
