// Warp specialization. A producer warpgroup runs a copy of the kernel's control flow and addressing, and
// fills each ring as soon as a slot is free. The other warps only wait, compute and release.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/slice.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"
#include "codegen/schedule/rings.h"

static bool producer_can_fetch(Backend *backend, const Transfer *transfer) {
    return transfer->path != COPY_LDG_STS && info_of(backend, result(transfer->load, 0))->is_early &&
           !slice_of(backend, backend->kernel->body, transfer->load).is_blocked;
}

static const char *specialization_obstacle(Backend *backend) {
    // Without a producer, all the warps of a large block stall together after each of its barriers.
    bool fills_multiprocessor =
        backend->hardware.has_wgmma && strongest_mma(backend->kernel->body) == MMA_SYNC &&
        team_threads(backend->team) > WARPGROUP_THREADS && backend->sizing.occupancy == 1;
    if (!backend->uses_wgmma && !fills_multiprocessor)
        return "only wgmma, or mma.sync in one large block on sm_90a, gains from warps that do nothing but "
               "load";
    if (!may_use(backend, ALLOW_SPECIALIZATION))
        return "shared memory has no room for buffers that last the whole kernel";
    if (1 << backend->team.warp_bits == MAX_WARPS)
        return "the block has no room for more warps";
    bool fetches_any = false;
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        bool fetches = producer_can_fetch(backend, transfer);
        if (!fetches && transfer->feeds_mma && can_fill_ahead(backend, transfer->load))
            return "an operand needs ordinary loads, which take all warps";
        fetches_any |= fetches;
    }
    return fetches_any ? NULL : "no load can run ahead of the computation";
}

// Needs: transfers. Leaves: the producer's marked.
void specialize_warps(Backend *backend) {
    if (!backend->products.count)
        return;
    const char *obstacle = specialization_obstacle(backend);
    report_schedule(backend, "warp_roles", !obstacle,
                    obstacle ? obstacle : "a producer warpgroup loads while the others multiply");
    backend->producer.exists = !obstacle;
    for (int i = 0; i < backend->transfers.count && backend->producer.exists; i++)
        backend->transfers.items[i]->by_producer = producer_can_fetch(backend, backend->transfers.items[i]);
}

static void fill_at_last_load(void *context, const Op *op, const Cursor *cursor, ValueMap *map) {
    Backend *backend = context;
    const Transfer *transfer = transfer_of(backend, op);
    Ring *ring = transfer ? transfer->ring : NULL;
    if (!ring || !ring->by_producer || transfer != ring->transfers.items[ring->transfers.count - 1])
        return;
    Cursor at = *cursor;
    at.pos = op->pos;
    bool threads_arrive = uses_path(ring->lender ? ring->lender : ring, COPY_LDGSTS);
    // A warp with no part in a fill could fall two phases behind, and then wait for one that has gone by.
    bool all_take_part = backend->producer.is_one_thread || threads_arrive;
    Value *slot = insert_query(&at, all_take_part ? MACHINE_RESERVE : MACHINE_RESERVE_IN_FIRST_WARP, ring);
    slot->name = "free_slot";
    insert_async_copies(backend, &at, ring, map, slot);
    if (threads_arrive)
        machine_of(insert_machine(&at, MACHINE_LDGSTS_ARRIVE, 1, &slot))->ring = ring;
}

// The producer outlives whatever may still write to its block's shared memory.
static void finish_producer(Backend *backend, const Cursor *end) {
    bool has_ldgsts = false;
    for (int i = 0; i < backend->rings.count; i++) {
        Ring *ring = backend->rings.items[i];
        has_ldgsts |= ring->by_producer && uses_path(ring, COPY_LDGSTS);
        if (ring->multicast && !ring->lender)
            insert_primitive(end, MACHINE_AWAIT_RELEASES, ring);
    }
    if (has_ldgsts) {
        insert_primitive(end, MACHINE_LDGSTS_COMMIT, NULL);
        insert_primitive(end, MACHINE_LDGSTS_WAIT, NULL);
    }
}

void fill_by_producer(Backend *backend, Value **slots) {
    Kernel *kernel = backend->kernel;
    Region *consumers = kernel->body;
    Slice inputs = new_slice(backend, consumers);
    bool has_ldgsts = false;
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        if (transfer->by_producer)
            slice_add_inputs(&inputs, transfer->load);
        has_ldgsts |= transfer->by_producer && transfer->path == COPY_LDGSTS;
    }
    backend->producer.has_tiles = inputs.has_tiles;
    backend->producer.is_one_thread = !has_ldgsts && !inputs.has_tiles;

    Cursor top = {kernel, add_region(kernel, NULL), NULL, kernel->pos};
    Op *partitions = insert_machine(&top, MACHINE_PARTITIONS, 0, NULL);
    insert_op(&top, OP_YIELD, 0, NULL);
    Cursor producer = open_region(kernel, partitions);
    backend->producer.region = producer.region;
    clone_slice(&inputs, &producer, &(ValueMap){0}, fill_at_last_load, backend);
    finish_producer(backend, &producer);
    partitions->regions[1] = consumers;
    consumers->owner = partitions;
    kernel->body = top.region;

    for (int i = 0; i < backend->rings.count; i++) {
        Ring *ring = backend->rings.items[i];
        if (!ring->by_producer)
            continue;
        ring->full_arrivals += uses_path(ring, COPY_LDGSTS) ? WARPGROUP_THREADS : 0;
        int each_warp = (uses_path(ring, COPY_LDGSTS) ? WARP_THREADS : 1) + ring->multicast;
        ring->empty_arrivals = each_warp << backend->team.warp_bits;
        slots[i] = insert_await(backend, ring);
        machine_of(slots[i]->op)->fences_writes = needs_proxy_fence(backend, ring);
    }
}

static bool reads_plainly_what_tma_wrote(const Op *op) {
    for (int i = 0; op->code == OP_MACHINE && i < machine_of(op)->reads.count; i++)
        if (machine_of(op)->reads.items[i]->is_filled_by_tma)
            return !is_mma_with(op, MMA_WGMMA);
    return false;
}

// Needs: mma operands placed. Leaves: a release after the last use of each slot that the producer filled.
void release_slots(Backend *backend) {
    Kernel *kernel = backend->kernel;
    Op **last_user = ARENA_ARRAY(backend->arena, Op *, kernel->value_count);
    bool *is_read_plainly = ARENA_ARRAY(backend->arena, bool, kernel->value_count);
    FOR_EACH_NESTED_OP (op, kernel->body)
        for (int i = 0; i < op->operands.count; i++)
            if (operand(op, i)) {
                last_user[operand(op, i)->id] = op;
                is_read_plainly[operand(op, i)->id] |= reads_plainly_what_tma_wrote(op);
            }
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (!is_machine(op, MACHINE_AWAIT) || !machine_of(op)->ring->by_producer)
            continue;
        Ring *ring = machine_of(op)->ring;
        Op *user = last_user[result(op, 0)->id] ? last_user[result(op, 0)->id] : op;
        while (user->parent != op->parent)
            user = user->parent->owner;
        Cursor after = cursor_after(kernel, user);
        Machine *release = machine_of(insert_machine(&after, MACHINE_RELEASE, 1, op->results.items));
        release->ring = ring;
        // An arrival can overtake ordinary reads that are still queued, and TMA would then overwrite their
        // data.
        release->release.fences = is_read_plainly[result(op, 0)->id];
        release->release.by_thread = uses_path(ring, COPY_LDGSTS);
    }
}
