// Needs: layouts assigned, slots released. Leaves: a wait before the first use of each wgmma's result, and
// each release after the wait for the wgmmas that read its slot. A loop that only accumulates keeps one
// iteration's products running while the next is issued.
#include "codegen/machine/build_ir.h"
#include "codegen/mma/passes.h"
#include "codegen/mma/plan.h"

typedef struct Flight {
    Backend *backend;
    const int *uses;
    OpList issued;   // products that may still be running, oldest first
    OpList releases; // of slots that they read
} Flight;

static bool reads_buffer(const Op *product, const Buffer *buffer) {
    const Machine *machine = machine_of(product);
    for (int i = 0; i < machine->reads.count; i++)
        if (machine->reads.items[i] == buffer)
            return true;
    return false;
}

static bool reads_ring(const Op *product, const Ring *ring) {
    const Machine *machine = machine_of(product);
    for (int i = 0; i < machine->reads.count; i++)
        if (machine->reads.items[i]->ring == ring)
            return true;
    return false;
}

// How many of the oldest products must finish before `release`, which also cannot pass an earlier one of its
// ring.
static int last_reader(const Flight *flight, const Op *release) {
    const Ring *ring = machine_of(release)->ring;
    int count = 0;
    for (int i = 0; i <= flight->releases.count; i++) {
        const Op *earlier = i < flight->releases.count ? flight->releases.items[i] : release;
        for (int k = count; k < flight->issued.count && machine_of(earlier)->ring == ring; k++)
            for (int matrix = MMA_LEFT_SLOT; matrix <= MMA_RIGHT_SLOT; matrix++)
                if (operand(flight->issued.items[k], matrix) == operand(earlier, 0))
                    count = k + 1;
        if (earlier == release)
            break;
    }
    return count;
}

// wgmmas of one shape may accumulate into the same registers back to back.
static bool continues(const Op *op, int index, const Op *earlier) {
    return index == MMA_ACC && is_async_mma(op) && operand(op, index) == result(earlier, 0) &&
           linear_equal(machine_of(op)->mma->acc.registers, machine_of(earlier)->mma->acc.registers) &&
           machine_of(op)->mma->used_columns == machine_of(earlier)->mma->used_columns;
}

// Whether `op` makes, or lets others make, the next iteration's operand in the place of the one that
// `product` reads.
static bool overwrites_operand(Backend *backend, const Op *op, const Op *product) {
    // ptxas gives words that a loop carries the registers of their successors, and merges equal ones.
    if (is_machine(op, MACHINE_PACK) || (op->results.count && info_of(backend, result(op, 0))->becomes_words))
        return operand(product, MMA_LEFT) && !operand(product, MMA_LEFT)->op;
    // In a loop that is unrolled, both iterations use a buffer that has only one slot.
    if (is_machine(op, MACHINE_WRITE) && !machine_of(op)->tile.buffer->ring)
        return reads_buffer(product, machine_of(op)->tile.buffer);
    return is_machine(op, MACHINE_SYNC) && machine_of(op)->ring && reads_ring(product, machine_of(op)->ring);
}

static bool uses_sums(const Op *op, int index, const Op *product) {
    const Value *value = behind_views(operand(op, index));
    return value && value->op == product;
}

// Registers would be overwritten by the next iteration. A slot that rotation has already kept for one
// iteration would be held for a third, which its ring may not have.
static bool operands_outlast_iteration(const Op *product) {
    for (int matrix = MMA_LEFT_SLOT; matrix <= MMA_RIGHT_SLOT; matrix++)
        if (operand(product, matrix) && operand(product, matrix)->region == product->parent)
            return false;
    return !operand(product, MMA_LEFT);
}

bool must_wait_for(Backend *backend, const Op *op, const Op *product) {
    // Only a product that just adds to a carried value may run on into the next iteration.
    if (op->code == OP_YIELD && op->parent == product->parent) {
        const Value *acc = behind_reshapes(operand(product, MMA_ACC));
        return !operands_outlast_iteration(product) || !acc || (acc->op && !is_async_mma(acc->op));
    }
    for (int i = 0; i < op->operands.count && !is_view(op); i++)
        if (uses_sums(op, i, product) && !continues(op, i, product))
            return true;
    return overwrites_operand(backend, op, product);
}

