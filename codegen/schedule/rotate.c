#include "codegen/schedule/rotate.h"

#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/dependences.h"

static bool in_tail(const Rotation *rotation, const Op *op) {
    for (int i = 0; i < rotation->tail.count; i++)
        if (rotation->tail.items[i] == op)
            return true;
    return false;
}

static bool is_used_by_tail(const Rotation *rotation, const Value *value) {
    for (int i = 0; i < rotation->tail.count; i++)
        for (int j = 0; j < rotation->tail.items[i]->operands.count; j++)
            if (operand(rotation->tail.items[i], j) == value)
                return true;
    return false;
}

static bool is_yielded(const Op *loop, const Value *value) {
    for (int i = 0; i < loop->results.count; i++)
        if (carried_value(loop, i).yielded == value)
            return true;
    return false;
}

// Its operands must stay where they are for one more iteration: in a slot that the producer leaves alone, or
// in one of two that the consumers write in turn.
static bool can_be_put_off(const Op *product) {
    const Machine *machine = machine_of(product);
    for (int i = 0; i < machine->reads.count; i++) {
        const Ring *ring = machine->reads.items[i]->ring;
        if (!ring || (!ring->by_producer && ring->transfers.count) || (ring->in_loop && ring->max_stages < 2))
            return false;
    }
    // Words that are read just as they are would land in the registers that the running product reads.
    const Value *words = operand(product, MMA_LEFT);
    return !words || (words->op->parent == product->parent &&
                      !is_machine(look_through_views(operand(words->op, 0), NULL)->op, MACHINE_READ));
}

static void cut_at_sums(Rotation *rotation, const int *uses) {
    Arena *arena = rotation->backend->arena;
    const Region *body = rotation->loop->regions[0];
    for (Op *op = body->last; op; op = op->previous)
        if (is_async_mma(op) && uses[result(op, 0)->id] == 1 && can_be_put_off(op) &&
            (is_yielded(rotation->loop, result(op, 0)) || is_used_by_tail(rotation, result(op, 0))))
            VEC_PUSH(arena, &rotation->tail, op);
    OpList ordered = {0};
    FOR_EACH_OP (op, body)
        if (in_tail(rotation, op) ||
            (is_machine(op, MACHINE_RELEASE) && is_used_by_tail(rotation, operand(op, 0))))
            VEC_PUSH(arena, &ordered, op);
    rotation->tail = ordered;
}

static bool is_costly_on_sums(const Graph *graph, int index) {
    const Op *op = graph->nodes[index].op;
    for (int i = 0; i < index && opcode_has(op->code, OP_COSTLY) && op->operands.count == 1; i++)
        if (is_async_mma(graph->nodes[i].op) && has_node(&graph->nodes[index].ancestors, i) &&
            type_size(result(graph->nodes[i].op, 0)->type) == type_size(result(op, 0)->type))
            return true;
    return false;
}

static bool can_be_in_tail(const Op *op) {
    if (op->code != OP_MACHINE)
        return opcode_has(op->code, OP_ELEMENTWISE) || is_view(op);
    return is_async_mma(op) ? can_be_put_off(op)
                            : machine_has(op, IN_REGISTERS_ONLY) || is_machine(op, MACHINE_PACK) ||
                                  is_machine(op, MACHINE_RELEASE);
}

static void cut_at_function(Rotation *rotation) {
    Graph graph;
    if (!build_graph(rotation->backend, rotation->loop->regions[0], &graph))
        return;
    int first = 0;
    while (first < graph.count && !is_costly_on_sums(&graph, first))
        first++;
    for (int i = first; i < graph.count; i++) {
        if (i > first && !has_node(&graph.nodes[i].ancestors, first))
            continue;
        if (!can_be_in_tail(graph.nodes[i].op)) {
            rotation->tail.count = 0;
            return;
        }
        VEC_PUSH(rotation->backend->arena, &rotation->tail, graph.nodes[i].op);
    }
}

static void add_pending(Rotation *rotation, Value *value) {
    if (!value || defining_region(value) != rotation->loop->regions[0] || in_tail(rotation, value->op))
        return;
    for (int i = 0; i < rotation->pending.count; i++)
        if (rotation->pending.items[i] == value)
            return;
    VEC_PUSH(rotation->backend->arena, &rotation->pending, value);
}

// Slots go back in the order in which they came, so a ring's releases are all put off or none is.
static bool splits_releases(const Rotation *rotation) {
    FOR_EACH_NESTED_OP (op, rotation->loop->regions[0])
        for (int i = 0; i < rotation->tail.count && is_machine(op, MACHINE_RELEASE); i++)
            if (is_machine(rotation->tail.items[i], MACHINE_RELEASE) && op != rotation->tail.items[i] &&
                machine_of(op)->ring == machine_of(rotation->tail.items[i])->ring)
                return true;
    return false;
}

static bool is_put_off(const Rotation *rotation, int carried) {
    return in_tail(rotation, carried_value(rotation->loop, carried).yielded->op);
}

