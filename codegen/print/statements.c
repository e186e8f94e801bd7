// Regions and control flow.
#include <string.h>

#include "codegen/machine/build_ir.h"
#include "codegen/print/printer.h"

// Gives each target its source as if all at once: a source that an earlier assignment would spoil is saved
// first.
static void print_parallel_assignment(Printer *printer, Value *const *targets, Value *const *sources,
                                      int count) {
    const char **saved = ARENA_ARRAY(printer->arena, const char *, count);
    for (int i = 0; i < count; i++) {
        bool is_spoiled = false;
        for (int j = 0; j <= i; j++) {
            bool shuffled = false;
            if (reads_variable(printer, sources[i], spelling_of(printer, targets[j])->variable, &shuffled))
                is_spoiled |= j < i || shuffled ||
                              !linear_equal(layout_of(printer->backend, sources[i])->registers,
                                            layout_of(printer->backend, targets[i])->registers);
        }
        if (!is_spoiled)
            continue;
        Place place = whole_place(printer, targets[i]);
        int bits = place.elements.count;
        saved[i] =
            subscript(printer, declare_temporary(printer, "next", targets[i]->type.dtype, bits), bits, "r");
        print_unrolled(printer, "r", bits, "%s = %s;", saved[i], spell_element(printer, sources[i], place));
    }
    for (int i = 0; i < count; i++) {
        Place place = whole_place(printer, targets[i]);
        if (saved[i])
            print_unrolled(printer, "r", place.elements.count, "%s = %s;",
                           spell_element(printer, targets[i], place), saved[i]);
        else
            print_assignment(printer, targets[i], sources[i]);
    }
}

static void print_yield(Printer *printer, const Op *yield) {
    const Op *owner = yield->parent->owner;
    if (!owner || owner->code == OP_MACHINE)
        return;
    printer->pos.line = printer->quoted_line;
    const char *again = NULL;
    if (owner->code == OP_LOOP) {
        again = claim_local_name(&printer->backend->names, "again");
        print_line(printer, "const bool %s = %s;", again,
                   spell_element(printer, operand(yield, 0), (Place){0}));
    }
    print_parallel_assignment(printer, owner->results.items, yield->operands.items + leading_yields(owner),
                              owner->results.count);
    if (again)
        print_line(printer, "if (!%s) break;", again);
}

void print_else(Printer *printer) {
    leave_block(printer);
    printer->pos.line = printer->quoted_line;
    open_block(printer, "} else");
}

// A result may be the variable that the first branch only passes on, which leaves that branch nothing to do.
static bool declare_choice(Printer *printer, const Op *op, int index) {
    const Value *value = result(op, index), *passed = operand(op->regions[0]->last, index);
    bool takes_over =
        op->results.count == 1 && take_over(printer, value, passed, spelling_of(printer, value)->ends_at);
    if (takes_over)
        spelling_of(printer, value)->occupant = passed;
    else
        declare(printer, value);
    return takes_over;
}

static void print_if(Printer *printer, const Op *op) {
    bool passes_on = op->regions[0]->first == op->regions[0]->last && op->results.count;
    for (int i = 0; i < op->results.count; i++)
        passes_on &= declare_choice(printer, op, i);
    open_block(printer, "if (%s)", spell_element(printer, operand(op, 0), (Place){0}));
    // Turning the test round would be shorter, but ptxas then schedules causal attention's loop worse.
    if (passes_on)
        print_line(printer, "// %s stays as it is.", spelling_of(printer, result(op, 0))->variable);
    print_region(printer, op->regions[0]);
    if (op->results.count || op->regions[1]->first != op->regions[1]->last) {
        print_else(printer);
        if (op->results.count && register_count(layout_of(printer->backend, result(op, 0))) > 1)
            print_line(printer, "keep_branch();");
        print_region(printer, op->regions[1]);
    }
    close_block(printer);
}

// Unrolling a loop that waits for others only costs compile time.
static bool is_worth_unrolling(const Region *body) {
    FOR_EACH_NESTED_OP (op, body)
        if (op->code == OP_MACHINE && !machine_has(op, IS_PURE) && !is_machine(op, MACHINE_FOLD))
            return false;
    return true;
}

static bool is_awaited_after(const Op *loop, const Value *carried) {
    const Op *next = loop->next;
    while (next && !is_machine(next, MACHINE_MMA_WAIT) && !is_machine(next, MACHINE_MMA))
        next = next->next;
    for (int i = 0; next && is_machine(next, MACHINE_MMA_WAIT) && i < next->operands.count; i++)
        if (operand(next, i) == carried)
            return true;
    return false;
}

