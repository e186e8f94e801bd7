// Needs: layouts. Leaves: stores and atomic additions of tensor-core results going through shared memory and
// TMA. Each warp sends its own rows a box at a time, so no warp waits for another, and the copies overlap
// whatever comes next.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/disjoint.h"
#include "codegen/memory/passes.h"
#include "codegen/memory/runs.h"
#include "codegen/memory/transfer.h"
#include "codegen/memory/within.h"
#include "codegen/mma/plan.h"
#include "ir/passes/passes.h"

enum { BOX_BYTES = 2 * KIB, MIN_BOX_BYTES = 512, MAX_PARTS_BITS = 4, MAX_COMPARED_ACCESSES = 256 };

// The element bits of a warp's box, in the order of shared memory.
static LinearMap warp_box(const Access *access, const Layout *layout, int *swizzle_bytes) {
    int element_bytes = dtype_bytes(access->type.dtype);
    uint32_t own =
        linear_reach(layout->registers) | linear_reach(linear_range(layout->threads, 0, LANE_BITS));
    LinearMap box = {0};
    for (int i = -1; i < access->type.rank; i++) {
        int axis = i < 0 ? access->axis : access->type.rank - 1 - i;
        if (i >= 0 && axis == access->axis)
            continue;
        LinearMap bits = axis_bits(access->type, axis);
        int limit = i < 0 ? MAX_SWIZZLE_BYTES : BOX_BYTES;
        for (int bit = 0; bit < bits.count && bits.columns[bit] & own && element_bytes << box.count < limit;
             bit++)
            linear_push(&box, bits.columns[bit]);
        if (i < 0)
            *swizzle_bytes = element_bytes << box.count;
    }
    return box;
}

// An addition that TMA can make: its old values are not wanted, and nothing is ordered by it.
static bool only_adds(Backend *backend, const Op *op) {
    return op->code == OP_ATOMIC && op->memory.atomic == ATOMIC_ADD && op->memory.order == ORDER_RELAXED &&
           op->memory.scope != SCOPE_SYSTEM && !info_of(backend, result(op, 0))->is_used;
}

// TMA's writes land late and out of the threads' sight, so nothing else in the kernel may depend on them.
static bool is_alone(Backend *backend, const Op *store) {
    const OpList *accesses = &backend->survey.global_accesses;
    if (accesses->count > MAX_COMPARED_ACCESSES)
        return false;
    for (int i = 0; i < accesses->count; i++) {
        const Op *op = accesses->items[i];
        if (op->code == OP_ATOMIC && op->memory.order != ORDER_RELAXED)
            return false;
        bool commutes =
            op->memory.array == store->memory.array && only_adds(backend, op) && only_adds(backend, store);
        // A tile that is loaded before all writes, and through a slot, has landed by then.
        bool has_landed = op->code == OP_LOAD && info_of(backend, result(op, 0))->borrows_slot;
        if (op != store && arrays_may_overlap(op->memory.array, store->memory.array) && !commutes &&
            !has_landed &&
            !(op->code == OP_STORE && store->code == OP_STORE && are_disjoint(backend, op, store)))
            return false;
    }
    return true;
}

// The first rows or columns, if they are all that a store keeps and small enough boxes can cover just them.
static Prefix kept_in_boxes(const Op *store) {
    Prefix kept = kept_prefix(store);
    Access access = describe_access(store);
    bool is_along_rows = kept.axis && kept.axis == linear_reach(axis_bits(access.type, access.axis));
    int step = is_along_rows ? MIN_SWIZZLE_BYTES / dtype_bytes(access.type.dtype) : 1 << SWIZZLE_ROW_BITS;
    return kept.count % step ? WHOLE_TILE : kept;
}

// The box that a store or an atomic addition writes, if it writes one.
static bool find_box(Backend *backend, const Op *op, Access *box) {
    BoxRuns runs;
    if (op->code == OP_STORE) {
        *box = describe_access(op);
        return !operand(op, MEMORY_MASK);
    }
    if (!only_adds(backend, op) || op->memory.array->dtype == DTYPE_F64 || !find_runs(op, &runs) ||
        runs.starts.count)
        return false;
    *box = runs.box;
    return true;
}

// TMA clips a box at the array's end, but not at its start, nor to a view.
static bool may_straddle(const Op *store) {
    Type type = operand(store, MEMORY_VALUE)->type;
    for (int axis = 0; axis < type.rank && store->code == OP_STORE; axis++) {
        const Value *corner = axis_operand(store, axis, AXIS_INDEX);
        bool ends_early = axis_operand(store, axis, AXIS_UPPER) &&
                          !(kept_in_boxes(store).axis & linear_reach(axis_bits(type, axis)));
        if (axis_operand(store, axis, AXIS_LOWER) || ends_early ||
            (!is_never_negative(corner) && corner->facts.log2_divisor < log2_of((uint64_t)type.shape[axis])))
            return true;
    }
    return false;
}

