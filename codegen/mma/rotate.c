// Needs: operands placed, slots released. Leaves: in a loop whose last product depends on its first, the last
// put off until the next iteration has issued its first. The work between the two then runs while the tensor
// cores are busy, and warpgroups take turns to issue, so that one computes while another multiplies.
//
//   for i { A(i); work(i); B(i) }   becomes   A(0); work(0); for i from 1 { A(i); B(i - 1); work(i) } B(last)
//
// A lone product whose side the loop writes to shared memory is put off in the same way, with no A.
#include "codegen/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/passes.h"

typedef struct Rotation {
    Backend *backend;
    Op *loop, *first, *last;
    int position;      // of `last`'s result among the carried values
    OpList tail;       // `last` and the releases after it
    OpList late;       // operations that go after the work, since they need `last` to have finished
    ValueList pending; // the operands of `last` that the loop computes
} Rotation;

static bool is_in_body(const Rotation *rotation, const Value *value) {
    return value && defining_region(value) == rotation->loop->regions[0];
}

static bool holds(const OpList *ops, const Op *op) {
    for (int i = 0; i < ops->count; i++)
        if (ops->items[i] == op)
            return true;
    return false;
}

static bool is_late(const Rotation *rotation, const Value *value) {
    const Value *carried = carried_value(rotation->loop, rotation->position).argument;
    return value && (value == carried || holds(&rotation->late, value->op));
}

// Collects what depends on the previous iteration's last product. Only its next accumulator may.
static bool find_late_ops(Rotation *rotation) {
    Region *body = rotation->loop->regions[0];
    FOR_EACH_NESTED_OP (op, body) {
        bool depends = false;
        for (int i = 0; i < op->operands.count; i++)
            depends |= is_late(rotation, operand(op, i)) && !(op == rotation->last && i == MMA_ACC);
        if (!depends)
            continue;
        if (op->parent != body || !(opcode_has(op->code, OP_ELEMENTWISE) || is_view(op)))
            return false;
        VEC_PUSH(rotation->backend->arena, &rotation->late, op);
    }
    return true;
}

static bool is_alone(const Rotation *rotation) {
    return rotation->first == rotation->last;
}

// The last product's operands must stay where they are for one more iteration. On its own, it is worth
// putting off only if a barrier keeps the warpgroups from overlapping one another.
static bool can_be_put_off(const Rotation *rotation) {
    const Machine *product = machine_of(rotation->last);
    bool is_rewritten = false;
    for (int i = 0; i < product->reads.count; i++) {
        const Ring *ring = product->reads.items[i]->ring;
        bool alternates = ring && !ring->transfers.count;
        if (!ring || (!ring->by_producer && !(alternates && is_alone(rotation))) ||
            (ring->in_loop && ring->max_stages < 2))
            return false;
        is_rewritten |= alternates;
    }
    // Words that are read just as they are would land in the registers that the running product reads.
    Value *words = operand(rotation->last, MMA_LEFT);
    if (words && is_machine(look_through_views(operand(words->op, 0), NULL)->op, MACHINE_READ))
        return false;
    return is_alone(rotation) ? is_rewritten : is_in_body(rotation, words);
}

// Collects the last product, and what goes with it.
static bool find_tail(Rotation *rotation) {
    Arena *arena = rotation->backend->arena;
    Op *last = rotation->last;
    // The packed side goes last too, since ptxas gives it the registers that the product before it is
    // reading.
    if (is_in_body(rotation, operand(last, MMA_LEFT)))
        VEC_PUSH(arena, &rotation->late, operand(last, MMA_LEFT)->op);
    if (is_machine(last->previous, MACHINE_SYNC) && machine_of(last->previous)->ring)
        VEC_PUSH(arena, &rotation->late, last->previous);
    for (Op *op = last; op == last || is_machine(op, MACHINE_RELEASE); op = op->next)
        VEC_PUSH(arena, &rotation->tail, op);
    for (int i = 0; i < last->operands.count; i++)
        if (is_in_body(rotation, operand(last, i)))
            VEC_PUSH(arena, &rotation->pending, operand(last, i));
    // A later reader of the slot would have the release after it, out of reach.
    int awaited = 0;
    for (int i = MMA_LEFT_SLOT; i <= MMA_RIGHT_SLOT; i++)
        awaited += is_in_body(rotation, operand(last, i)) && is_machine(operand(last, i)->op, MACHINE_AWAIT);
    return rotation->tail.count == 1 + awaited;
}