static void print_loop(Printer *printer, const Op *op) {
    const Region *body = op->regions[0];
    for (int i = 0; i < op->results.count; i++) {
        const Value *carried = carried_value(op, i).argument;
        declare_copy(printer, carried, carried_value(op, i).initial);
        spelling_of(printer, result(op, i))->variable = spelling_of(printer, carried)->variable;
        // Otherwise the compiler may carry it in another type, and convert it while the products are running.
        if (is_awaited_after(op, result(op, i)))
            print_pin(printer, carried);
    }
    int outer_names = printer->backend->names.locals.count;
    if (!is_worth_unrolling(body))
        print_line(printer, "#pragma unroll 1");
    if (op->code == OP_LOOP) {
        open_block(printer, "for (;;)");
    } else {
        const Value *counter = body->arguments.items[0];
        const char *name = claim_local_name(&printer->backend->names, counter->name ? counter->name : "n");
        spelling_of(printer, counter)->variable = name;
        const char *step =
            is_number(operand(op, 2), 1)
                ? spell(printer, "++%s", name)
                : spell(printer, "%s += %s", name, spell_element(printer, operand(op, 2), (Place){0}));
        open_block(printer, "for (%s %s = %s; %s < %s; %s)", dtype_name(counter->type.dtype), name,
                   spell_element(printer, operand(op, 0), (Place){0}), name,
                   spell_scalar(printer, operand(op, 1)), step);
    }
    reuse_names_in_loop(printer, op);
    print_region(printer, body);
    close_block(printer);
    release_local_names(&printer->backend->names, outer_names);
}

void print_partitions(Printer *printer, const Op *op) {
    const Backend *backend = printer->backend;
    int first_warp = computing_threads(backend) / WARP_THREADS;
    open_block(printer, "if (warp >= %d)", first_warp);
    print_line(printer, "// The producer fills each slot as soon as it is free.");
    if (backend->registers.producer)
        print_line(printer, "lower_registers<%d>();", backend->registers.producer);
    if (backend->producer.is_one_thread)
        open_block(printer, "if (warp == %d && elect_one())", first_warp);
    else
        print_line(printer,
                   "[[maybe_unused]] const int thread = threadIdx.x %% %d, warp = warp_index() %% %d;",
                   WARPGROUP_THREADS, WARPGROUP_WARPS);
    print_region(printer, op->regions[0]);
    if (backend->producer.is_one_thread)
        close_block(printer);
    print_else(printer);
    print_line(printer, "// The consumers compute.");
    if (backend->plan.teams > 1)
        print_line(printer,
                   "[[maybe_unused]] const int thread = threadIdx.x %% %d, warp = warp_index() %% %d;",
                   WARPGROUP_THREADS, WARPGROUP_WARPS);
    if (backend->registers.consumer)
        print_line(printer, "raise_registers<%d>();", backend->registers.consumer);
    print_region(printer, op->regions[1]);
    close_block(printer);
}

static void print_op(Printer *printer, const Op *op) {
    switch (op->code) {
    case OP_LOAD:
    case OP_GATHER: print_load(printer, op); break;
    case OP_STORE:
    case OP_SCATTER: print_store(printer, op); break;
    case OP_ATOMIC: print_atomic(printer, op); break;
    case OP_IF: print_if(printer, op); break;
    case OP_FOR:
    case OP_LOOP: print_loop(printer, op); break;
    case OP_YIELD: print_yield(printer, op); break;
    case OP_MACHINE: print_machine(printer, op); break;
    default: print_elementwise(printer, op);
    }
}

// Waits, slots and the scalars that passes add serve several lines of the program at once.
static bool is_bookkeeping(const Op *op) {
    if (op->code == OP_MACHINE)
        return MACHINE_ROWS[machine_of(op)->kind].cuda || is_machine(op, MACHINE_SYNC) ||
               is_machine(op, MACHINE_MMA_WAIT) || is_machine(op, MACHINE_RELEASE);
    if (op->code == OP_IF && op->regions[0]->first->next == op->regions[0]->last && !op->results.count)
        return is_machine(op->regions[0]->first, MACHINE_RELEASE);
    return opcode_has(op->code, OP_ELEMENTWISE) && !result(op, 0)->type.rank && !result(op, 0)->name;
}

// `lines` at the present depth.
static const char *indented(Printer *printer, const char *lines) {
    Text text = {.arena = printer->arena};
    for (size_t length; (length = strcspn(lines, "\n")); lines += length + 1)
        text_printf(&text, "%*s%.*s\n", 4 * printer->depth, "", (int)length, lines);
    return text_string(&text);
}

void print_region(Printer *printer, const Region *region) {
    const Region *outer = printer->region;
    Text *outer_parts = printer->lane_parts;
    printer->region = region;
    FOR_EACH_OP (op, region) {
        if (op->results.count == 1 && spelling_of(printer, result(op, 0))->is_inline)
            continue;
        Text lane_parts = {.arena = printer->arena};
        size_t start = printer->out.length;
        printer->pos = op->pos;
        printer->is_bookkeeping = is_bookkeeping(op);
        printer->lane_parts = &lane_parts;
        print_op(printer, op);
        if (lane_parts.length)
            insert_lines(printer, start, indented(printer, text_string(&lane_parts)));
    }
    printer->region = outer;
    printer->lane_parts = outer_parts;
}
