// The IR as text.
#include "ir/print.h"

#include <inttypes.h>

#include "ir/scalar.h"

typedef struct Printer {
    Text *text;
    const Kernel *kernel;
    int *numbers; // by id; 0 until the value has appeared
    int last_number;
    int depth;
    void (*annotate)(Text *, const Value *, void *);
    void *context;
} Printer;

static const char *const ROLE_NAMES[] = {"input", "mutable", "output", "scratch"};

static void print_constant(Text *text, DType dtype, uint64_t bits) {
    if (dtype == DTYPE_BOOL)
        text_append(text, bits ? "true" : "false");
    else if (dtype_is(dtype, KIND_UNSIGNED))
        text_printf(text, "%" PRIu64, bits);
    else if (dtype_is(dtype, KIND_SIGNED))
        text_printf(text, "%" PRId64, scalar_to_int(dtype, bits));
    else
        text_printf(text, "%.*g", dtype == DTYPE_F64 ? 17 : 9, scalar_to_double(dtype, bits));
}

static void print_value(Printer *printer, const Value *value) {
    if (!value) {
        text_append(printer->text, "_");
    } else if (is_defined_by(value, OP_CONSTANT)) {
        print_constant(printer->text, value->type.dtype, value->op->bits);
    } else if (!value->op && !value->region && value->name) {
        text_printf(printer->text, "%%%s", value->name);
    } else {
        int *number = &printer->numbers[value->id];
        if (!*number)
            *number = ++printer->last_number;
        text_printf(printer->text, "%%%s%s%d", value->name ? value->name : "", value->name ? "." : "",
                    *number);
    }
}

static void print_definitions(Printer *printer, Value *const *values, int count) {
    for (int i = 0; i < count; i++) {
        text_append(printer->text, i ? ", " : "");
        print_value(printer, values[i]);
        text_printf(printer->text, ": %s", type_name(printer->text->arena, values[i]->type));
        if (printer->annotate)
            printer->annotate(printer->text, values[i], printer->context);
    }
}

static void print_labelled(Printer *printer, const char *label, const Value *value) {
    if (!value)
        return;
    text_append(printer->text, label);
    print_value(printer, value);
}