static bool find_rotation(Rotation *rotation, const int *uses) {
    FOR_EACH_OP (op, rotation->loop->regions[0]) {
        if (!is_async_mma(op))
            continue;
        rotation->first = rotation->first ? rotation->first : op;
        rotation->last = op;
    }
    if (!rotation->last || uses[result(rotation->last, 0)->id] != 1 || !can_be_put_off(rotation))
        return false;
    for (rotation->position = 0; rotation->position < rotation->loop->results.count; rotation->position++)
        if (carried_value(rotation->loop, rotation->position).yielded == result(rotation->last, 0))
            return find_late_ops(rotation) && find_tail(rotation);
    return false;
}

// The state between iterations is the carried values, less the last product's, then the pending operands.
static ValueList state_after(const Rotation *rotation, const ValueMap *map) {
    const Op *yield = rotation->loop->regions[0]->last;
    Arena *arena = rotation->backend->arena;
    ValueList state = {0};
    for (int i = 0; i < yield->operands.count; i++)
        if (i != rotation->position)
            VEC_PUSH(arena, &state, mapped_value(map, operand(yield, i)));
    for (int i = 0; i < rotation->pending.count; i++)
        VEC_PUSH(arena, &state, mapped_value(map, rotation->pending.items[i]));
    return state;
}

// Issues the product that `state` left pending, and gives the carried values as the original loop has them.
static ValueList insert_tail(const Rotation *rotation, const Cursor *cursor, Value *const *state) {
    int others = rotation->loop->results.count - 1;
    ValueMap map = {0};
    for (int i = 0; i < rotation->pending.count; i++)
        map_value(cursor->kernel, &map, rotation->pending.items[i], state[others + i]);
    for (int i = 0; i < rotation->tail.count; i++)
        clone_op(cursor, rotation->tail.items[i], &map);
    ValueList carried = {0};
    for (int i = 0; i <= others; i++) {
        Value *value = i == rotation->position ? mapped_value(&map, result(rotation->last, 0)) : *state++;
        VEC_PUSH(rotation->backend->arena, &carried, value);
    }
    return carried;
}

static void take_turns(const Rotation *rotation, Op *first, const Cursor *after_last) {
    Backend *backend = rotation->backend;
    int groups = team_threads(backend->team) / WARPGROUP_THREADS;
    if (groups < 2)
        return;
    backend->takes_turns = true;
    Cursor before = cursor_before(backend->kernel, first);
    Op *take = insert_counted(&before, MACHINE_TAKE_TURN, FIRST_TURN_BARRIER, groups);
    // Any barrier that the products need must come before the turn, which the other warpgroups wait for.
    const Op *products[] = {rotation->first, rotation->last};
    for (int i = 0; i < COUNT_OF(products); i++)
        for (int j = 0; j < machine_of(products[i])->reads.count; j++)
            VEC_PUSH(backend->arena, &machine_of(take)->reads, machine_of(products[i])->reads.items[j]);
    insert_counted(after_last, MACHINE_PASS_TURN, FIRST_TURN_BARRIER, groups);
}

// Issues the pending product inside an iteration, whose accumulator it then is.
static Op *resume(const Rotation *rotation, const Cursor *cursor, Value *const *state, ValueMap *map) {
    Value *finished = insert_tail(rotation, cursor, state).items[rotation->position];
    map_value(cursor->kernel, map, carried_value(rotation->loop, rotation->position).argument, finished);
    return finished->op;
}

// One iteration up to its last product. `state` is NULL for the first, which has none pending.
static ValueList insert_head(const Rotation *rotation, const Cursor *cursor, Value *counter,
                             Value *const *state) {
    Kernel *kernel = cursor->kernel;
    const Region *body = rotation->loop->regions[0];
    ValueMap map = {0};
    map_value(kernel, &map, body->arguments.items[0], counter);
    for (int i = 0, next = 0; i < rotation->loop->results.count; i++) {
        Carried carried = carried_value(rotation->loop, i);
        if (!state || i != rotation->position)
            map_value(kernel, &map, carried.argument, state ? state[next++] : carried.initial);
    }
    if (state && is_alone(rotation))
        resume(rotation, cursor, state, &map);
    FOR_EACH_OP (op, body) {
        if (op == body->last || holds(&rotation->tail, op) || holds(&rotation->late, op))
            continue;
        Op *copy = clone_op(cursor, op, &map);
        if (state && op == rotation->first) {
            Cursor after_last = cursor_after(kernel, resume(rotation, cursor, state, &map));
            take_turns(rotation, copy, &after_last);
        }
    }
    for (int i = 0; i < rotation->late.count; i++)
        clone_op(cursor, rotation->late.items[i], &map);
    return state_after(rotation, &map);
}

