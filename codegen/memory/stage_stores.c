// Needs: layouts. Leaves: stores of tensor-core results going through shared memory and TMA. Each warp sends
// its own rows a box at a time, so no warp waits for another, and the copies overlap whatever comes next.
#include "codegen/build_ir.h"
#include "codegen/layout/infer.h"
#include "codegen/memory/transfer.h"
#include "codegen/memory/within.h"
#include "codegen/mma/plan.h"
#include "codegen/passes.h"

enum { BOX_BYTES = 2 * KIB, MIN_BOX_BYTES = 512, MAX_PARTS_BITS = 4 };

// The element bits of a warp's box, in the order of shared memory.
static BitMap warp_box(const Access *access, const Layout *layout, int *swizzle_bytes) {
    int element_bytes = dtype_bytes(access->type.dtype);
    uint32_t own =
        bitmap_reach(layout->registers) | bitmap_reach(bitmap_range(layout->threads, 0, LANE_BITS));
    BitMap box = {0};
    for (int i = -1; i < access->type.rank; i++) {
        int axis = i < 0 ? access->axis : access->type.rank - 1 - i;
        if (i >= 0 && axis == access->axis)
            continue;
        BitMap bits = axis_bits(access->type, axis);
        int limit = i < 0 ? MAX_SWIZZLE_BYTES : BOX_BYTES;
        for (int bit = 0; bit < bits.count && bits.columns[bit] & own && element_bytes << box.count < limit;
             bit++)
            bitmap_push(&box, bits.columns[bit]);
        if (i < 0)
            *swizzle_bytes = element_bytes << box.count;
    }
    return box;
}

// TMA stores land late and out of the threads' sight, so nothing else in the kernel may depend on them.
static bool is_alone(const Backend *backend, const Op *store) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (is_machine(op, MACHINE_LDGSTS) || is_machine(op, MACHINE_TMA)) {
            if (arrays_may_overlap(machine_of(op)->access.array, store->memory.array))
                return false;
        } else if (op != store && is_memory_op(op)) {
            if (arrays_may_overlap(op->memory.array, store->memory.array) ||
                (op->code == OP_ATOMIC && op->memory.order != ORDER_RELAXED))
                return false;
        }
    }
    return true;
}

// TMA clips a box at the array's end, but not at its start, nor to a view.
static bool may_straddle(const Op *store) {
    Type type = operand(store, MEMORY_VALUE)->type;
    for (int axis = 0; axis < type.rank; axis++) {
        const Value *corner = axis_operand(store, axis, AXIS_INDEX);
        if (axis_operand(store, axis, AXIS_LOWER) || axis_operand(store, axis, AXIS_UPPER) ||
            (!is_never_negative(corner) && corner->facts.log2_divisor < log2_of((uint64_t)type.shape[axis])))
            return true;
    }
    return false;
}

bool can_stage_store(Backend *backend, const Op *store, const Layout *layout) {
    if (store->code != OP_STORE || !backend->hardware.has_tma || !backend->products.count ||
        operand(store, MEMORY_MASK))
        return false;
    Access access = describe_access(store);
    if (!access.array->facts.mappable || access.edge_alignment < VECTOR_BYTES || !access.has_unit_stride ||
        vector_bits(&access, layout) == max_vector_bits(&access) || bitmap_unused_inputs(layout->threads))
        return false;
    // Nothing orders TMA's stores after those that an earlier iteration made at an edge.
    if (may_straddle(store) && enclosing_loop(backend, store))
        return false;
    int swizzle_bytes = 0;
    BitMap box = warp_box(&access, layout, &swizzle_bytes);
    int box_bytes = dtype_bytes(access.type.dtype) << box.count;
    return swizzle_bytes >= 32 && box_bytes >= max_int(MIN_BOX_BYTES, 8 * swizzle_bytes) &&
           bitmap_within(layout->threads, bitmap_reach(box)).count == LANE_BITS &&
           bitmap_without(layout->registers, bitmap_reach(box)).count <= MAX_PARTS_BITS &&
           is_alone(backend, store) && may_use(backend, ALLOW_TMA_STORES);
}

static Cursor insert_if_elected(const Cursor *cursor) {
    return insert_if(cursor, insert_query(cursor, MACHINE_ELECT_IN_WARP, NULL));
}

