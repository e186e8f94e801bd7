// Needs: transfers, the producer and the block schedule. Leaves: staged loads gathered into rings, each with
// the copies, waits and barriers that fill it, and a MACHINE_READ where each load was.
#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"
#include "codegen/schedule/rings.h"

enum { MAX_SINK_DISTANCE = 64 }; // operations; keeps the pass linear

static bool uses_any(const Op *op, const OpList *definers) {
    for (int i = 0; i < op->operands.count; i++)
        for (int j = 0; operand(op, i) && j < definers->count; j++)
            if (operand(op, i)->op == definers->items[j])
                return true;
    return false;
}

static bool can_pass_if(const Op *op, const OpList *moving) {
    for (int r = 0; r < 2 && op->code == OP_IF; r++)
        FOR_EACH_NESTED_OP (inner, op->regions[r])
            if (uses_any(inner, moving) || opcode_has(inner->code, OP_WRITES))
                return false;
    return op->code == OP_IF;
}

// Moves a load and its views down to their first user, so that a slot is not awaited before it is needed, and
// loads with one user end up side by side.
static void sink_load(Backend *backend, Op *load) {
    OpList moving = {0};
    VEC_PUSH(backend->arena, &moving, load);
    Op *stop = load->next;
    for (int distance = 0; distance < MAX_SINK_DISTANCE; distance++, stop = stop->next) {
        bool is_user = uses_any(stop, &moving);
        if (is_user && is_view(stop))
            VEC_PUSH(backend->arena, &moving, stop);
        else if (is_user || stop->code == OP_YIELD || opcode_has(stop->code, OP_WRITES) ||
                 (stop->regions[0] && stop->code != OP_REDUCE && !can_pass_if(stop, &moving)))
            break;
    }
    Cursor cursor = cursor_before(backend->kernel, stop);
    for (int i = 0; i < moving.count; i++)
        place_op(&cursor, moving.items[i]);
}

static bool is_auxiliary_load(const Transfer *transfer) {
    return !transfer->feeds_mma && type_bytes(transfer->access.type) <= MAX_AUXILIARY_BYTES;
}

// An await and a release cost a loop more than holding a slot for a small tile does.
static bool shares_slot_anyway(Backend *backend, const Transfer *transfer, const Ring *earlier) {
    bool only_auxiliary_loads = true;
    for (int i = 0; i < earlier->transfers.count; i++)
        only_auxiliary_loads &= is_auxiliary_load(earlier->transfers.items[i]);
    return transfer->by_producer && enclosing_loop(backend, transfer->load) &&
           (is_auxiliary_load(transfer) || only_auxiliary_loads);
}

// The ring of a load just before `load` that is filled in the same way, if there is one.
static Ring *neighbouring_ring(Backend *backend, const Transfer *transfer, const Op *ahead_of) {
    bool is_next_to_it = true;
    int distance = 0;
    for (const Op *op = transfer->load->previous; op && (ahead_of || distance++ < MAX_SINK_DISTANCE);
         op = op->previous) {
        const Transfer *other = transfer_of(backend, op);
        // All loads that a loop fetches ahead share its one barrier.
        if (other && (info_of(backend, result(op, 0))->borrows_slot ||
                      info_of(backend, result(transfer->load, 0))->borrows_slot))
            return NULL;
        if (other && other->ahead_of == ahead_of && other->by_producer == transfer->by_producer)
            return ahead_of || is_next_to_it || shares_slot_anyway(backend, transfer, other->ring)
                       ? other->ring
                       : NULL;
        if (!ahead_of && op->regions[0] && !is_collective(op))
            return NULL;
        is_next_to_it &= is_view(op);
    }
    return NULL;
}

// A ring that is filled on the spot is filled before its first load, where `load`'s operands must exist.
static bool can_start_with(const Ring *ring, const Transfer *transfer) {
    const Op *load = transfer->load;
    for (Op *op = ring->transfers.items[0]->load; op != load; op = op->next)
        if (uses_any(load, &(OpList){&op, 1, 1}))
            return false;
    return !transfer->runs.count;
}

static bool writes_memory(const Op *loop) {
    FOR_EACH_NESTED_OP (op, loop->regions[0])
        if (opcode_has(op->code, OP_WRITES))
            return true;
    return false;
}

