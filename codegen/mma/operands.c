// Needs: staged loads as MACHINE_READ. Leaves: each operand of a product either in registers, packed if wgmma
// takes it, or in shared memory. An operand that was loaded is used where it landed, if the instruction can.
#include "codegen/machine/build_ir.h"
#include "codegen/machine/swizzle.h"
#include "codegen/mma/passes.h"
#include "codegen/mma/plan.h"
#include "ir/passes/passes.h"

enum { CORE_ROW_BITS = 3 }; // a descriptor's strides step over 8 rows

static bool is_run(LinearMap offsets, int first) {
    return linear_contiguous(offsets, (uint32_t)first) == offsets.count;
}

// Finds the descriptor for `matrix->tile`, if it has one of the two forms that wgmma reads: rows as wide as
// the swizzle that run along k, or along m or n.
static bool find_descriptor(const MmaPlan *plan, MmaOperand *matrix, int outer_bits) {
    int width = matrix->tile.swizzle_bytes, element_bytes = dtype_bytes(plan->input);
    LinearMap outer = linear_compose(matrix->tile.offsets, linear_range(matrix->outer, 0, outer_bits));
    LinearMap depth = linear_compose(matrix->tile.offsets, linear_range(matrix->depth, 0, plan->step_bits));
    if (!width)
        return false;
    matrix->transposed = !is_run(depth, element_bytes);
    LinearMap rows = matrix->transposed ? depth : outer;
    LinearMap row_groups = linear_range(rows, CORE_ROW_BITS, rows.count);
    matrix->stride_bytes = row_groups.count ? (int)row_groups.columns[0] : width << CORE_ROW_BITS;
    matrix->leading_bytes = VECTOR_BYTES;
    if (!is_run(linear_range(rows, 0, CORE_ROW_BITS), width) || !is_run(row_groups, matrix->stride_bytes))
        return false;
    if (!matrix->transposed)
        return true;
    int panel_bits = log2_of((uint64_t)(width / element_bytes));
    LinearMap panels = linear_range(outer, panel_bits, outer.count);
    if (panels.count)
        matrix->leading_bytes = (int)panels.columns[0];
    return element_bytes == 2 && outer.count >= panel_bits && is_run(linear_range(outer, 0, panel_bits), 2) &&
           is_run(panels, matrix->leading_bytes);
}

static bool can_read(const MmaPlan *plan, MmaOperand *matrix) {
    bool is_left = matrix == &plan->operands[0];
    return plan->instruction != MMA_WGMMA ||
           find_descriptor(plan, matrix, is_left ? WGMMA_ROW_BITS : plan->column_bits);
}

// Lets the product read an operand from `tile`, if its instruction can. `elements` leads to those of the
// tile.
static bool use_tile(Op *op, int index, SharedTile tile, LinearMap elements, Value *slot) {
    MmaPlan *plan = machine_of(op)->mma;
    MmaOperand *matrix = &plan->operands[index];
    matrix->tile = tile;
    matrix->tile.offsets = linear_compose(tile.offsets, elements);
    if (!can_read(plan, matrix))
        return false;
    op->operands.items[MMA_LEFT_SLOT + index] = slot;
    return true;
}

static bool use_in_place(Op *op, int index) {
    LinearMap elements;
    const Op *read = look_through_views(operand(op, index), &elements)->op;
    return is_machine(read, MACHINE_READ) &&
           use_tile(op, index, machine_of(read)->tile, elements, operand(read, 1));
}

// The first place where `value` exists, so that work on a loop-invariant operand stays outside the loop.
static Cursor cursor_for(Backend *backend, Op *user, const Value *value) {
    Op *ancestor = user;
    while (ancestor->parent != defining_region(value) && ancestor->parent->owner)
        ancestor = ancestor->parent->owner;
    Cursor cursor = cursor_before(backend->kernel, ancestor);
    cursor.pos = user->pos;
    return cursor;
}

// Two slots let a loop write the next operand while the tensor cores read this one. The barrier that
// publishes one slot then also frees the other.
static bool can_alternate(Backend *backend, const Op *product, const Cursor *writing) {
    const Op *loop = product->parent->owner;
    return backend->producer.exists && is_async_mma(product) && writing->region == product->parent &&
           loop->code == OP_FOR && !is_block_loop(backend, loop) && may_use(backend, ALLOW_ALTERNATION);
}

// A computed tile that is in shared memory for a product.
typedef struct Written {
    const Value *source; // behind any views
    const Region *region;
    SharedTile tile; // of `source`
    Value *slot;
    MmaInstruction instruction; // only a wgmma's was fenced
} Written;

typedef struct Placer {
    Backend *backend;
    VEC(Written) written;
} Placer;