// Leaves the store itself only for a tile that TMA could not clip.
static Cursor insert_if_tma_can_store(const Cursor *cursor, Op *store) {
    Value *within = insert_box_within(cursor, store, EDGES_OF_VIEW_AND_START);
    Cursor inside = within ? insert_if(cursor, within) : cursor_after(cursor->kernel, store);
    if (may_straddle(store)) {
        Cursor at_edge = cursor_at_start(cursor->kernel, inside.region->owner->regions[1]);
        place_op(&at_edge, store);
    } else {
        remove_op(store);
    }
    return inside;
}

static Buffer *stage_store(Backend *backend, Op *store) {
    Kernel *kernel = backend->kernel;
    Value *value = operand(store, MEMORY_VALUE);
    const Layout *layout = layout_of(backend, value);
    Access access = describe_access(store);
    int swizzle_bytes = 0, element_bytes = dtype_bytes(access.type.dtype);
    BitMap box = warp_box(&access, layout, &swizzle_bytes),
           parts = bitmap_without(layout->registers, bitmap_reach(box));
    int box_bytes = element_bytes << box.count, slots = parts.count ? 2 : 1;
    SharedTile tile = ordered_tile(box, element_bytes, swizzle_bytes);
    tile.buffer = new_buffer(backend, arena_printf(backend->arena, "%s_boxes", access.array->name),
                             store->pos, slots * box_bytes << backend->team.warp_bits, tile_alignment(&tile));
    tile.buffer->lifetime = LIVES_THROUGH_LOOPS;
    tile.buffer->warp_bytes = slots * box_bytes;
    TmaCopy tma = {.kind = TMA_STORE,
                   .map = add_tensor_map(backend, &access, bitmap_reach(box), swizzle_bytes),
                   .owners = bitmap_range(layout->threads, LANE_BITS, layout->threads.count),
                   .owner_offsets = bitmap_run((uint32_t)tile.buffer->warp_bytes, backend->team.warp_bits)};

    Cursor cursor = cursor_before(kernel, store);
    if (enclosing_loop(backend, store)) {
        // The previous iteration may have stored to the same place.
        Cursor leader = insert_if_elected(&cursor);
        insert_primitive(&leader, MACHINE_STORE_WAIT, NULL);
        insert_sync(backend, &cursor);
    }
    cursor = insert_if_tma_can_store(&cursor, store);
    for (uint32_t i = 0; i < 1u << parts.count; i++) {
        Part part = {bitmap_reach(parts), bitmap_apply(&parts, i), (int)i % slots * box_bytes};
        Cursor leader = insert_if_elected(&cursor);
        insert_counted(&leader, MACHINE_STORE_WAIT_READ, slots - 1, 0);
        insert_primitive(&cursor, MACHINE_SYNC_WARP, NULL);
        machine_of(insert_shared_write(&cursor, value, tile, NULL, NULL))->part = part;
        insert_primitive(&cursor, MACHINE_FENCE_ASYNC, NULL);
        insert_primitive(&cursor, MACHINE_SYNC_WARP, NULL);
        leader = insert_if_elected(&cursor);
        Op *copy = insert_machine(&leader, MACHINE_TMA, 1, (Value *[]){NULL});
        for (int axis = 0; axis < access.type.rank; axis++)
            add_operand(kernel, copy, axis_operand(store, axis, AXIS_INDEX));
        Machine *machine = machine_of(copy);
        machine->access = access;
        machine->tile = tile;
        machine->part = part;
        machine->tma = tma;
        insert_primitive(&leader, MACHINE_STORE_COMMIT, NULL);
    }
    return tile.buffer;
}

void stage_stores(Backend *backend) {
    Kernel *kernel = backend->kernel;
    Op *final_wait = NULL;
    for (Op *op = kernel->body->first, *next; op; op = next) {
        next = next_nested_op(op, kernel->body);
        if (op->code != OP_STORE ||
            !can_stage_store(backend, op, layout_of(backend, operand(op, MEMORY_VALUE))))
            continue;
        Buffer *buffer = stage_store(backend, op);
        if (!final_wait) {
            // Shared memory must outlast the copies that read it.
            Cursor end = cursor_before(kernel, computing_region(backend)->last);
            final_wait = insert_primitive(&end, MACHINE_STORE_WAIT_READ, NULL);
        }
        VEC_PUSH(backend->arena, &machine_of(final_wait)->reads, buffer);
    }
    if (backend->products.count)
        report_schedule(
            backend, "tma_store", final_wait,
            final_wait ? "results leave through shared memory and TMA, while the warps go on"
            : !(backend->plan.allowed & ALLOW_TMA_STORES)
                ? "shared memory has no room for it"
                : "no store is aligned, unmasked, alone on its array and in need of another layout");
}
