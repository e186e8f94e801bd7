// Gives values their variables. In the IR a loop or a branch makes new values, which would each be a copy of
// an array. So a value is written straight into the variable that it is bound for, or takes over one that
// nothing will read again.
#include <limits.h>
#include <string.h>

#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/print/printer.h"

enum { NEVER_FREE = INT_MAX, END_OF_KERNEL = INT_MAX - 1, MAX_PEELED_OPS = 256 };

// When `op` has finished with its operand `index`. `drained` is where a wait next leaves no product running.
static int read_until(Printer *printer, const Op *op, int index, int position, int drained) {
    if (op->results.count == 1 && spelling_of(printer, result(op, 0))->is_inline)
        return spelling_of(printer, result(op, 0))->last_read_at;
    if (!is_machine(op, MACHINE_MMA))
        return reads_tile(op) ? NEVER_FREE : position; // a load may be printed later, with its store
    // A product adds to its accumulator in place, and reads its other operands until it is waited for.
    return index == MMA_ACC ? NEVER_FREE : is_async_mma(op) ? drained : position;
}

// Numbers the operations backwards from `*position`. A read inside a loop comes after the loop's own number,
// which is all that `is_free` asks of it, since a variable passes on only within the region that defines it.
static void find_in_region(Printer *printer, const Region *region, int *position) {
    int drained = NEVER_FREE;
    const Op *yield = region->last;
    for (const Op *op = yield; op; op = op->previous) {
        int end = *position - 1;
        for (int r = COUNT_OF(op->regions) - 1; r >= 0; r--)
            if (op->regions[r])
                find_in_region(printer, op->regions[r], position);
        int here = --*position;
        for (int i = 0; i < op->results.count; i++) {
            spelling_of(printer, result(op, i))->defined_at = here;
            spelling_of(printer, result(op, i))->ends_at = end;
        }
        if (is_machine(op, MACHINE_MMA_WAIT) && !machine_of(op)->pending)
            drained = here;
        for (int i = 0; i < op->operands.count; i++) {
            Spelling *read = operand(op, i) ? spelling_of(printer, operand(op, i)) : &(Spelling){0};
            read->last_read_at = max_int(read->last_read_at, read_until(printer, op, i, here, drained));
        }
    }
    const Op *owner = region->owner;
    for (int i = 0; yield && owner && (is_loop(owner) || owner->code == OP_IF) && i < owner->results.count;
         i++) {
        const Value *yielded = operand(yield, leading_yields(owner) + i);
        const Value *target = is_loop(owner) ? carried_value(owner, i).argument : result(owner, i);
        // What a product adds to in place is bound for the same variable as its result.
        while (yielded && yielded->op && yielded->op->parent == region) {
            spelling_of(printer, yielded)->target = target;
            const Value *acc = is_machine(yielded->op, MACHINE_MMA) ? operand(yielded->op, MMA_ACC) : NULL;
            yielded = acc && spelling_of(printer, acc)->uses == 1 ? acc : NULL;
        }
        spelling_of(printer, target)->occupant = is_loop(owner) ? target : NULL;
    }
}

void find_lifetimes(Printer *printer) {
    find_in_region(printer, printer->backend->kernel->body, &(int){END_OF_KERNEL});
}

// Whether one array can serve for both, without taking from either a name that the program gave it.
static bool are_alike(Printer *printer, const Value *a, const Value *b) {
    const Layout *first = layout_of(printer->backend, a), *second = layout_of(printer->backend, b);
    const char *name = spelling_of(printer, b)->wanted;
    return a->type.dtype == b->type.dtype && first->registers.count &&
           linear_equal(first->registers, second->registers) &&
           (!a->name || !name || !strcmp(a->name, name) || !b->name);
}

// Whether `op` may write its result over `old`, element by element, while it reads it.
static bool can_overwrite(Printer *printer, const Op *op, const Value *old) {
    if (!opcode_has(op->code, OP_ELEMENTWISE) || shares_work(printer, op) ||
        dtype_is(old->type.dtype, KIND_INTEGER | KIND_BOOL))
        return false;
    bool shuffled = false;
    for (int i = 0; i < op->operands.count; i++)
        reads_variable(printer, operand(op, i), spelling_of(printer, old)->variable, &shuffled);
    return !shuffled;
}

// The variable that the result `value` will be yielded to, if it can be made there. `initial` is what it
// starts as, if it is a loop's.
static const char *variable_of_target(Printer *printer, const Value *value, const Value *initial) {
    const Spelling *own = spelling_of(printer, value);
    const Op *op = value->op;
    bool fills_in_one_go = opcode_has(op->code, OP_ELEMENTWISE) || op->code == OP_CAT || is_loop(op) ||
                           op->code == OP_IF || is_machine(op, MACHINE_PACK) ||
                           is_machine(op, MACHINE_READ_LAST_STEP) || machine_has(op, IN_REGISTERS_ONLY);
    if (!own->target || !fills_in_one_go || !are_alike(printer, value, own->target))
        return NULL;
    const Spelling *target = spelling_of(printer, own->target);
    int read_at = target->occupant ? spelling_of(printer, target->occupant)->last_read_at : 0;
    bool is_free = read_at < own->defined_at ||
                   (read_at == own->defined_at &&
                    (initial == target->occupant || can_overwrite(printer, op, target->occupant)));
    return is_free ? target->variable : NULL;
}

static const char *claim_variable(Printer *printer, const Value *value) {
    Spelling *spelling = spelling_of(printer, value);
    spelling->is_declared = true;
    if (value->name && type_size(value->type) > 1 && !is_machine(value->op, MACHINE_PACK))
        VEC_PUSH(printer->arena, &printer->tiles, value);
    return spelling->variable =
               claim_local_name(&printer->backend->names, spelling->wanted ? spelling->wanted : "value");
}

