// Needs: staged loads as MACHINE_READ. Leaves: each side of a product either in registers, packed if wgmma
// takes it, or in shared memory. A side that was loaded is used where it landed, if the instruction can.
#include "codegen/build_ir.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "codegen/passes.h"
#include "ir/passes/passes.h"

enum { CORE_ROW_BITS = 3 }; // a descriptor's strides step over 8 rows

static bool is_run(BitMap offsets, int first) {
    return bitmap_contiguous(offsets, (uint32_t)first) == offsets.count;
}

// Finds the descriptor for `side->tile`, if it has one of the two forms that wgmma reads: rows as wide as the
// swizzle that run along k, or along m or n.
static bool find_descriptor(const MmaPlan *plan, MmaSide *side, int outer_bits) {
    int width = side->tile.swizzle_bytes, element_bytes = dtype_bytes(plan->input);
    BitMap outer = bitmap_compose(side->tile.offsets, bitmap_range(side->outer, 0, outer_bits));
    BitMap depth = bitmap_compose(side->tile.offsets, bitmap_range(side->depth, 0, plan->step_bits));
    if (!width)
        return false;
    side->transposed = !is_run(depth, element_bytes);
    BitMap rows = side->transposed ? depth : outer;
    BitMap row_groups = bitmap_range(rows, CORE_ROW_BITS, rows.count);
    side->stride_bytes = row_groups.count ? (int)row_groups.columns[0] : width << CORE_ROW_BITS;
    side->leading_bytes = VECTOR_BYTES;
    if (!is_run(bitmap_range(rows, 0, CORE_ROW_BITS), width) || !is_run(row_groups, side->stride_bytes))
        return false;
    if (!side->transposed)
        return true;
    int panel_bits = log2_of((uint64_t)(width / element_bytes));
    BitMap panels = bitmap_range(outer, panel_bits, outer.count);
    if (panels.count)
        side->leading_bytes = (int)panels.columns[0];
    return element_bytes == 2 && outer.count >= panel_bits && is_run(bitmap_range(outer, 0, panel_bits), 2) &&
           is_run(panels, side->leading_bytes);
}

static bool can_read(const MmaPlan *plan, MmaSide *side) {
    bool is_left = side == &plan->sides[0];
    return plan->instruction != MMA_WGMMA ||
           find_descriptor(plan, side, is_left ? WGMMA_ROW_BITS : plan->column_bits);
}

static bool use_in_place(Op *op, int index) {
    MmaPlan *plan = machine_of(op)->mma;
    MmaSide *side = &plan->sides[index];
    BitMap elements;
    const Op *read = look_through_views(operand(op, index), &elements)->op;
    if (!is_machine(read, MACHINE_READ))
        return false;
    side->tile = machine_of(read)->tile;
    side->tile.offsets = bitmap_compose(side->tile.offsets, elements);
    if (!can_read(plan, side))
        return false;
    op->operands.items[MMA_LEFT_SLOT + index] = operand(read, 1);
    return true;
}

// The first place where `value` exists, so that work on a loop-invariant side stays outside the loop.
static Cursor cursor_for(Backend *backend, Op *user, const Value *value) {
    Op *ancestor = user;
    while (ancestor->parent != defining_region(value) && ancestor->parent->owner)
        ancestor = ancestor->parent->owner;
    Cursor cursor = cursor_before(backend->kernel, ancestor);
    cursor.pos = user->pos;
    return cursor;
}

// Two slots let a loop write the next side while the tensor cores read this one. The barrier that publishes
// one slot then also frees the other.
static bool can_alternate(Backend *backend, const Op *product, const Cursor *writing) {
    const Op *loop = product->parent->owner;
    return backend->has_roles && is_async_mma(product) && writing->region == product->parent &&
           loop->code == OP_FOR && !is_block_loop(backend, loop) && may_use(backend, ALLOW_STAGING);
}

static void write_to_shared(Backend *backend, Op *op, int index) {
    MmaPlan *plan = machine_of(op)->mma;
    MmaSide *side = &plan->sides[index];
    Value *value = operand(op, index);
    // Writes are widest along the tile's last axis, which 16-bit wgmma and the other instructions all accept.
    bool outer_is_last = bitmap_column(&side->outer, 0) == 1;
    for (int along_outer = outer_is_last;; along_outer--) {
        BitMap nearest = along_outer ? side->outer : side->depth,
               other = along_outer ? side->depth : side->outer;
        side->tile = swizzled_tile(nearest, bitmap_join(other, side->batch), dtype_bytes(plan->input));
        if (can_read(plan, side) || !along_outer)
            break;
    }
    side->tile.buffer = new_buffer(backend, index ? "right_operand" : "left_operand", op->pos,
                                   type_bytes(side->type), tile_alignment(&side->tile));
    Cursor cursor = cursor_for(backend, op, value);
    Ring *ring = can_alternate(backend, op, &cursor) ? new_ring(backend, "operand_ring", op->pos) : NULL;
    Value *slot = NULL;
    if (ring) {
        ring->min_stages = ring->max_stages = 2;
        side->tile.buffer->ring = ring;
        side->tile.buffer->lifetime = LIVES_THROUGHOUT;
        slot = insert_query(&cursor, MACHINE_TAKE_SLOT, ring);
        slot->name = "operand_slot";
        op->operands.items[MMA_LEFT_SLOT + index] = slot;
    }
    insert_shared_write(&cursor, value, side->tile, slot, NULL);
    if (plan->instruction == MMA_WGMMA)
        insert_primitive(&cursor, MACHINE_FENCE_ASYNC, NULL);
    if (ring)
        machine_of(insert_sync(backend, &cursor))->ring = ring;
}

