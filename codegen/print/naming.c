// Chooses what to call each variable. The program's own name comes first, and carries through loops and
// branches. Failing that a value is named for what it is used as, and failing that for what it is made from.
#include <ctype.h>
#include <string.h>

#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/print/printer.h"
#include "codegen/print/scalar_parts.h"

enum { MAX_STEM_BYTES = 24 }; // of a name that others are derived from, so that a chain of them stays short

static const char *wanted(Printer *printer, const Value *value) {
    return value ? spelling_of(printer, value)->wanted : NULL;
}

static void suggest(Printer *printer, const Value *value, const char *name) {
    if (value && !wanted(printer, value))
        spelling_of(printer, value)->wanted = name;
}

// `name` without the ending that says what kind of thing it is: "k" for "k_ring".
static const char *stem_of(Printer *printer, const char *name) {
    const char *ending = strrchr(name, '_');
    return ending && ending > name ? spell(printer, "%.*s", (int)(ending - name), name) : name;
}

// The values that stand for result `index` of a loop or an `if` are one variable to the program.
static void share_name(Printer *printer, const Op *op, int index) {
    // An `if` has no argument, and a second yield in place of an initial value.
    Carried carried = is_loop(op) ? carried_value(op, index)
                                  : (Carried){operand(op->regions[1]->last, index), result(op, index),
                                              operand(op->regions[0]->last, index), result(op, index)};
    const Value *family[] = {carried.argument, carried.result, carried.yielded, carried.initial};
    // A slot is named for its ring, whatever the pass that carries it calls it.
    const char *name = machine_has(family[2]->op, HAS_RING) ? wanted(printer, family[2]) : NULL;
    for (int i = 0; i < 2 && name; i++)
        spelling_of(printer, family[i])->wanted = name;
    for (int i = 0; i < COUNT_OF(family) && !name; i++)
        name = wanted(printer, family[i]);
    for (int i = 0; i < COUNT_OF(family); i++)
        if (i < 2 || !is_defined_by(family[i], OP_CONSTANT))
            suggest(printer, family[i], name);
}

// A product adds to its accumulator, so the two are one variable as well.
static void share_names(Printer *printer, const Op *op) {
    for (int i = 0; i < op->results.count && (is_loop(op) || op->code == OP_IF); i++)
        share_name(printer, op, i);
    if (is_machine(op, MACHINE_MMA) && operand(op, MMA_ACC)) {
        suggest(printer, result(op, 0), wanted(printer, operand(op, MMA_ACC)));
        suggest(printer, operand(op, MMA_ACC), wanted(printer, result(op, 0)));
    }
}

static void share_forwards(Printer *printer, const Region *region) {
    FOR_EACH_OP (op, region) {
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            share_forwards(printer, op->regions[r]);
        share_names(printer, op);
    }
}

static void share_backwards(Printer *printer, const Region *region) {
    for (const Op *op = region->last; op; op = op->previous) {
        share_names(printer, op);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            share_backwards(printer, op->regions[r]);
    }
}