// Little's law: just enough stages that those in flight cover the latency of memory, since more are slower.
// Loads need only reach the figure if other blocks' stores are in flight beside them.
static int stages_for_bandwidth(const Backend *backend, const Ring *ring, const Op *loop) {
    bool may_only_reach = expected_blocks(backend) > 1 && writes_memory(loop);
    int bytes = max_int(1, expected_blocks(backend) * loaded_bytes(ring));
    return min_int(MAX_STAGES, 2 + (backend->hardware.needed_bytes_in_flight - may_only_reach) / bytes);
}

static void limit_stages(Backend *backend, Ring *ring) {
    const Transfer *first = ring->transfers.items[0];
    const Op *loop = enclosing_loop(backend, first->load);
    int hint = backend->kernel->hints.stages, latency = 0;
    for (int i = 0; i < ring->transfers.count; i++)
        latency = max_int(latency, ring->transfers.items[i]->load->memory.latency);
    ring->in_loop = loop != NULL;
    if (!loop || (!first->ahead_of && !ring->by_producer)) {
        // A second slot lets the producer fetch for the next block.
        ring->max_stages = ring->by_producer && backend->blocks.loop ? 2 : 1;
        return;
    }
    ring->min_stages = hint ? hint : first->ahead_of ? 2 : 1;
    if (hint)
        ring->max_stages = hint;
    else if (latency)
        ring->max_stages = latency + 1;
    else if (uses_path(ring, COPY_LDG_STS) && !tma_bytes(ring) && !uses_path(ring, COPY_LDGSTS))
        ring->max_stages = 2; // registers hold one iteration's loads, however many slots there are
    else
        ring->max_stages = strongest_mma(loop->regions[0]) > MMA_FMA
                               ? MAX_PRODUCT_STAGES
                               : stages_for_bandwidth(backend, ring, loop);
}

static void form_rings(Backend *backend) {
    for (int i = 0; i < backend->transfers.count; i++)
        sink_load(backend, backend->transfers.items[i]->load);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        Transfer *transfer = transfer_of(backend, op);
        if (!transfer)
            continue;
        transfer->ahead_of = !transfer->by_producer && can_fill_ahead(backend, op) ? op->parent->owner : NULL;
        Ring *ring = neighbouring_ring(backend, transfer, transfer->ahead_of);
        if (!ring || (!transfer->ahead_of && !transfer->by_producer && !can_start_with(ring, transfer))) {
            ring =
                new_ring(backend, arena_printf(backend->arena, "%s_ring", op->memory.array->name), op->pos);
            ring->by_producer = transfer->by_producer;
        }
        allocate_transfer(backend, transfer, ring);
    }
    for (int i = 0; i < backend->rings.count; i++)
        limit_stages(backend, backend->rings.items[i]);
}

bool needs_proxy_fence(const Backend *backend, const Ring *ring) {
    for (int i = 0; i < ring->transfers.count; i++)
        if (ring->transfers.items[i]->feeds_mma && ring->transfers.items[i]->path != COPY_TMA)
            return backend->uses_wgmma;
    return false;
}

Value *insert_await(Backend *backend, Ring *ring) {
    Cursor cursor = cursor_before(backend->kernel, ring->transfers.items[0]->load);
    Value *slot = insert_query(&cursor, ring->full_arrivals ? MACHINE_AWAIT : MACHINE_NEXT_LANDED, ring);
    slot->name = "slot";
    return slot;
}

void pipeline_loads(Backend *backend) {
    form_rings(backend);
    lend_slots(backend);
    Value **slots = ARENA_ARRAY(backend->arena, Value *, backend->rings.count);
    if (backend->producer.exists)
        fill_by_producer(backend, slots);
    for (int i = 0; i < backend->rings.count; i++) {
        Ring *ring = backend->rings.items[i];
        Op *loop = ring->transfers.items[0]->ahead_of;
        if (!ring->by_producer)
            slots[i] = loop ? fill_ahead(backend, ring, loop) : fill_in_place(backend, ring);
    }
    for (int i = 0; i < backend->rings.count; i++)
        read_transfers(backend, backend->rings.items[i], slots[i]);
    merge_borrowers(backend);
    apply_replacements(backend->kernel->body);
}