static int write_width_bits(Backend *backend, const Value *value, const SharedTile *tile) {
    const Layout *layout = layout_of(backend, value);
    LinearMap offsets = swizzled_offsets(tile);
    SharedLimits limits = {dtype_bytes(value->type.dtype), VECTOR_BYTES, backend->hardware.has_tma};
    return plan_shared_access(linear_compose(offsets, layout->registers),
                              linear_compose(offsets, layout->threads), limits)
        .width_bits;
}

// Its rows run along k, or along the other axis if the instruction can read that. The wider writes decide,
// and failing that the tile's last axis.
static void choose_tile(Backend *backend, const MmaPlan *plan, MmaOperand *matrix, const Value *value) {
    int bytes = dtype_bytes(plan->input);
    SharedTile along_depth = swizzled_tile(matrix->depth, linear_join(matrix->outer, matrix->batch), bytes),
               along_outer = swizzled_tile(matrix->outer, linear_join(matrix->depth, matrix->batch), bytes);
    int gain =
        write_width_bits(backend, value, &along_outer) - write_width_bits(backend, value, &along_depth);
    matrix->tile = along_outer;
    if ((gain ? gain > 0 : linear_column(&matrix->outer, 0) == 1) && can_read(plan, matrix))
        return;
    matrix->tile = along_depth;
    can_read(plan, matrix); // which it always can, and which finds the descriptor
}

// Whether the product reads its operand from `offsets` as fast as from a tile of its own. Across the rows,
// mma.sync does that only with 16-bit elements.
static bool reads_well(Backend *backend, const Op *op, int index, LinearMap offsets) {
    const MmaPlan *plan = machine_of(op)->mma;
    if (plan->instruction == MMA_WGMMA || (plan->instruction == MMA_SYNC && dtype_bytes(plan->input) == 2))
        return true;
    MmaOperand own = plan->operands[index];
    choose_tile(backend, plan, &own, operand(op, index));
    return linear_equal(offsets, own.tile.offsets);
}

// Another product may have had the same tile written, or its transpose. Keeping it takes room, which GPUs
// without wgmma are short of.
static bool use_earlier_write(const Placer *placer, Op *op, int index) {
    MmaInstruction instruction = machine_of(op)->mma->instruction;
    LinearMap elements;
    const Value *source = look_through_views(operand(op, index), &elements);
    for (int i = max_int(0, placer->written.count - MAX_IN_FLIGHT); i < placer->written.count; i++) {
        const Written *written = &placer->written.items[i];
        bool is_in_reach =
            written->slot ? written->region == op->parent : region_contains(written->region, op->parent);
        if (written->source == source && is_in_reach && written->instruction == instruction &&
            reads_well(placer->backend, op, index, linear_compose(written->tile.offsets, elements)) &&
            (instruction == MMA_WGMMA || may_use(placer->backend, ALLOW_STAGING)) &&
            use_tile(op, index, written->tile, elements, written->slot))
            return true;
    }
    return false;
}

static void write_to_shared(Placer *placer, Op *op, int index) {
    Backend *backend = placer->backend;
    MmaPlan *plan = machine_of(op)->mma;
    MmaOperand *matrix = &plan->operands[index];
    Value *value = operand(op, index);
    choose_tile(backend, plan, matrix, value);
    matrix->tile.buffer = new_buffer(backend, index ? "right_operand" : "left_operand", op->pos,
                                     type_bytes(matrix->type), tile_alignment(&matrix->tile));
    Cursor cursor = cursor_for(backend, op, value);
    Ring *ring = can_alternate(backend, op, &cursor) ? new_ring(backend, "operand_ring", op->pos) : NULL;
    Value *slot = NULL;
    if (ring) {
        ring->min_stages = ring->max_stages = 2;
        matrix->tile.buffer->ring = ring;
        matrix->tile.buffer->lifetime = LIVES_THROUGHOUT;
        slot = insert_query(&cursor, MACHINE_TAKE_SLOT, ring);
        slot->name = "operand_slot";
        op->operands.items[MMA_LEFT_SLOT + index] = slot;
    }
    insert_shared_write(&cursor, value, matrix->tile, slot, NULL);
    if (plan->instruction == MMA_WGMMA)
        insert_primitive(&cursor, MACHINE_FENCE_ASYNC, NULL);
    if (ring)
        machine_of(insert_sync(backend, &cursor))->ring = ring;
    LinearMap elements;
    Written written = {look_through_views(value, &elements), cursor.region, matrix->tile, slot,
                       plan->instruction};
    written.tile.offsets = linear_compose(matrix->tile.offsets, linear_invert(elements));
    VEC_PUSH(backend->arena, &placer->written, written);
}

