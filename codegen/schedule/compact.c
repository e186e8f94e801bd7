// Needs: the producer's code. Leaves: a loop that skips some iterations, as after a `continue`, going over
// only those that it takes. Its products then lie in the loop itself, where they can overlap from one to the
// next.
//
//   for i { if c(i) { work(i) } }   becomes   for n in 0..count of c { i = the next with c(i); work(i) }
#include "codegen/machine/build_ir.h"
#include "codegen/memory/slice.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"
#include "ir/passes/passes.h"

// Whether the loop carries what `branch` gives, and its region `idle` gives back what the loop carried in.
static bool passes_through(const Op *loop, const Op *branch, const Region *idle) {
    for (int i = 0; i < loop->results.count; i++) {
        Carried carried = carried_value(loop, i);
        if (carried.yielded->op != branch || operand(idle->last, carried.yielded->index) != carried.argument)
            return false;
    }
    return idle->first == idle->last;
}

// The `if` that ends the loop's body, if nothing else in that has an effect.
static Op *find_guard(const Op *loop, int *taken) {
    const Region *body = loop->regions[0];
    Op *branch = body->last->previous;
    if (!branch || branch->code != OP_IF)
        return NULL;
    for (const Op *op = body->first; op != branch; op = op->next)
        if (!is_pure(op) && !reads_tile(op))
            return NULL;
    for (*taken = 0; *taken < 2; ++*taken)
        if (passes_through(loop, branch, branch->regions[!*taken]) &&
            strongest_mma(branch->regions[*taken]) == MMA_WGMMA)
            return branch;
    return NULL;
}

static Value *insert_is_taken(const Slice *condition, const Cursor *cursor, const Op *branch, int taken,
                              Value *counter) {
    ValueMap map = {0};
    map_value(cursor->kernel, &map, condition->scope->arguments.items[0], counter);
    clone_slice(condition, cursor, &map, NULL, NULL);
    Value *holds = mapped_value(&map, operand(branch, 0));
    return taken ? insert_unary(cursor, OP_NOT, holds->type, holds) : holds;
}

static Value *add_carried(Kernel *kernel, Op *loop, Value *initial, const char *name) {
    add_operand(kernel, loop, initial);
    add_result(kernel, loop, initial->type)->name = name;
    Value *argument = add_argument(kernel, loop->regions[0], initial->type);
    argument->name = name;
    return argument;
}

static void compact(Backend *backend, Op *loop, Op *branch, int taken, const Slice *condition) {
    Kernel *kernel = backend->kernel;
    Region *body = loop->regions[0];
    Value *counter = body->arguments.items[0], *zero = operand(loop, 0);
    Cursor before = cursor_before(kernel, loop),
           counting = insert_for(&before, zero, operand(loop, 1), operand(loop, 2));
    counting.region->arguments.items[0]->facts = counter->facts;
    Value *count = add_carried(kernel, counting.region->owner, zero, "taken");
    Value *is_taken =
        insert_is_taken(condition, &counting, branch, taken, counting.region->arguments.items[0]);
    add_operand(
        kernel, counting.before,
        insert_exact(&counting, OP_ADD, count, insert_cast(&counting, is_taken, counter->type.dtype)));

    // Another iteration is known to be taken, so the search needs no bound.
    Value *from = add_carried(kernel, loop, zero, "next");
    Cursor start = cursor_at_start(kernel, body);
    Op *search = new_op(kernel, OP_LOOP, loop->pos);
    Cursor searching = open_region(kernel, search);
    Value *tried = add_carried(kernel, search, from, "next");
    tried->facts = counter->facts;
    add_operand(kernel, searching.before, insert_is_taken(condition, &searching, branch, !taken, tried));
    add_operand(kernel, searching.before, insert_exact_number(&searching, OP_ADD, tried, 1));
    place_op(&start, search);
    Value *position = insert_exact_number(&start, OP_SUB, result(search, 0), 1);
    position->facts = counter->facts;
    add_operand(kernel, body->last, result(search, 0));

    Value *trip = new_value(kernel, counter->type);
    trip->region = body;
    trip->name = "trip";
    info_of(backend, trip)->section = section_of(backend, loop);
    body->arguments.items[0] = trip;
    loop->operands.items[1] = result(counting.region->owner, 0);
    supersede(counter, position);
    Cursor here = cursor_before(kernel, branch);
    Region *work = branch->regions[taken];
    while (work->first != work->last)
        place_op(&here, work->first);
    for (int i = 0; i < branch->results.count; i++)
        supersede(result(branch, i), operand(work->last, i));
    remove_op(branch);
    apply_replacements(body);
}

void compact_loops(Backend *backend) {
    if (!backend->producer.exists)
        return;
    FOR_EACH_NESTED_OP (loop, computing_region(backend)) {
        int taken;
        Op *branch = loop->code == OP_FOR && !is_block_loop(backend, loop) ? find_guard(loop, &taken) : NULL;
        if (!branch)
            continue;
        Slice condition = slice_of(backend, loop->regions[0], branch);
        if (!condition.is_blocked && !condition.has_tiles)
            compact(backend, loop, branch, taken, &condition);
    }
}