bool can_stage_store(Backend *backend, const Op *store, const Layout *layout) {
    Access access;
    if (!backend->hardware.has_tma || !backend->products.count || !find_box(backend, store, &access))
        return false;
    if (!access.array->facts.mappable || access.edge_alignment < VECTOR_BYTES || !access.has_unit_stride ||
        vector_bits(&access, layout) == max_vector_bits(&access) || linear_unused_inputs(layout->threads))
        return false;
    // Nothing orders TMA's stores after those that an earlier iteration made at an edge.
    if (may_straddle(store) && !never_repeats(backend, store))
        return false;
    int swizzle_bytes = 0;
    LinearMap box = warp_box(&access, layout, &swizzle_bytes);
    int box_bytes = dtype_bytes(access.type.dtype) << box.count;
    // Rows must end between registers, so that all threads have the same boxes.
    Prefix kept = kept_in_boxes(store);
    if (position_along(kept, linear_reach(layout->threads)) >= (kept.count & -kept.count))
        return false;
    return swizzle_bytes >= MIN_SWIZZLE_BYTES && box_bytes >= max_int(MIN_BOX_BYTES, 8 * swizzle_bytes) &&
           linear_within(layout->threads, linear_reach(box)).count == LANE_BITS &&
           linear_without(layout->registers, linear_reach(box)).count <= MAX_PARTS_BITS &&
           is_alone(backend, store) && may_use(backend, ALLOW_TMA_STORES);
}

static Cursor insert_if_elected(const Cursor *cursor) {
    return insert_if(cursor, insert_query(cursor, MACHINE_ELECT_IN_WARP, NULL));
}

// A copy of `store` in no region. Its boxes see to where its columns end.
static const Op *without_kept_end(Kernel *kernel, const Op *store) {
    Op *copy = new_op(kernel, OP_STORE, store->pos);
    copy->memory = store->memory;
    for (int i = 0; i < store->operands.count; i++)
        add_operand(kernel, copy, operand(store, i));
    for (int axis = 0; axis < store->memory.array->rank; axis++)
        if (kept_in_boxes(store).axis & linear_reach(axis_bits(accessed_type(store), axis)))
            copy->operands.items[axis_operand_index(axis, AXIS_UPPER)] = NULL;
    return copy;
}

// Leaves the store itself only for a tile that TMA could not clip. The box of an addition starts at a
// multiple of its size, so it is either clear of the array's start or wholly before it.
static Cursor insert_if_tma_can_store(const Cursor *cursor, Op *store, Value **corner) {
    Value *within = NULL;
    if (store->code == OP_STORE)
        within = insert_box_within(cursor, without_kept_end(cursor->kernel, store), EDGES_OF_VIEW_AND_START);
    else
        insert_corner(cursor, store, 0, corner);
    for (int axis = 0; axis < store->memory.array->rank; axis++) {
        if (store->code == OP_STORE)
            corner[axis] = axis_operand(store, axis, AXIS_INDEX);
        else if (!is_never_negative(corner[axis]))
            within = insert_conjunction(
                cursor, within,
                insert_comparison(cursor, OP_LE, insert_number(cursor, DTYPE_I32, 0), corner[axis]));
    }
    Cursor inside = within ? insert_if(cursor, within) : cursor_after(cursor->kernel, store);
    if (may_straddle(store)) {
        Cursor at_edge = cursor_at_start(cursor->kernel, inside.region->owner->regions[1]);
        place_op(&at_edge, store);
    } else {
        remove_op(store);
    }
    return inside;
}

// What one copy sends of a warp's elements.
typedef struct Box {
    LinearMap bits; // in the order of shared memory
    int swizzle_bytes;
    uint32_t element; // its first
} Box;

// How one store goes out.
typedef struct Staged {
    Op *store;
    Access access;
    VEC(Box) boxes; // the largest first
} Staged;

// A box in which the kept columns end is halved until they do not.
static void add_box(Backend *backend, Staged *staged, Box box) {
    Prefix kept = kept_in_boxes(staged->store);
    LinearMap row = linear_within(box.bits, kept.axis);
    int room = kept.count - position_along(kept, box.element);
    if (room >= 1 << row.count) {
        VEC_PUSH(backend->arena, &staged->boxes, box);
    } else if (room > 0) {
        uint32_t half = row.columns[row.count - 1];
        box = (Box){linear_without(box.bits, half),
                    box.swizzle_bytes >> (row.columns[0] == box.bits.columns[0]), box.element};
        add_box(backend, staged, box);
        box.element ^= half;
        add_box(backend, staged, box);
    }
}

// All of a kernel's stores share each warp's one or two slots.
typedef struct Slots {
    Buffer *buffer;
    int count, bytes;
    bool alternate; // from each store to the next as well, since every one has an even number of boxes
} Slots;