static void plan_reading(const MmaPlan *plan, MmaOperand *matrix) {
    LinearMap offsets = swizzled_offsets(&matrix->tile);
    SharedLimits limits = {dtype_bytes(plan->input), VECTOR_BYTES, plan->instruction == MMA_SYNC};
    LinearMap steps =
        linear_compose(offsets, linear_range(matrix->depth, plan->step_bits, matrix->depth.count));
    // A step that lies within a vector's bytes would leave the next one misaligned.
    while (linear_reach(steps) & (uint32_t)(limits.max_vector_bytes - 1))
        limits.max_vector_bytes /= 2;
    limits.allow_matrix &= limits.max_vector_bytes == VECTOR_BYTES;
    matrix->reading = plan_shared_access(linear_compose(offsets, matrix->step.registers),
                                         linear_compose(offsets, matrix->step.threads), limits);
    if (plan->unrolled_steps >> steps.count)
        matrix->reading.offsets = linear_join(matrix->reading.offsets, steps);
    else
        matrix->reading.step_offsets = steps;
}

static void pack_left(Backend *backend, Op *op) {
    MmaPlan *plan = machine_of(op)->mma;
    Value *tile = operand(op, MMA_LEFT);
    Cursor cursor = cursor_for(backend, op, tile);
    Op *pack = insert_machine(&cursor, MACHINE_PACK, 1, &tile);
    machine_of(pack)->mma = plan;
    op->operands.items[MMA_LEFT] = add_result(backend->kernel, pack, packed_type(&plan->operands[0]));
    result(pack, 0)->name = "words";
    plan->operands[0].packed = true;
}

// Such a tile has to pass through shared memory, and wgmma can read it from there.
static bool is_in_other_warps(Backend *backend, const MmaOperand *matrix, const Value *tile) {
    const Layout *made = info_of(backend, tile)->layout;
    return made && !linear_equal(linear_range(made->threads, LANE_BITS, MAX_MAP_BITS),
                                 linear_range(matrix->layout.threads, LANE_BITS, MAX_MAP_BITS));
}

static void place_operand(Placer *placer, Op *op, int index) {
    Backend *backend = placer->backend;
    MmaPlan *plan = machine_of(op)->mma;
    MmaOperand *matrix = &plan->operands[index];
    bool in_place = !matrix->in_registers && use_in_place(op, index);
    // Registers are a shorter way than shared memory from a loaded tile that wgmma cannot read.
    if (index == MMA_LEFT && !in_place && plan->instruction == MMA_WGMMA &&
        is_machine(look_through_views(operand(op, index), NULL)->op, MACHINE_READ))
        matrix->in_registers |= left_registers(plan) <= MAX_OPERAND_REGISTERS;
    if (matrix->in_registers && plan->instruction == MMA_WGMMA)
        matrix->in_registers = is_new_in_each_iteration(backend, op, operand(op, index)) &&
                               !is_in_other_warps(backend, matrix, operand(op, index));
    if (matrix->in_registers) {
        if (plan->instruction == MMA_WGMMA)
            pack_left(backend, op);
        return;
    }
    if (!in_place && !use_earlier_write(placer, op, index))
        write_to_shared(placer, op, index);
    op->operands.items[index] = NULL;
    VEC_PUSH(backend->arena, &machine_of(op)->reads, matrix->tile.buffer);
    if (plan->instruction != MMA_WGMMA)
        plan_reading(plan, matrix);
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

LinearMap warpgroup_offsets(const MmaPlan *plan, int index) {
    const MmaOperand *matrix = &plan->operands[index];
    LinearMap warps = linear_range(plan->acc.threads, LANE_BITS, plan->acc.threads.count);
    warps.columns[0] = warps.columns[1] = 0; // the instruction finds each warp's rows itself
    return linear_compose(matrix->tile.offsets, linear_compose(matrix->from_acc, warps));
}

// A descriptor that differs between warpgroups may take ordinary registers, for each of its steps.
static void choose_descriptors(Backend *backend) {
    enum { MOST_UNMASKED = 2 };
    int differing = 0;
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        for (int i = 0; i < 2 && is_mma_with(op, MMA_WGMMA); i++)
            differing += !machine_of(op)->mma->operands[i].in_registers &&
                         linear_reach(warpgroup_offsets(machine_of(op)->mma, i));
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (is_mma_with(op, MMA_WGMMA))
            machine_of(op)->mma->masks_descriptors = differing > MOST_UNMASKED;
}

void place_mma_operands(Backend *backend) {
    Placer placer = {.backend = backend};
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (!is_machine(op, MACHINE_MMA))
            continue;
        place_operand(&placer, op, MMA_LEFT);
        place_operand(&placer, op, MMA_RIGHT);
        if (is_async_mma(op) && is_zero_tile(operand(op, MMA_ACC)))
            op->operands.items[MMA_ACC] = NULL;
    }
    remove_unused_reads(backend->kernel);
    choose_descriptors(backend);
}