// The state between iterations is the carried values, less those that the tail gives, then the pending ones.
static ValueList state_of(const Rotation *rotation, const ValueMap *map) {
    Arena *arena = rotation->backend->arena;
    ValueList state = {0};
    for (int i = 0; i < rotation->loop->results.count; i++)
        if (!is_put_off(rotation, i))
            VEC_PUSH(arena, &state, mapped_value(map, carried_value(rotation->loop, i).yielded));
    for (int i = 0; i < rotation->pending.count; i++)
        VEC_PUSH(arena, &state, mapped_value(map, rotation->pending.items[i]));
    return state;
}

// Finishes the iteration that left `state`, and gives the carried values as the original loop has them.
static ValueList insert_tail(const Rotation *rotation, const Cursor *cursor, ValueList state) {
    Backend *backend = rotation->backend;
    ValueMap map = {0};
    for (int i = 0; i < rotation->pending.count; i++)
        map_value(cursor->kernel, &map, rotation->pending.items[i],
                  state.items[state.count - rotation->pending.count + i]);
    for (int i = 0; i < rotation->tail.count; i++)
        clone_with_info(backend, cursor, rotation->tail.items[i], &map);
    ValueList carried = {0};
    for (int i = 0, next = 0; i < rotation->loop->results.count; i++)
        VEC_PUSH(backend->arena, &carried,
                 is_put_off(rotation, i) ? mapped_value(&map, carried_value(rotation->loop, i).yielded)
                                         : state.items[next++]);
    return carried;
}

// Starts iteration `counter` from the values that the loop carries into it, and gives the state.
static ValueList insert_head(const Rotation *rotation, const Cursor *cursor, Value *counter,
                             Value *const *carried) {
    const Region *body = rotation->loop->regions[0];
    ValueMap map = {0};
    for (int i = 0; i < body->arguments.count; i++)
        map_value(cursor->kernel, &map, body->arguments.items[i], i ? carried[i - 1] : counter);
    for (const Op *op = body->first; op != body->last; op = op->next)
        if (!in_tail(rotation, op))
            clone_with_info(rotation->backend, cursor, op, &map);
    return state_of(rotation, &map);
}

static void add_operands(Kernel *kernel, Op *op, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        add_operand(kernel, op, values[i]);
}

static void build_steady_loop(Rotation *rotation) {
    Backend *backend = rotation->backend;
    Kernel *kernel = backend->kernel;
    Op *loop = rotation->loop;
    Cursor before = cursor_before(kernel, loop);
    Cursor inside = insert_for(&before, operand(loop, 2), operand(loop, 1), operand(loop, 2));
    Value *counter = inside.region->arguments.items[0];
    copy_info(backend, loop->regions[0]->arguments.items[0], counter);
    rotation->steady = inside.region->owner;
    ValueList state = state_of(rotation, &(ValueMap){0});
    for (int i = 0, carried = 0; i < state.count; i++, carried++) {
        while (carried < loop->results.count && is_put_off(rotation, carried))
            carried++;
        const Value *like =
            carried < loop->results.count ? carried_value(loop, carried).argument : state.items[i];
        copy_info(backend, like, add_result(kernel, rotation->steady, like->type));
        copy_info(backend, like, state.items[i] = add_argument(kernel, inside.region, like->type));
    }
    ValueList carried = insert_tail(rotation, &inside, state);
    for (Op *op = inside.region->first; op != inside.before; op = op->next)
        VEC_PUSH(backend->arena, &rotation->steady_tail, op);
    state = insert_head(rotation, &inside, counter, carried.items);
    add_operands(kernel, inside.before, state.items, state.count);
}

bool propose_rotation(Rotation *rotation, Backend *backend, Op *loop, Cut cut, const int *uses) {
    *rotation = (Rotation){backend, loop, cut, .steady = NULL};
    if (cut == CUT_AT_SUMS)
        cut_at_sums(rotation, uses);
    else
        cut_at_function(rotation);
    if (!rotation->tail.count || splits_releases(rotation))
        return false;
    for (int i = 0; i < rotation->tail.count; i++)
        for (int j = 0; j < rotation->tail.items[i]->operands.count; j++)
            add_pending(rotation, operand(rotation->tail.items[i], j));
    build_steady_loop(rotation);
    return true;
}

// A slot that the head reads as well is held for nearly two iterations.
static void hold_slot(const Rotation *rotation, const Op *release) {
    Ring *ring = machine_of(release)->ring;
    ring->min_stages = max_int(ring->min_stages, 2);
    FOR_EACH_NESTED_OP (op, rotation->loop->regions[0])
        for (int i = 0; i < op->operands.count && !in_tail(rotation, op) && op->code == OP_MACHINE; i++)
            ring->holds_two |= operand(op, i) == operand(release, 0) && !machine_of(op)->writes.count;
}

