// Regions and control flow.
#include "codegen/build_ir.h"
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
                              !bitmap_equal(layout_of(printer->backend, sources[i])->registers,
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
        again = claim_name(&printer->backend->names, "again");
        print_line(printer, "const bool %s = %s;", again,
                   spell_element(printer, operand(yield, 0), (Place){0}));
    }
    print_parallel_assignment(printer, owner->results.items, yield->operands.items + leading_yields(owner),
                              owner->results.count);
    if (again)
        print_line(printer, "if (!%s) break;", again);
}

static void print_else(Printer *printer) {
    printer->depth--;
    printer->pos.line = printer->quoted_line;
    open_block(printer, "} else");
}

static void print_if(Printer *printer, const Op *op) {
    for (int i = 0; i < op->results.count; i++)
        declare(printer, result(op, i));
    open_block(printer, "if (%s)", spell_element(printer, operand(op, 0), (Place){0}));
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
    for (int i = 0; is_machine(next, MACHINE_MMA_WAIT) && i < next->operands.count; i++)
        if (operand(next, i) == carried)
            return true;
    return false;
}

static void print_loop(Printer *printer, const Op *op) {
    const Region *body = op->regions[0];
    for (int i = 0; i < op->results.count; i++) {
        const Value *carried = carried_value(op, i).argument;
        spelling_of(printer, result(op, i))->variable = declare(printer, carried);
        print_assignment(printer, carried, carried_value(op, i).initial);
        // Otherwise the compiler may carry it in another type, and convert it while the products are running.
        if (is_awaited_after(op, result(op, i)))
            print_pin(printer, carried);
    }
    if (!is_worth_unrolling(body))
        print_line(printer, "#pragma unroll 1");
    if (op->code == OP_LOOP) {
        open_block(printer, "for (;;)");
    } else {
        const Value *counter = body->arguments.items[0];
        const char *name = claim_name(&printer->backend->names, counter->name ? counter->name : "n");
        spelling_of(printer, counter)->variable = name;
        const char *step =
            is_number(operand(op, 2), 1)
                ? spell(printer, "++%s", name)
                : spell(printer, "%s += %s", name, spell_element(printer, operand(op, 2), (Place){0}));
        open_block(printer, "for (%s %s = %s; %s < %s; %s)", dtype_name(counter->type.dtype), name,
                   spell_element(printer, operand(op, 0), (Place){0}), name,
                   spell_scalar(printer, operand(op, 1)), step);
    }
    print_region(printer, body);
    close_block(printer);
}

void print_roles(Printer *printer, const Op *op) {
    const Backend *backend = printer->backend;
    int first_warp = computing_threads(backend) / WARP_THREADS;
    open_block(printer, "if (warp >= %d)", first_warp);
    print_line(printer, "// The producer fills each slot as soon as it is free.");
    if (backend->producer_registers)
        print_line(printer, "lower_registers<%d>();", backend->producer_registers);
    if (backend->producer_is_one_thread)
        open_block(printer, "if (warp == %d && elect_one())", first_warp);
    else
        print_line(printer,
                   "[[maybe_unused]] const int thread = threadIdx.x %% %d, warp = warp_index() %% %d;",
                   WARPGROUP_THREADS, WARPGROUP_WARPS);
    print_region(printer, op->regions[0]);
    if (backend->producer_is_one_thread)
        close_block(printer);
    print_else(printer);
    print_line(printer, "// The consumers compute.");
    if (backend->plan.teams > 1)
        print_line(printer,
                   "[[maybe_unused]] const int thread = threadIdx.x %% %d, warp = warp_index() %% %d;",
                   WARPGROUP_THREADS, WARPGROUP_WARPS);
    if (backend->consumer_registers)
        print_line(printer, "raise_registers<%d>();", backend->consumer_registers);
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

void print_region(Printer *printer, const Region *region) {
    FOR_EACH_OP (op, region) {
        if (op->results.count == 1 && spelling_of(printer, result(op, 0))->is_inline)
            continue;
        printer->pos = op->pos;
        print_op(printer, op);
    }
}