// The consumers may hold one slot of a ring while they wait for the next, if it has two.
static int needed_for_room(const Flight *flight, Ring *ring) {
    int held = 0, needed = 0;
    for (int i = flight->releases.count - 1; i >= 0; i--) {
        const Op *release = flight->releases.items[i];
        if (machine_of(release)->ring != ring)
            continue;
        if (++held == 1 && ring->max_stages > 1)
            ring->min_stages = max_int(ring->min_stages, 2);
        else
            needed = max_int(needed, last_reader(flight, release));
    }
    return needed;
}

// How many of the oldest products must have finished before `op` itself, apart from its regions, can run.
static int needed_by_one(const Flight *flight, const Op *op, bool is_nested) {
    if (is_nested ? is_mma_with(op, MMA_WGMMA) || is_machine(op, MACHINE_AWAIT)
                  : is_mma_with(op, MMA_WGMMA) && !is_async_mma(op))
        return flight->issued.count;
    int needed = is_machine(op, MACHINE_AWAIT) ? needed_for_room(flight, machine_of(op)->ring) : 0;
    for (int k = needed; k < flight->issued.count; k++) {
        const Op *product = flight->issued.items[k];
        // Sums that have another user as well are copied before they are added to.
        if (must_wait_for(flight->backend, op, product) ||
            (is_async_mma(op) && uses_sums(op, MMA_ACC, product) && flight->uses[result(product, 0)->id] > 1))
            needed = k + 1;
    }
    return needed;
}

static int needed_by(const Flight *flight, const Op *op) {
    if (op->code == OP_YIELD)
        return flight->issued.count;
    int needed = needed_by_one(flight, op, false);
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r] && flight->issued.count; r++)
        FOR_EACH_NESTED_OP (inner, op->regions[r])
            needed = max_int(needed, needed_by_one(flight, inner, true));
    return needed;
}

static Op *insert_wait(const Cursor *cursor, int pending) {
    Op *wait = insert_machine(cursor, MACHINE_MMA_WAIT, 0, NULL);
    machine_of(wait)->pending = pending;
    return wait;
}

static void add_finished(Backend *backend, Op *wait, const Op *product, Value *sums) {
    if (sums)
        add_operand(backend->kernel, wait, sums);
    for (int i = 0; i < machine_of(product)->reads.count; i++)
        VEC_PUSH(backend->arena, &machine_of(wait)->reads, machine_of(product)->reads.items[i]);
}

static bool is_continued(const Flight *flight, int index) {
    for (int later = index + 1; later < flight->issued.count; later++)
        if (operand(flight->issued.items[later], MMA_ACC) == result(flight->issued.items[index], 0))
            return true;
    return false;
}

static void finish_oldest(Flight *flight, Op *before, int count) {
    Cursor cursor = cursor_before(flight->backend->kernel, before);
    Op *wait = insert_wait(&cursor, flight->issued.count - count);
    for (int i = 0; i < count; i++) {
        const Op *product = flight->issued.items[i];
        add_finished(flight->backend, wait, product, is_continued(flight, i) ? NULL : result(product, 0));
    }
    flight->issued.items += count;
    flight->issued.count -= count;
    flight->issued.capacity -= count;
    OpList held = flight->releases;
    flight->releases.count = 0;
    for (int i = 0; i < held.count; i++) {
        if (last_reader(flight, held.items[i]))
            flight->releases.items[flight->releases.count++] = held.items[i];
        else
            place_op(&cursor, held.items[i]);
    }
}

// The carried value that a chain of products ending in `product` starts from and returns to, or -1.
static int carried_position(const Flight *flight, const Op *product, const Region *body) {
    Value *value = result(product, 0), *start = value;
    while (flight->uses[start->id] == 1 && (is_async_mma(start->op) || is_defined_by(start, OP_RESHAPE))) {
        start = operand(start->op, start->op->code == OP_RESHAPE ? 0 : MMA_ACC);
        if (!start)
            return -1;
    }
    if (start->region != body || flight->uses[start->id] != 1)
        return -1;
    Value *next = operand(body->last, start->index - 1);
    bool returns = behind_reshapes(next) == value && flight->uses[next->id] == 1;
    const Layout *carried = layout_of(flight->backend, start);
    return returns && linear_equal(carried->registers, machine_of(product)->mma->acc.registers)
               ? start->index - 1
               : -1;
}

static bool can_run_on(const Flight *flight, const Region *body) {
    if (!body->owner || body->owner->code != OP_FOR || is_block_loop(flight->backend, body->owner))
        return false;
    for (int i = 0; i < flight->issued.count; i++) {
        const Op *product = flight->issued.items[i];
        const Machine *machine = machine_of(product);
        if (!operands_outlast_iteration(product) ||
            (!is_continued(flight, i) && carried_position(flight, product, body) < 0))
            return false;
        for (int j = 0; j < machine->reads.count; j++) {
            const Ring *ring = machine->reads.items[j]->ring;
            // A loop that holds two slots already would need a third.
            if (!ring || !ring->by_producer || (ring->in_loop && ring->max_stages < 2) ||
                ring->further_takes || ring->holds_two)
                return false;
        }
    }
    return true;
}