// The tail's product, if there is no more to it than that and releases, and skipping it leaves a carried
// value as it was. ptxas serializes a product under a branch unless it is the last of its iteration.
static const Op *skippable_product(const Rotation *rotation) {
    const Op *product = rotation->tail.items[0];
    for (int i = 1; i < rotation->tail.count; i++)
        if (!is_machine(rotation->tail.items[i], MACHINE_RELEASE))
            return NULL;
    for (const Op *op = rotation->steady_tail.items[0]->next; op; op = op->next)
        if (is_async_mma(op) || (is_control(op) && strongest_mma(op->regions[0]) >= 0))
            return NULL;
    // A head with no product is short, and a lone product was measured to lose by the branch.
    bool follows_product = false;
    for (const Op *op = rotation->steady_tail.items[0]->previous; op; op = op->previous)
        follows_product |= is_async_mma(op);
    const Value *sums = follows_product && is_async_mma(product) ? operand(product, MMA_ACC) : NULL;
    return sums && defining_region(sums) == rotation->loop->regions[0] ? product : NULL;
}

static Value *insert_zero_like(Backend *backend, const Cursor *cursor, const Value *like) {
    Value *zero = insert_splat(cursor, insert_constant(cursor, like->type.dtype, 0), like->type);
    set_layout(backend, zero, *layout_of(backend, like));
    return zero;
}

// The product's sums start as the carried value does, and what else it would read is zero.
static void add_first_state(const Rotation *rotation, const Cursor *cursor, const Op *product) {
    Op *steady = rotation->steady;
    Value *sums = NULL;
    for (int i = 0; i < rotation->loop->results.count; i++) {
        Value *initial = carried_value(rotation->loop, i).initial;
        if (is_put_off(rotation, i))
            sums = initial;
        else
            add_operand(cursor->kernel, steady, initial);
    }
    for (int i = 0; i < rotation->pending.count; i++) {
        const Value *pending = rotation->pending.items[i];
        add_operand(cursor->kernel, steady,
                    pending == operand(product, MMA_ACC)
                        ? sums
                        : insert_zero_like(rotation->backend, cursor, pending));
    }
}

// This spares a second copy of the head, and with it nearly a third of the time to compile attention.
static void skip_first_tail(const Rotation *rotation, const Op *product) {
    Kernel *kernel = rotation->backend->kernel;
    Op *loop = rotation->loop, *steady = rotation->steady;
    Region *body = steady->regions[0];
    Cursor before = cursor_before(kernel, loop), start = cursor_at_start(kernel, body);
    add_first_state(rotation, &before, product);
    steady->operands.items[0] = operand(loop, 0);
    place_op(&before, steady);
    Value *has_last = insert_binary(&start, OP_LT, operand(loop, 0), body->arguments.items[0]);
    has_last->name = "has_pending";
    for (int i = 0; i < rotation->steady_tail.count; i++)
        add_operand(kernel, rotation->steady_tail.items[i], has_last);
    Value *trips = operand(loop, 1), *has_run = NULL;
    if (!trips->facts.bounded || trips->facts.lowest < 1) {
        has_run = insert_binary(&before, OP_LT, operand(loop, 0), trips);
        has_run->name = "has_pending";
    }
    const Op *last = loop->previous;
    ValueList final = insert_tail(rotation, &before, steady->results);
    for (Op *op = last->next; op != loop; op = op->next) {
        add_operand(kernel, op, has_run);
        own_machine(kernel, op)->ends_rotation = true;
    }
    for (int i = 0; i < final.count; i++)
        supersede(result(loop, i), final.items[i]);
}

static void peel_first_head(const Rotation *rotation) {
    Backend *backend = rotation->backend;
    Kernel *kernel = backend->kernel;
    Op *loop = rotation->loop;
    Value *const *initial = loop->operands.items + leading_operands(loop);
    Cursor before = cursor_before(kernel, loop);
    Cursor inside = insert_if(&before, insert_binary(&before, OP_LT, operand(loop, 0), operand(loop, 1)));
    Op *guard = inside.region->owner;
    ValueList state = insert_head(rotation, &inside, operand(loop, 0), initial);
    add_operands(kernel, rotation->steady, state.items, state.count);
    place_op(&inside, rotation->steady);
    ValueList final = insert_tail(rotation, &inside, rotation->steady->results);
    add_operands(kernel, inside.before, final.items, final.count);
    add_operands(kernel, guard->regions[1]->last, initial, final.count);
    for (int i = 0; i < final.count; i++) {
        copy_info(backend, result(loop, i), add_result(kernel, guard, result(loop, i)->type));
        supersede(result(loop, i), result(guard, i));
    }
}

void carry_out_rotation(const Rotation *rotation) {
    Region *around = rotation->loop->parent;
    const Op *product = skippable_product(rotation);
    if (product)
        skip_first_tail(rotation, product);
    else
        peel_first_head(rotation);
    for (int i = 0; i < rotation->tail.count; i++)
        if (is_machine(rotation->tail.items[i], MACHINE_RELEASE))
            hold_slot(rotation, rotation->tail.items[i]);
    remove_op(rotation->loop);
    apply_replacements(around);
}