const char *name_of_axis(Printer *printer, const Array *array, int axis) {
    const Value *extent = array->extents[axis];
    const char *name = extent->op ? NULL : printer->backend->kernel->parameters.items[extent->index].name;
    char *lowered = name ? arena_printf(printer->arena, "%s", name)
                         : arena_printf(printer->arena, "%s%d", array->name, axis);
    for (char *c = lowered; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return lowered;
}

static const char *name_on_axis(Printer *printer, const Array *array, int axis, const char *role) {
    return spell(printer, "%s_%s", name_of_axis(printer, array, axis), role);
}

static void name_access_operands(Printer *printer, const Op *op, const Array *array) {
    suggest(printer, operand(op, MEMORY_VALUE), spell(printer, "%s_values", array->name));
    suggest(printer, operand(op, MEMORY_MASK), "mask");
    for (int axis = 0; axis < array->rank; axis++) {
        const Value *index = axis_operand(op, axis, AXIS_INDEX);
        suggest(printer, index, name_on_axis(printer, array, axis, index->type.rank ? "index" : "start"));
        suggest(printer, axis_operand(op, axis, AXIS_LOWER), name_on_axis(printer, array, axis, "lower"));
        suggest(printer, axis_operand(op, axis, AXIS_UPPER), name_on_axis(printer, array, axis, "upper"));
    }
}

static void name_by_use(Printer *printer, const Op *op) {
    if (is_memory_op(op) || is_machine(op, MACHINE_LDGSTS) || is_machine(op, MACHINE_PREFETCH)) {
        name_access_operands(printer, op, is_memory_op(op) ? op->memory.array : machine_of(op)->access.array);
    } else if (is_machine(op, MACHINE_TMA)) {
        const Array *array = machine_of(op)->access.array;
        for (int axis = 0; axis < min_int(array->rank, op->operands.count - 1); axis++)
            suggest(printer, operand(op, 1 + axis), name_on_axis(printer, array, axis, "start"));
    } else if (is_machine(op, MACHINE_WRITE)) {
        const char *buffer = machine_of(op)->tile.buffer->name;
        suggest(printer, operand(op, 0),
                strchr(buffer, '_') ? spell(printer, "%s_values", stem_of(printer, buffer)) : NULL);
    } else if (op->code == OP_FOR) {
        static const char *const ROLES[] = {"first", "end", "step"};
        const char *counter = op->regions[0]->arguments.items[0]->name;
        for (int i = 0; i < COUNT_OF(ROLES); i++)
            suggest(printer, operand(op, i), spell(printer, "%s_%s", counter ? counter : "loop", ROLES[i]));
    } else if (op->code == OP_IF) {
        // `guard_masks` tests a mask as a whole, and then passes a tile on as it is.
        bool passes_on =
            op->results.count && op->regions[0]->first == op->regions[0]->last && result(op, 0)->type.rank;
        suggest(printer, operand(op, 0), passes_on ? "is_unmasked" : "is_taken");
    }
}

static const char *noun_for(const Op *op) {
    const Value *value = result(op, 0);
    if (value->type.dtype == DTYPE_BOOL)
        return value->type.rank ? "mask" : "holds";
    switch (op->code) {
    case OP_ADD: return "sum";
    case OP_SUB: return "difference";
    case OP_FMA: return "product";
    case OP_MUL: {
        bool counts_tiles =
            !value->type.rank && dtype_is(value->type.dtype, KIND_INTEGER) && constant_behind(operand(op, 1));
        return counts_tiles ? "start" : "product";
    }
    case OP_DIV: return constant_behind(operand(op, 0)) ? "reciprocal" : "quotient";
    case OP_MOD: return "remainder";
    case OP_MAXIMUM: return "max";
    case OP_MINIMUM: return "min";
    case OP_WHERE: return "chosen";
    case OP_CAT: return "joined";
    case OP_SHL:
    case OP_SHR: return "shifted";
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_NOT:
    case OP_BITCAST: return "bits";
    default:
        return opcode_has(op->code, OP_CONVERTS) ? dtype_name(value->type.dtype)
                                                 : opcode_name(without_rounding(op->code));
    }
}

static const char *noun_for_reduction(const Region *combiner) {
    return combiner->first->next == combiner->last && combiner->first->operands.count
               ? noun_for(combiner->first)
               : "partial";
}

// `noun`, after the name of what `op` chiefly works on.
static const char *derived_name(Printer *printer, const Op *op, int first, const char *noun) {
    const char *source = NULL;
    for (int i = first; i < op->operands.count && !source; i++)
        source = wanted(printer, operand(op, i));
    if (!source || strlen(source) > MAX_STEM_BYTES)
        return noun ? noun : "moved";
    const char *stem = operand(op, first) && operand(op, first)->name ? source : stem_of(printer, source);
    return noun ? spell(printer, "%s_%s", stem, noun) : source;
}

static const char *name_of_machine_result(Printer *printer, const Op *op, int index) {
    const Machine *machine = machine_of(op);
    switch (machine->kind) {
    case MACHINE_FOLD:
        if (is_machine(operand(op, index)->op, MACHINE_FOLD))
            return derived_name(printer, op, index, NULL);
        return derived_name(printer, op, index, noun_for_reduction(op->regions[0]));
    case MACHINE_SCAN:
        return derived_name(printer, op, index, 2 * index < op->results.count ? "prefix" : "total");
    case MACHINE_MMA: return "product";
    case MACHINE_READ:
        if (machine->access.array)
            return spell(printer, "%s_values", machine->access.array->name);
        for (const Op *write = op->previous; write && write->code == OP_MACHINE; write = write->previous)
            if (is_machine(write, MACHINE_WRITE) && machine_of(write)->tile.buffer == machine->tile.buffer)
                return derived_name(printer, write, 0, NULL);
        return "exchanged";
    case MACHINE_READ_AT:
    case MACHINE_TAKE: return "taken";
    default:
        return op->operands.count ? derived_name(printer, op, 0, NULL) : MACHINE_ROWS[machine->kind].name;
    }
}

static const char *name_by_source(Printer *printer, const Op *op, int index) {
    if (is_memory_op(op))
        return spell(printer, "%s_%s", op->memory.array->name,
                     op->code == OP_ATOMIC      ? "old"
                     : result(op, 0)->type.rank ? "values"
                                                : "value");
    if (op->code == OP_MACHINE)
        return name_of_machine_result(printer, op, index);
    if (is_view(op) || op->code == OP_EXTRACT)
        return wanted(printer, operand(op, 0));
    if (op->code == OP_ARANGE)
        return "positions";
    if (op->regions[0] || !op->operands.count)
        return NULL;
    return derived_name(printer, op, op->code == OP_WHERE, noun_for(op));
}

void choose_names(Printer *printer) {
    const Kernel *kernel = printer->backend->kernel;
    const Region *body = kernel->body;
    for (int i = 0; i < kernel->parameters.count; i++)
        suggest(printer, kernel->parameters.items[i].value, kernel->parameters.items[i].name);
    FOR_EACH_NESTED_OP (op, body) {
        for (int i = 0; i < op->results.count; i++) {
            bool is_slot = machine_has(op, HAS_RING) && machine_has(op, GIVES_U32);
            suggest(printer, result(op, i),
                    is_slot ? spell(printer, "%s_slot", stem_of(printer, machine_of(op)->ring->name))
                            : result(op, i)->name);
        }
        for (int i = 0; op->regions[0] && i < op->regions[0]->arguments.count; i++)
            suggest(printer, op->regions[0]->arguments.items[i], op->regions[0]->arguments.items[i]->name);
    }
    share_forwards(printer, body);
    share_backwards(printer, body);
    FOR_EACH_NESTED_OP (op, body)
        name_by_use(printer, op);
    FOR_EACH_NESTED_OP (op, body)
        for (int i = 0; i < op->results.count; i++)
            if (!wanted(printer, result(op, i)))
                suggest(printer, result(op, i), name_by_source(printer, op, i));
    share_forwards(printer, body);
}