static void print_declaration(Printer *printer, const char *name, DType dtype, int bits, bool is_used) {
    print_line(printer, "%s%s %s;", is_used ? "" : "[[maybe_unused]] ", dtype_name(dtype),
               subscript(printer, name, bits, spell(printer, "%d", 1 << bits)));
}

static void declare_new(Printer *printer, const Value *value) {
    print_declaration(printer, claim_variable(printer, value), value->type.dtype,
                      layout_of(printer->backend, value)->registers.count,
                      spelling_of(printer, value)->uses || !value->op);
}

const char *declare(Printer *printer, const Value *value) {
    Spelling *spelling = spelling_of(printer, value);
    if (!(spelling->variable = variable_of_target(printer, value, NULL)))
        declare_new(printer, value);
    return spelling->variable;
}

bool take_over(Printer *printer, const Value *value, const Value *source, int free_from) {
    const Spelling *old = spelling_of(printer, source);
    const Op *op = value->op ? value->op : value->region->owner;
    // One that is bound for a target may already lie in that target's variable.
    if (!source->op || source->op->parent != op->parent || old->is_inline || old->target ||
        old->last_read_at > free_from || !are_alike(printer, source, value))
        return false;
    spelling_of(printer, value)->variable = old->variable;
    return true;
}

bool continue_in_place(Printer *printer, const Value *value, const Value *source, LinearMap elements) {
    while (is_defined_by(source, OP_RESHAPE) && spelling_of(printer, source)->is_inline &&
           spelling_of(printer, source)->uses == 1)
        source = operand(source->op, 0);
    const Spelling *old = spelling_of(printer, source);
    LinearMap registers = layout_of(printer->backend, source)->registers;
    // Other single elements are declared `const`.
    bool is_variable =
        source->op && !old->is_inline && (registers.count || is_machine(source->op, MACHINE_FOLD));
    if (!is_variable || old->uses > 1 || old->target || source->op->parent != value->op->parent ||
        !linear_equal(elements, registers))
        return false;
    spelling_of(printer, value)->variable = old->variable;
    return true;
}

void declare_copy(Printer *printer, const Value *value, const Value *source) {
    Spelling *spelling = spelling_of(printer, value);
    const Value *final =
        value->op ? value
                  : result(value->region->owner, value->index - leading_arguments(value->region->owner));
    spelling->variable = variable_of_target(printer, final, source);
    if (!spelling->variable && spelling_of(printer, source)->uses == 1 &&
        take_over(printer, value, source, spelling_of(printer, final)->defined_at))
        return;
    if (!spelling->variable && !layout_of(printer->backend, value)->registers.count) {
        const char *first = spell_element(printer, source, (Place){0});
        print_line(printer, "%s %s = %s;", dtype_name(value->type.dtype), claim_variable(printer, value),
                   first);
        return;
    }
    if (!spelling->variable)
        declare_new(printer, value);
    print_assignment(printer, value, source);
}

void reuse_names_in_loop(Printer *printer, const Op *loop) {
    int start = loop->results.count ? spelling_of(printer, result(loop, 0))->defined_at : 0, distance = 0;
    NameTable in_use = {0};
    for (const Op *op = loop->previous; op && start && distance++ < MAX_PEELED_OPS; op = op->previous) {
        for (int i = 0; i < op->results.count; i++) {
            const Spelling *spelling = spelling_of(printer, result(op, i));
            if (spelling->variable && (spelling->last_read_at >= start || spelling->target))
                name_table_set(printer->arena, &in_use, spelling->variable, &in_use);
            else if (spelling->is_declared && !name_table_get(&in_use, spelling->variable))
                lend_name(&printer->backend->names, spelling->variable);
        }
    }
}

void declare_constant(Printer *printer, const Value *value, const char *expression) {
    print_line(printer, "const %s %s = %s;", dtype_name(value->type.dtype), claim_variable(printer, value),
               expression);
}

const char *declare_temporary(Printer *printer, const char *name, DType dtype, int bits) {
    name = claim_local_name(&printer->backend->names, name);
    print_declaration(printer, name, dtype, bits, true);
    return name;
}

typedef struct LanePart {
    const char *name;
    const Region *declared_in;
} LanePart;

// Each is declared where it is first needed: at the top of the kernel it would hold a register throughout.
const char *spell_lane_part(Printer *printer, LinearMap map, const char *name) {
    const char *expression = spell_thread_bits(printer, map);
    // The partitions of a kernel with a producer each have a `thread` of their own.
    bool is_outside = !name || (printer->backend->producer.exists && !printer->region->owner);
    if (!expression || !strpbrk(expression, "+^&>") || is_outside)
        return expression;
    const char *key = spell(printer, "%s %s", name, expression);
    LanePart *part = name_table_get(&printer->lane_names, key);
    if (!part) {
        part = ARENA_NEW(printer->arena, LanePart);
        part->name = claim_name(&printer->backend->names, name);
        name_table_set(printer->arena, &printer->lane_names, key, part);
    }
    if (!part->declared_in || !region_contains(part->declared_in, printer->region)) {
        part->declared_in = printer->region;
        // `spell_bits` puts an XOR or a lone field in parentheses.
        bool is_wrapped = expression[0] == '(' && as_primary(printer, expression) == expression;
        text_printf(printer->lane_parts, "const int %s = %.*s;\n", part->name,
                    (int)strlen(expression) - 2 * is_wrapped, expression + is_wrapped);
    }
    return part->name;
}
