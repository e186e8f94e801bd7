#include "codegen/schedule/unroll.h"

#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"

enum { MAX_UNROLLED_OPS = 48 }; // the code grows threefold

static bool can_pair(const Region *body) {
    int products = 0, count = 0;
    FOR_EACH_NESTED_OP (op, body) {
        const Ring *ring = op->code == OP_MACHINE ? machine_of(op)->ring : NULL;
        if (++count > MAX_UNROLLED_OPS || is_machine(op, MACHINE_SYNC) ||
            (ring &&
             (!ring->by_producer || ring->max_stages < 2 || ring->further_takes || op->parent != body)))
            return false;
        products += is_async_mma(op) && op->parent == body && !operand(op, MMA_ACC);
    }
    return products == 1;
}

// Updates `carried`.
static void insert_iteration(Backend *backend, const Cursor *cursor, const Region *body, Value *counter,
                             Value **carried, bool is_second) {
    ValueMap map = {0};
    for (int i = 0; i < body->arguments.count; i++)
        map_value(cursor->kernel, &map, body->arguments.items[i], i ? carried[i - 1] : counter);
    for (const Op *op = body->first; op != body->last; op = op->next) {
        Op *copy = clone_with_info(backend, cursor, op, &map);
        if (is_second && is_machine(copy, MACHINE_AWAIT))
            own_machine(cursor->kernel, copy)->may_hold_two = true;
    }
    for (int i = 0; i < body->last->operands.count; i++)
        carried[i] = mapped_value(&map, operand(body->last, i));
}

Op *propose_pairs(Backend *backend, Op *loop) {
    Kernel *kernel = backend->kernel;
    const Region *body = loop->regions[0];
    if (!can_pair(body))
        return NULL;
    Cursor before = cursor_before(kernel, loop);
    Cursor inside = insert_for(&before, operand(loop, 0), operand(loop, 1), operand(loop, 2));
    Op *pairs = inside.region->owner;
    Value *counter = inside.region->arguments.items[0];
    copy_info(backend, body->arguments.items[0], counter);
    Value **carried = ARENA_ARRAY(backend->arena, Value *, loop->results.count);
    for (int i = 0; i < loop->results.count; i++) {
        Carried old = carried_value(loop, i);
        add_operand(kernel, pairs, old.initial);
        copy_info(backend, old.argument,
                  carried[i] = add_argument(kernel, inside.region, old.argument->type));
        copy_info(backend, old.argument, add_result(kernel, pairs, old.argument->type));
    }
    insert_iteration(backend, &inside, body, counter, carried, false);
    Value *next = insert_exact_number(&inside, OP_ADD, counter, 1);
    next->facts = counter->facts;
    insert_iteration(backend, &inside, body, next, carried, true);
    for (int i = 0; i < loop->results.count; i++)
        add_operand(kernel, inside.before, carried[i]);
    return pairs;
}

void carry_out_pairs(Backend *backend, Op *loop, Op *pairs) {
    Cursor before = cursor_before(backend->kernel, loop);
    Value *trips = operand(loop, 1);
    Value *paired = insert_exact_number(
        &before, OP_AND,
        is_never_negative(trips) ? trips : insert_exact_number(&before, OP_MAXIMUM, trips, 0), -2);
    paired->name = "paired";
    pairs->operands.items[1] = loop->operands.items[0] = paired;
    pairs->operands.items[2] = insert_number(&before, trips->type.dtype, 2);
    place_op(&before, pairs);
    for (int i = 0; i < loop->results.count; i++)
        loop->operands.items[leading_operands(loop) + i] = result(pairs, i);
    info_of(backend, loop->regions[0]->arguments.items[0])->section = 0;
    FOR_EACH_OP (op, pairs->regions[0])
        if (is_machine(op, MACHINE_AWAIT)) {
            machine_of(op)->ring->min_stages = max_int(machine_of(op)->ring->min_stages, 2);
            machine_of(op)->ring->holds_two = true;
        }
}