static void stage_store(Backend *backend, const Staged *staged, const Slots *slots) {
    Kernel *kernel = backend->kernel;
    Op *store = staged->store;
    Value *value = operand(store, MEMORY_VALUE), *corner[MAX_RANK];
    const Layout *layout = layout_of(backend, value);
    bool adds = store->code == OP_ATOMIC;
    TmaCopy tma = {.kind = adds ? TMA_ADD : TMA_STORE,
                   .owners = linear_range(layout->threads, LANE_BITS, layout->threads.count),
                   .owner_offsets = linear_run((uint32_t)slots->buffer->warp_bytes, backend->team.warp_bits)};
    Cursor cursor = cursor_before(kernel, store);
    if (!adds && !never_repeats(backend, store)) {
        Cursor leader = insert_if_elected(&cursor);
        insert_primitive(&leader, MACHINE_STORE_WAIT, NULL);
        insert_sync(backend, &cursor);
    }
    cursor = insert_if_tma_can_store(&cursor, store, corner);
    for (int i = 0; i < staged->boxes.count; i++) {
        Box box = staged->boxes.items[i];
        Part part = {linear_reach(layout->registers) & ~linear_reach(box.bits), box.element,
                     i % slots->count * slots->bytes};
        SharedTile tile = ordered_tile(box.bits, dtype_bytes(value->type.dtype), box.swizzle_bytes);
        tile.buffer = slots->buffer;
        tma.map = add_tensor_map(backend, &staged->access, linear_reach(box.bits), WHOLE_TILE,
                                 box.swizzle_bytes, adds);
        Cursor leader = insert_if_elected(&cursor);
        insert_counted(&leader, MACHINE_STORE_WAIT_READ, i || slots->alternate ? slots->count - 1 : 0, 0);
        insert_primitive(&cursor, MACHINE_SYNC_WARP, NULL);
        machine_of(insert_shared_write(&cursor, value, tile, NULL, NULL))->part = part;
        insert_primitive(&cursor, MACHINE_FENCE_ASYNC, NULL);
        insert_primitive(&cursor, MACHINE_SYNC_WARP, NULL);
        leader = insert_if_elected(&cursor);
        Op *copy = insert_machine(&leader, MACHINE_TMA, 1, (Value *[]){NULL});
        for (int axis = 0; axis < staged->access.type.rank; axis++)
            add_operand(kernel, copy, corner[axis]);
        Machine *machine = machine_of(copy);
        machine->access = staged->access;
        machine->tile = tile;
        machine->part = part;
        machine->tma = tma;
        insert_primitive(&leader, MACHINE_STORE_COMMIT, NULL);
    }
}

static void stage_all(Backend *backend, const Staged *stores, int count) {
    Slots slots = {.count = 1, .alternate = true};
    int alignment = 0;
    for (const Staged *staged = stores; staged < stores + count; staged++) {
        const Box *largest = staged->boxes.items;
        slots.count = staged->boxes.count > 1 && !backend->plan.has_one_box ? 2 : slots.count;
        slots.alternate &= staged->boxes.count % 2 == 0;
        slots.bytes = max_int(slots.bytes, dtype_bytes(staged->access.type.dtype) << largest->bits.count);
        alignment = max_int(alignment, largest->swizzle_bytes << SWIZZLE_ROW_BITS);
    }
    const char *name = count > 1 ? "out" : stores->access.array->name;
    slots.buffer = new_buffer(backend, arena_printf(backend->arena, "%s_boxes", name), stores->store->pos,
                              slots.count * slots.bytes << backend->team.warp_bits, alignment);
    slots.buffer->lifetime = LIVES_THROUGH_LOOPS;
    slots.buffer->warp_bytes = slots.count * slots.bytes;
    for (int i = 0; i < count; i++)
        stage_store(backend, &stores[i], &slots);
    // Shared memory must outlast the copies that read it.
    Cursor end = cursor_before(backend->kernel, computing_region(backend)->last);
    Machine *wait = machine_of(insert_primitive(&end, MACHINE_STORE_WAIT_READ, NULL));
    VEC_PUSH(backend->arena, &wait->reads, slots.buffer);
}

void stage_stores(Backend *backend) {
    VEC(Staged) stores = {0};
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        const Value *value = op->code == OP_STORE || op->code == OP_ATOMIC ? operand(op, MEMORY_VALUE) : NULL;
        if (!value || !can_stage_store(backend, op, layout_of(backend, value)))
            continue;
        Staged staged = {op, .boxes = {0}};
        find_box(backend, op, &staged.access);
        Box box = {0};
        box.bits = warp_box(&staged.access, layout_of(backend, value), &box.swizzle_bytes);
        LinearMap parts = linear_without(layout_of(backend, value)->registers, linear_reach(box.bits));
        for (uint32_t i = 0; i < 1u << parts.count; i++) {
            box.element = linear_apply(&parts, i);
            add_box(backend, &staged, box);
        }
        VEC_PUSH(backend->arena, &stores, staged);
    }
    if (stores.count) {
        stage_all(backend, stores.items, stores.count);
        remove_dead_code(backend->kernel);
    }
    if (backend->products.count)
        report_schedule(
            backend, "tma_store", stores.count,
            stores.count ? "results leave through shared memory and TMA, while the warps go on"
            : !(backend->plan.allowed & ALLOW_TMA_STORES)
                ? "shared memory has no room for it"
                : "no store is aligned, unmasked, clear of other accesses and in need of another layout");
}