static void print_string(Text *text, const char *string) {
    text_append(text, "\"");
    for (const char *c = string; *c; c++) {
        if (*c == '\n')
            text_append(text, "\\n");
        else
            text_printf(text, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    }
    text_append(text, "\"");
}

static void print_memory_operands(Printer *printer, const Op *op) {
    const MemoryAccess *access = &op->memory;
    Text *text = printer->text;
    if (op->code == OP_ATOMIC)
        text_printf(text, ".%s.%s.%s", ATOMIC_NAMES[access->atomic], ORDER_NAMES[access->order],
                    SCOPE_NAMES[access->scope]);
    text_printf(text, " %s", access->array->name);
    for (int axis = 0; axis < access->array->rank; axis++) {
        print_labelled(printer, axis ? ", " : "[", axis_operand(op, axis, AXIS_INDEX));
        print_labelled(printer, " from ", axis_operand(op, axis, AXIS_LOWER));
        print_labelled(printer, " below ", axis_operand(op, axis, AXIS_UPPER));
    }
    text_append(text, "]");
    print_labelled(printer, ", ", operand(op, MEMORY_VALUE));
    print_labelled(printer, op->code == OP_ATOMIC ? " expected=" : " pad=", operand(op, MEMORY_OTHER));
    print_labelled(printer, " mask=", operand(op, MEMORY_MASK));
    if (access->copy != HINT_AUTO)
        text_printf(text, " copy=%s", COPY_HINT_NAMES[access->copy]);
    if (access->latency)
        text_printf(text, " latency=%d", access->latency);
}

static void print_attributes(Text *text, const Op *op) {
    switch (op->code) {
    case OP_BID:
    case OP_NUM_BLOCKS:
    case OP_TAKE:
    case OP_CAT: text_printf(text, " axis=%d", op->axis); break;
    case OP_PERMUTE:
        for (int axis = 0; axis < result(op, 0)->type.rank; axis++)
            text_printf(text, "%s%d", axis ? "," : " axes=", op->permutation[axis]);
        break;
    case OP_SORT:
    case OP_REDUCE:
    case OP_SCAN:
        text_printf(text, " axis=%d%s%s", op->fold.axis, op->fold.commutes ? " commutes" : "",
                    op->fold.reverse ? " reverse" : "");
        break;
    case OP_PRINT:
        for (int i = 0; i <= op->operands.count; i++) {
            text_append(text, " ");
            print_string(text, op->print.texts[i]);
        }
        break;
    case OP_ASSERT:
        text_append(text, " ");
        print_string(text, op->message ? op->message : "");
        break;
    default: break;
    }
}

static void print_groups(Text *text, const char *label, const uint8_t *log2_sizes, int rank) {
    bool any = false;
    for (int axis = 0; axis < rank; axis++)
        any |= log2_sizes[axis] > 0;
    for (int axis = 0; any && axis < rank; axis++)
        text_printf(text, "%s%d", axis ? "x" : label, 1 << log2_sizes[axis]);
}

static void print_facts(Text *text, const Value *value) {
    const IntegerFacts *facts = &value->facts;
    Text notes = {.arena = text->arena};
    if (facts->bounded && value->type.dtype != DTYPE_BOOL) {
        int bits = 8 * dtype_bytes(value->type.dtype) - dtype_is(value->type.dtype, KIND_SIGNED);
        if (bits == 64 || (uint64_t)facts->highest != (UINT64_C(1) << bits) - 1 || facts->lowest >= 0)
            text_printf(&notes, ", %" PRId64 " to %" PRId64, facts->lowest, facts->highest);
    }
    if (facts->log2_divisor && facts->lowest != facts->highest)
        text_printf(&notes, ", multiple of %" PRIu64, UINT64_C(1) << (facts->log2_divisor & 63));
    print_groups(&notes, ", constant in ", facts->log2_constant, value->type.rank);
    print_groups(&notes, ", contiguous in ", facts->log2_contiguous, value->type.rank);
    if (notes.length)
        text_printf(text, "  //%s", text_string(&notes) + 1);
}

static void print_op(Printer *printer, const Op *op);

static void print_region(Printer *printer, const Region *region) {
    text_append(printer->text, " {");
    if (region->arguments.count) {
        text_append(printer->text, " |");
        print_definitions(printer, region->arguments.items, region->arguments.count);
        text_append(printer->text, "|");
    }
    if (region->owner && region->owner->code == OP_FOR)
        print_facts(printer->text, region->arguments.items[0]);
    text_append(printer->text, "\n");
    printer->depth++;
    FOR_EACH_OP (op, region)
        if (op->code != OP_CONSTANT && (op->code != OP_YIELD || op->operands.count))
            print_op(printer, op);
    printer->depth--;
    text_printf(printer->text, "%*s}", 2 * printer->depth, "");
}

static void print_op(Printer *printer, const Op *op) {
    Text *text = printer->text;
    text_printf(text, "%*s", 2 * printer->depth, "");
    print_definitions(printer, op->results.items, op->results.count);
    text_append(text, op->results.count ? " = " : "");
    if (op->code == OP_MACHINE)
        op->machine->describe(text, op);
    else
        text_append(text, opcode_name(op->code));
    if (opcode_has(op->code, OP_READS | OP_WRITES)) {
        print_memory_operands(printer, op);
    } else {
        for (int i = 0; i < op->operands.count; i++) {
            text_append(text, i ? ", " : " ");
            print_value(printer, operand(op, i));
        }
    }
    print_attributes(text, op);
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++) {
        text_append(text, r ? " else" : "");
        print_region(printer, op->regions[r]);
    }
    if (op->results.count == 1)
        print_facts(text, result(op, 0));
    text_append(text, "\n");
}

static void print_array(Printer *printer, const Array *array) {
    Text *text = printer->text;
    const ArrayFacts *facts = &array->facts;
    text_printf(text, "%s %s: %s", ROLE_NAMES[array->role], array->name, dtype_name(array->dtype));
    for (int axis = 0; axis < array->rank; axis++)
        print_labelled(printer, axis ? ", " : "[", array->extents[axis]);
    text_printf(text, "] unit_axis=%d alignment=%d extent_alignment=%d%s%s", facts->unit_axis,
                facts->alignment, facts->extent_alignment, facts->small ? " small" : "",
                facts->mappable ? " mappable" : "");
    for (int i = 0; i < printer->kernel->arrays.count; i++)
        if (facts->overlaps >> i & 1)
            text_printf(text, " overlaps=%s", printer->kernel->arrays.items[i]->name);
    text_append(text, "\n");
}

void print_annotated_kernel(Text *text, const Kernel *kernel, void (*annotate)(Text *, const Value *, void *),
                            void *context) {
    Printer printer = {text,     kernel, ARENA_ARRAY(text->arena, int, kernel->value_count), 0, 0,
                       annotate, context};
    text_printf(text, "kernel %s%s\n", kernel->name, kernel->fast_math ? " fast_math" : "");
    for (int i = 0; i < kernel->parameters.count; i++) {
        const Parameter *parameter = &kernel->parameters.items[i];
        text_append(text, parameter->is_extent ? "extent " : "scalar ");
        print_definitions(&printer, &parameter->value, 1);
        print_facts(text, parameter->value);
        text_append(text, "\n");
    }
    for (int i = 0; i < kernel->arrays.count; i++)
        print_array(&printer, kernel->arrays.items[i]);
    text_append(text, "launch");
    print_region(&printer, kernel->launch);
    text_append(text, "\nbody");
    print_region(&printer, kernel->body);
    text_append(text, "\n");
}

void print_kernel(Text *text, const Kernel *kernel) {
    print_annotated_kernel(text, kernel, NULL, NULL);
}
