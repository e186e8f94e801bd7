// Rings that are filled by the warps that read them.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/slice.h"
#include "codegen/schedule/rings.h"

// Makes what this thread copied, up to where `wait` says, visible to the team.
static void insert_landing(Backend *backend, const Cursor *cursor, Ring *ring, MachineKind wait) {
    if (uses_path(ring, COPY_LDGSTS))
        insert_primitive(cursor, wait, ring);
    if (needs_proxy_fence(backend, ring))
        insert_primitive(cursor, MACHINE_FENCE_ASYNC, NULL);
    insert_sync(backend, cursor);
}

static void insert_commit(const Cursor *cursor, Ring *ring) {
    if (uses_path(ring, COPY_LDGSTS))
        insert_primitive(cursor, MACHINE_LDGSTS_COMMIT, ring);
}

static void insert_whole_fill(Backend *backend, const Cursor *cursor, Ring *ring, ValueMap *map,
                              Value *slot) {
    insert_register_loads(backend, cursor, ring, map);
    insert_async_copies(backend, cursor, ring, map, slot);
    insert_register_writes(cursor, ring, map, slot);
}

// Whether the team may still be reading the ring from an earlier pass over `op`.
static bool comes_round_again(const Backend *backend, const Op *op) {
    return backend->blocks.loop || enclosing_loop(backend, op);
}

Value *fill_in_place(Backend *backend, Ring *ring) {
    Op *first = ring->transfers.items[0]->load;
    Cursor cursor = cursor_before(backend->kernel, first);
    if (comes_round_again(backend, first))
        insert_sync(backend, &cursor);
    insert_whole_fill(backend, &cursor, ring, &(ValueMap){0}, NULL);
    insert_commit(&cursor, ring);
    if (uses_path(ring, COPY_LDGSTS) || uses_path(ring, COPY_LDG_STS))
        insert_landing(backend, &cursor, ring, MACHINE_LDGSTS_WAIT);
    if (ring->full_arrivals)
        insert_primitive(&cursor, MACHINE_AWAIT_ONLY, ring);
    return NULL;
}

bool can_fill_ahead(Backend *backend, const Op *load) {
    const Op *loop = load->parent->owner;
    return backend->kernel->hints.stages != 1 && loop && loop->code == OP_FOR &&
           !is_block_loop(backend, loop) && info_of(backend, result(load, 0))->is_early &&
           !slice_of(backend, load->parent, load).is_blocked && may_use(backend, ALLOW_PREFETCH);
}

// Works out the operands of the ring's loads for iteration `counter`.
static ValueMap insert_inputs(const Slice *inputs, const Cursor *cursor, Value *counter) {
    ValueMap map = {0};
    map_value(cursor->kernel, &map, inputs->scope->arguments.items[0], counter);
    clone_slice(inputs, cursor, &map, NULL, NULL);
    return map;
}

static Value *insert_slot(const Cursor *cursor, Ring *ring, MachineKind kind) {
    Value *slot = insert_query(cursor, kind, ring);
    slot->name = "free_slot";
    return slot;
}

static Value *insert_lead(const Cursor *cursor, Ring *ring, DType dtype) {
    return add_result(cursor->kernel, insert_primitive(cursor, MACHINE_LEAD, ring), scalar_type(dtype));
}

static void insert_prologue(Backend *backend, Ring *ring, Op *loop, const Slice *inputs) {
    Cursor before = cursor_before(backend->kernel, loop);
    Value *trips = operand(loop, 1);
    if (comes_round_again(backend, loop))
        insert_sync(backend, &before);
    Cursor inside = insert_for(&before, operand(loop, 0), insert_lead(&before, ring, trips->type.dtype),
                               operand(loop, 2));
    Value *counter = inside.region->arguments.items[0];
    counter->name = "ahead";
    Cursor exists = insert_if(&inside, insert_binary(&inside, OP_LT, counter, trips));
    ValueMap map = insert_inputs(inputs, &exists, counter);
    insert_whole_fill(backend, &exists, ring, &map, insert_slot(&exists, ring, MACHINE_TAKE_SLOT));
    insert_commit(&inside, ring);
}

// Each iteration waits for its own tiles, then refills the slot that the one before it used. Ordinary loads
// are written at its end, so that they are in flight during its work.
Value *fill_ahead(Backend *backend, Ring *ring, Op *loop) {
    Kernel *kernel = backend->kernel;
    Region *body = loop->regions[0];
    Slice inputs = new_slice(backend, body);
    for (int i = 0; i < ring->transfers.count; i++)
        slice_add_inputs(&inputs, ring->transfers.items[i]->load);
    insert_prologue(backend, ring, loop, &inputs);

    Cursor start = cursor_at_start(kernel, body), end = cursor_before(kernel, body->last);
    Value *counter = body->arguments.items[0];
    insert_landing(backend, &start, ring, MACHINE_LDGSTS_WAIT_OLDEST);
    Value *lead = insert_lead(&start, ring, counter->type.dtype);
    Value *left =
        insert_exact_number(&start, OP_SUB, insert_exact(&start, OP_SUB, operand(loop, 1), counter), 1);
    Value *exists = insert_binary(&start, OP_LE, lead, left);
    exists->name = "has_more";
    // Near the end this repeats the last iteration, which keeps the facts about the counter true.
    Value *ahead = insert_exact(&start, OP_ADD, counter, insert_exact(&start, OP_MINIMUM, lead, left));
    ahead->name = "ahead";
    ahead->facts = counter->facts;
    ValueMap map = insert_inputs(&inputs, &start, ahead);
    Value *slot = insert_slot(&start, ring, MACHINE_PEEK_SLOT);
    insert_register_loads(backend, &start, ring, &map);
    Cursor copying = insert_if(&start, exists), writing = insert_if(&end, exists);
    insert_async_copies(backend, &copying, ring, &map, slot);
    insert_commit(&start, ring);
    insert_register_writes(&writing, ring, &map, slot);
    insert_primitive(uses_path(ring, COPY_LDG_STS) ? &writing : &copying, MACHINE_PASS_SLOT, ring);
    return insert_await(backend, ring);
}