static void yield_values(Kernel *kernel, Op *yield, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        add_operand(kernel, yield, values[i]);
}

static Op *insert_steady_loop(const Rotation *rotation, const Cursor *cursor, ValueList initial) {
    Kernel *kernel = cursor->kernel;
    const Op *loop = rotation->loop;
    Value *one = operand(loop, 2);
    Cursor inside = insert_for(cursor, one, operand(loop, 1), one);
    Op *steady = inside.region->owner;
    ValueList *arguments = &inside.region->arguments;
    arguments->items[0]->name = loop->regions[0]->arguments.items[0]->name;
    info_of(rotation->backend, arguments->items[0])->section = section_of(rotation->backend, loop);
    arguments->items[0]->facts = loop->regions[0]->arguments.items[0]->facts;
    for (int i = 0; i < initial.count; i++) {
        add_operand(kernel, steady, initial.items[i]);
        add_argument(kernel, inside.region, initial.items[i]->type)->name = initial.items[i]->name;
        add_result(kernel, steady, initial.items[i]->type);
    }
    ValueList next = insert_head(rotation, &inside, arguments->items[0], arguments->items + 1);
    yield_values(kernel, inside.before, next.items, next.count);
    return steady;
}

static void rotate(const Rotation *rotation) {
    Kernel *kernel = rotation->backend->kernel;
    Op *loop = rotation->loop;
    Cursor before = cursor_before(kernel, loop);
    Cursor inside = insert_if(&before, insert_binary(&before, OP_LT, operand(loop, 0), operand(loop, 1)));
    Op *guard = inside.region->owner;
    Op *steady =
        insert_steady_loop(rotation, &inside, insert_head(rotation, &inside, operand(loop, 0), NULL));
    ValueList final = insert_tail(rotation, &inside, steady->results.items);
    yield_values(kernel, inside.before, final.items, final.count);
    yield_values(kernel, guard->regions[1]->last, loop->operands.items + leading_operands(loop), final.count);
    for (int i = 0; i < final.count; i++) {
        add_result(kernel, guard, result(loop, i)->type)->facts = result(loop, i)->facts;
        supersede(result(loop, i), result(guard, i));
    }
    for (int i = 0; i < rotation->tail.count; i++) {
        Ring *ring = machine_of(rotation->tail.items[i])->ring;
        if (ring)
            ring->min_stages = max_int(ring->min_stages, 2);
    }
    remove_op(loop);
    apply_replacements(kernel->body);
}

static void open_and_close_turns(Backend *backend) {
    Region *consumers = computing_region(backend);
    int groups = team_threads(backend->team) / WARPGROUP_THREADS;
    Cursor start = cursor_at_start(backend->kernel, consumers),
           end = cursor_before(backend->kernel, consumers->last);
    insert_counted(&start, MACHINE_BEGIN_TURNS, FIRST_TURN_BARRIER, groups);
    insert_counted(&end, MACHINE_END_TURNS, FIRST_TURN_BARRIER, groups);
}

void rotate_mma_loops(Backend *backend) {
    if (!backend->has_roles)
        return;
    if (backend->tile_registers > register_budget(backend)) {
        report_schedule(backend, "mma_overlap", false, "the registers cannot hold two products at once");
        return;
    }
    const int *uses = count_uses(backend->kernel);
    VEC(Rotation) rotations = {0};
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        Rotation rotation = {.backend = backend, .loop = op};
        bool is_nested = rotations.count &&
                         region_contains(rotations.items[rotations.count - 1].loop->regions[0], op->parent);
        if (op->code == OP_FOR && !is_block_loop(backend, op) && !is_nested && find_rotation(&rotation, uses))
            VEC_PUSH(backend->arena, &rotations, rotation);
    }
    for (int i = 0; i < rotations.count; i++)
        rotate(&rotations.items[i]);
    if (backend->takes_turns)
        open_and_close_turns(backend);
    report_schedule(backend, "mma_overlap", rotations.count > 0,
                    rotations.count
                        ? "a loop's last product is issued in the next iteration, whose "
                          "other work runs meanwhile"
                        : "no loop has work between its products that the other warps could not overlap");
}