static void release_if_after(const Flight *flight, const Cursor *cursor, Value *first, Value *reached) {
    Cursor inside = *cursor;
    // With no branch after a loop's last wait, ptxas can take a use of the sums to come before it, and
    // serialize.
    if (is_defined_by(first, OP_CONSTANT) && reached->facts.bounded &&
        reached->facts.lowest > (int64_t)first->op->bits)
        insert_primitive(cursor, MACHINE_END_BLOCK, NULL);
    else
        inside = insert_if(cursor, insert_binary(cursor, OP_LT, first, reached));
    ValueMap none = {0};
    for (int i = 0; i < flight->releases.count; i++)
        clone_op(&inside, flight->releases.items[i], &none)->operands.items[0] = NULL;
}

// Each iteration waits for the one before it, and releases that one's slots.
static void run_on(const Flight *flight, Region *body) {
    Backend *backend = flight->backend;
    Op *loop = body->owner;
    Cursor end = cursor_before(backend->kernel, body->last), after = cursor_after(backend->kernel, loop);
    insert_wait(&end, flight->issued.count);
    release_if_after(flight, &end, operand(loop, 0), body->arguments.items[0]);
    Op *wait = insert_wait(&after, 0);
    for (int i = 0; i < flight->issued.count; i++) {
        Op *product = flight->issued.items[i];
        own_machine(backend->kernel, product)->runs_on = true;
        add_finished(backend, wait, product,
                     is_continued(flight, i) ? NULL : result(loop, carried_position(flight, product, body)));
    }
    release_if_after(flight, &after, operand(loop, 0), operand(loop, 1));
    for (int i = 0; i < flight->releases.count; i++) {
        Ring *ring = machine_of(flight->releases.items[i])->ring;
        ring->min_stages = max_int(ring->min_stages, 2);
    }
}

// For the sums that a loop carries and `op` reads while a product runs, as in a recurrence: see
// `hidden_zero`.
static void hide_starting_zeros(Backend *backend, const Op *op) {
    Op *loop = op->parent->owner;
    for (int i = 0; loop && is_loop(loop) && i < op->operands.count; i++) {
        const Value *value = behind_views(operand(op, i));
        int index = value && value->region == op->parent ? value->index - leading_arguments(loop) : -1;
        Carried carried = index < 0 ? (Carried){0} : carried_value(loop, index);
        if (index < 0 || !is_async_mma(behind_views(carried.yielded)->op) || !is_zero_tile(carried.initial))
            continue;
        Cursor cursor = cursor_before(backend->kernel, loop);
        Value *zero = insert_unary(&cursor, OP_BITCAST, scalar_type(value->type.dtype),
                                   insert_query(&cursor, MACHINE_HIDDEN_ZERO, NULL));
        Value *start = insert_broadcast(&cursor, zero, value->type);
        set_layout(backend, start, *layout_of(backend, carried.initial));
        loop->operands.items[leading_operands(loop) + index] = start;
    }
}

static void place_waits_in(Backend *backend, Region *region, const int *uses) {
    Flight flight = {.backend = backend, .uses = uses};
    for (Op *op = region->first, *next; op; op = next) {
        next = op->next;
        if (is_machine(op, MACHINE_RELEASE) && last_reader(&flight, op)) {
            remove_op(op);
            VEC_PUSH(backend->arena, &flight.releases, op);
            continue;
        }
        int needed = needed_by(&flight, op);
        if (is_async_mma(op) && flight.issued.count == MAX_IN_FLIGHT)
            needed = max_int(needed, MAX_IN_FLIGHT / 2);
        if (needed && op->code == OP_YIELD && can_run_on(&flight, region))
            run_on(&flight, region);
        else if (needed)
            finish_oldest(&flight, op, needed);
        if (is_async_mma(op))
            VEC_PUSH(backend->arena, &flight.issued, op);
        else if (flight.issued.count && op->code != OP_YIELD && !is_view(op))
            hide_starting_zeros(backend, op);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            place_waits_in(backend, op->regions[r], uses);
    }
}

void place_mma_waits(Backend *backend) {
    place_waits_in(backend, backend->kernel->body, count_uses(backend->kernel));
}