static void plan_reading(const MmaPlan *plan, MmaSide *side) {
    BitMap offsets = swizzled_offsets(&side->tile);
    SharedLimits limits = {dtype_bytes(plan->input), VECTOR_BYTES, plan->instruction == MMA_SYNC};
    BitMap steps = bitmap_compose(offsets, bitmap_range(side->depth, plan->step_bits, side->depth.count));
    // A step that lies within a vector's bytes would leave the next one misaligned.
    while (bitmap_reach(steps) & (uint32_t)(limits.max_vector_bytes - 1))
        limits.max_vector_bytes /= 2;
    limits.allow_matrix &= limits.max_vector_bytes == VECTOR_BYTES;
    side->reading = plan_shared_access(bitmap_compose(offsets, side->step.registers),
                                       bitmap_compose(offsets, side->step.threads), limits);
    side->reading.offsets = bitmap_join(side->reading.offsets, steps);
}

static void pack_left(Backend *backend, Op *op) {
    MmaPlan *plan = machine_of(op)->mma;
    Value *tile = operand(op, MMA_LEFT);
    Cursor cursor = cursor_for(backend, op, tile);
    Op *pack = insert_machine(&cursor, MACHINE_PACK, 1, &tile);
    machine_of(pack)->mma = plan;
    op->operands.items[MMA_LEFT] = add_result(backend->kernel, pack, packed_type(&plan->sides[0]));
    result(pack, 0)->name = "words";
    plan->sides[0].packed = true;
}

// Such a tile has to pass through shared memory, and wgmma can read it from there.
static bool is_in_other_warps(Backend *backend, const MmaSide *side, const Value *tile) {
    const Layout *made = info_of(backend, tile)->layout;
    return made && !bitmap_equal(bitmap_range(made->threads, LANE_BITS, MAX_MAP_BITS),
                                 bitmap_range(side->layout.threads, LANE_BITS, MAX_MAP_BITS));
}

static void place_side(Backend *backend, Op *op, int index) {
    MmaPlan *plan = machine_of(op)->mma;
    MmaSide *side = &plan->sides[index];
    bool in_place = !side->in_registers && use_in_place(op, index);
    // Registers are a shorter way than shared memory from a loaded tile that wgmma cannot read.
    if (index == MMA_LEFT && !in_place && plan->instruction == MMA_WGMMA &&
        is_machine(look_through_views(operand(op, index), NULL)->op, MACHINE_READ))
        side->in_registers |= register_count(&side->layout) * dtype_bytes(plan->input) <= 256;
    if (side->in_registers && plan->instruction == MMA_WGMMA)
        side->in_registers = is_new_in_each_iteration(backend, op, operand(op, index)) &&
                             !is_in_other_warps(backend, side, operand(op, index));
    if (side->in_registers) {
        if (plan->instruction == MMA_WGMMA)
            pack_left(backend, op);
        return;
    }
    if (!in_place)
        write_to_shared(backend, op, index);
    op->operands.items[index] = NULL;
    VEC_PUSH(backend->arena, &machine_of(op)->reads, side->tile.buffer);
    if (plan->instruction != MMA_WGMMA)
        plan_reading(plan, side);
}

static void remove_unused_reads(Kernel *kernel) {
    remove_dead_code(kernel);
    const int *uses = count_uses(kernel);
    for (Op *op = kernel->body->first, *next; op; op = next) {
        next = next_nested_op(op, kernel->body);
        if (is_machine(op, MACHINE_READ) && !uses[result(op, 0)->id])
            remove_op(op);
    }
}

void place_mma_operands(Backend *backend) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (!is_machine(op, MACHINE_MMA))
            continue;
        place_side(backend, op, MMA_LEFT);
        place_side(backend, op, MMA_RIGHT);
        if (is_async_mma(op) && is_zero_tile(operand(op, MMA_ACC)))
            op->operands.items[MMA_ACC] = NULL;
    }
    remove_unused_reads(backend->kernel);
}
