// Needs: the producer's code, and slots released. Leaves: in a plan with two teams, the consumers taking
// alternate blocks. A team has the rings and the tensor cores to itself up to the end of its last loop, and
// then hands them to the other, whose products hide its epilogue.
#include "codegen/machine/build_ir.h"
#include "codegen/schedule/passes.h"

static bool awaits_producer(const Op *op) {
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
        FOR_EACH_NESTED_OP (inner, op->regions[r])
            if (is_machine(inner, MACHINE_AWAIT))
                return true;
    return is_machine(op, MACHINE_AWAIT);
}

// The last loop that takes slots, if all that follows it takes one slot for each block, from a ring of its
// own.
static Op *last_loop(const Backend *backend) {
    Op *op = backend->blocks.loop->regions[0]->last;
    while (op && (!awaits_producer(op) || (is_machine(op, MACHINE_AWAIT) && !machine_of(op)->ring->in_loop)))
        op = op->previous;
    return op && is_loop(op) ? op : NULL;
}

static bool can_alternate(const Backend *backend) {
    if (!backend->blocks.loop || backend->blocks.loop->parent != computing_region(backend) ||
        team_threads(backend->team) != WARPGROUP_THREADS || backend->survey.acquires)
        return false;
    for (int i = 0; i < backend->rings.count; i++)
        if (!backend->rings.items[i]->by_producer)
            return false;
    return last_loop(backend);
}

// Epilogues run side by side, so each of their rings has a slot for each team, which steps over the other's.
static void divide_epilogue_rings(Backend *backend, const Cursor *before) {
    for (Op *op = last_loop(backend); op; op = op->next) {
        if (!is_machine(op, MACHINE_AWAIT))
            continue;
        Ring *ring = machine_of(op)->ring;
        ring->is_divided = true;
        ring->min_stages = ring->max_stages = 2;
        Value *is_second = insert_binary(before, OP_NE, insert_query(before, MACHINE_TEAM, NULL),
                                         insert_number(before, DTYPE_U32, 0));
        Cursor second = insert_if(before, is_second), end = cursor_before(backend->kernel, op->parent->last);
        insert_primitive(&second, MACHINE_SKIP_SLOT, ring);
        insert_primitive(&end, MACHINE_SKIP_SLOT, ring);
    }
}

// Where each ring has got to passes through shared memory, since the other team's path may depend on data.
static void insert_for_each_ring(Backend *backend, const Cursor *cursor, MachineKind kind, Buffer *places) {
    for (int i = 0; i < backend->rings.count; i++) {
        if (backend->rings.items[i]->is_divided)
            continue;
        Machine *machine = machine_of(insert_primitive(cursor, kind, backend->rings.items[i]));
        machine->tile.buffer = places;
        machine->counts[0] = 2 * i * (int)sizeof(uint32_t);
    }
}

void alternate_teams(Backend *backend) {
    if (backend->plan.teams == 1)
        return;
    Kernel *kernel = backend->kernel;
    if (!can_alternate(backend)) {
        refuse(backend, kernel->pos, "two teams cannot take turns at this kernel");
        return;
    }
    Op *loop = backend->blocks.loop;
    Value *first = operand(loop, 0), *step = operand(loop, 2), *work = loop->regions[0]->arguments.items[0];
    Cursor before = cursor_before(kernel, loop), start = cursor_at_start(kernel, loop->regions[0]);
    Cursor end = cursor_after(kernel, last_loop(backend));
    loop->operands.items[0] =
        insert_exact(&before, OP_ADD, first,
                     insert_exact(&before, OP_MUL, insert_query(&before, MACHINE_TEAM, NULL), step));
    loop->operands.items[2] = insert_exact_number(&before, OP_MUL, step, 2);

    divide_epilogue_rings(backend, &before);
    Buffer *places = new_buffer(backend, "ring_places", loop->pos,
                                2 * backend->rings.count * (int)sizeof(uint32_t), VECTOR_BYTES);
    places->is_common = true;
    places->lifetime = LIVES_THROUGHOUT;
    Cursor taking = insert_if(&start, insert_binary(&start, OP_NE, work, first));
    insert_counted(&taking, MACHINE_TAKE_RINGS, FIRST_TURN_BARRIER, 0);
    insert_for_each_ring(backend, &taking, MACHINE_RESUME_RING, places);
    Cursor passing =
        insert_if(&end, insert_binary(&end, OP_LT, insert_exact(&end, OP_ADD, work, step), operand(loop, 1)));
    insert_for_each_ring(backend, &passing, MACHINE_LEAVE_RING, places);
    insert_counted(&passing, MACHINE_PASS_RINGS, FIRST_TURN_BARRIER, 0);
    report_schedule(
        backend, "ping_pong", true,
        "two warpgroups take alternate blocks, so that one multiplies during the other's epilogue");
}
