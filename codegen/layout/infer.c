// Layouts come from two sweeps. After each tile has learnt what it prefers, users ask for layouts, from the
// last to the first. They get them wherever nothing is fixed, so that indices, masks and small loads are made
// directly in the form in which they are used.
#include "codegen/layout/wishes.h"
#include "codegen/machine/build_ir.h"
#include "codegen/machine/coalesce.h"
#include "codegen/machine/philox.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "ir/passes/patterns.h"

enum { MIN_SHARED_WORK_BITS = 2 }; // an exact function is 8 instructions or more, and its shuffle one or two

static Layout written_layout(const Inference *inference, const Op *write) {
    const Value *value = operand(write, 0);
    const Layout **in_transit = &inference->in_transit[value->id];
    if (*in_transit || (*in_transit = transit_layout(inference, write)))
        return **in_transit;
    // Bytes cannot be transposed on their way to shared memory, so they are made in the order that they have
    // there.
    if (dtype_bytes(value->type.dtype) > 1 || inference->preferred[value->id].layout)
        return given_layout(inference, write);
    LinearMap order = linear_without(linear_invert(machine_of(write)->tile.offsets), 0);
    return blocked_layout(order, log2_of(VECTOR_BYTES), team_of(inference->backend, write->parent));
}

static bool machine_needs(const Inference *inference, const Op *op, int index, Layout *layout) {
    const Machine *machine = machine_of(op);
    Backend *backend = inference->backend;
    if (machine->kind == MACHINE_LDGSTS) {
        *layout = ldgsts_layout(&machine->access, team_of(backend, op->parent));
    } else if (machine->kind == MACHINE_WRITE && operand(op, 2)) {
        *layout = blocked_layout(memory_order(&machine->access), machine->mask_run_bits, backend->team);
    } else if (machine->kind == MACHINE_WRITE) {
        *layout = written_layout(inference, op);
    } else if (machine->kind == MACHINE_PACK) {
        *layout = machine->mma->operands[0].layout;
    } else if (machine->kind == MACHINE_MMA && index == MMA_ACC) {
        *layout = machine->mma->acc;
    } else if (machine->kind == MACHINE_MMA && machine->mma->operands[index].in_registers) {
        const MmaOperand *matrix = &machine->mma->operands[index];
        *layout = matrix->packed ? relabel_layout(matrix->layout, packed_elements(matrix)) : matrix->layout;
    } else {
        return false;
    }
    return true;
}

// The value whose layout operand `index` of `op` follows, if there is one.
static const Value *leader_of(const Op *op, int index) {
    const Op *owner = op->parent->owner;
    if (op->code == OP_YIELD)
        return result(owner, index - leading_yields(owner));
    if (is_loop(op))
        return result(op, index - leading_operands(op));
    bool follows = opcode_has(op->code, OP_ELEMENTWISE) || is_view(op) || op->code == OP_CAT ||
                   reads_tile(op) || (op->code == OP_TAKE && index == 1);
    return follows ? result(op, 0) : NULL;
}

// Either the part is some of the operand's registers, or the operand stays as it is and the part moves.
static Layout extracted_layout(const Inference *inference, const Op *op) {
    const Value *value = operand(op, 0);
    Layout own = own_layout(inference, op, value),
           whole = whole_layout(op, layout_of(inference->backend, result(op, 0)));
    Strength strength = inference->preferred[value->id].strength;
    bool is_free = strength == STRENGTH_NONE ||
                   (strength <= STRENGTH_SPLIT && is_minor(inference->backend, value->type));
    int most = max_int(own.registers.count, is_free ? MINOR_SPLIT_REGISTER_BITS : SPLIT_REGISTER_BITS);
    bool may_move = is_free || is_taken_apart(&inference->splits, value);
    return may_move && whole.registers.count <= most &&
                   !crosses_blocks(&own, &whole, team_of(inference->backend, op->parent))
               ? whole
               : own;
}

static Layout source_layout(const Inference *inference, const Op *op) {
    Layout table;
    if (op->code == OP_EXTRACT)
        return extracted_layout(inference, op);
    if (op->code == OP_SORT)
        return network_layout(op, given_layout(inference, op), team_of(inference->backend, op->parent));
    if (op->code != OP_TAKE)
        return given_layout(inference, op);
    bool is_table =
        is_lookup(inference, op) && table_layout(op, layout_of(inference->backend, result(op, 0)), &table);
    return is_table ? table : own_layout(inference, op, operand(op, 0));
}

bool needed_layout(const Inference *inference, const Op *op, int index, Layout *layout) {
    if (!is_tile(operand(op, index)) || op->code == OP_PRINT)
        return false;
    if (op->code == OP_MACHINE)
        return machine_needs(inference, op, index, layout);
    const Value *leader = leader_of(op, index);
    if (leader)
        *layout = *layout_of(inference->backend, leader);
    else
        *layout = is_memory_op(op) ? write_layout(inference, op) : source_layout(inference, op);
    if (is_view(op) || op->code == OP_CAT)
        *layout = relabel_layout(*layout, view_source(op));
    return true;
}

// The layout of a value whose users have all been seen, and whether it is more than a default.
static Wish settle(const Inference *inference, const Value *value, Wish request) {
    Wish preference = inference->preferred[value->id];
    if (preference.strength > STRENGTH_SPLIT)
        return preference;
    // Joined along threads, both halves would be computed twice, and so would all that they were split from.
    if (preference.strength == STRENGTH_SPLIT && is_defined_by(value, OP_CAT) && request.layout &&
        linear_reach(request.layout->threads) & joining_bit(value->op))
        return (Wish){preference.layout, STRENGTH_COMPUTED};
    if (request.strength > STRENGTH_WEAK || (request.layout && !preference.layout))
        return request;
    if (preference.layout)
        return (Wish){preference.layout, STRENGTH_COMPUTED};
    return make_wish(
        inference,
        default_layout(inference->backend, value->type, team_of(inference->backend, defining_region(value))),
        STRENGTH_WEAK);
}

// Where lanes would repeat one another's costly work, as on a gate that is broadcast over a state, each does
// a share and shuffles pass the results on.
static Layout with_less_work(const Inference *inference, const Op *op, Layout layout) {
    if (op->code == OP_RANDOM_BITS)
        return with_runs_in_registers(op, layout);
    const Value *value = result(op, 0);
    LinearMap copies = linear_of_mask(linear_unused_inputs(lane_columns(&layout)));
    int shared_bits = min_int(copies.count, layout.registers.count);
    if (shared_bits < MIN_SHARED_WORK_BITS || inference->backend->kernel->fast_math ||
        !dtype_is(value->type.dtype, KIND_FLOAT) || inference->preferred[value->id].strength != STRENGTH_WEAK)
        return layout;
    for (int i = 0; i < shared_bits; i++)
        layout.threads.columns[log2_of(copies.columns[i])] =
            layout.registers.columns[--layout.registers.count];
    return layout;
}

static bool has_product_layout(const Inference *inference, const Value *value) {
    const Layout *needed = inference->uses[value->id].by_product;
    return inference->preferred[value->id].strength == STRENGTH_FIXED ||
           (needed && same_threads(needed, layout_of(inference->backend, value)));
}

static void note_use(Inference *inference, const Op *op, int index, Layout layout) {
    Uses *uses = &inference->uses[operand(op, index)->id];
    const Value *leader = leader_of(op, index);
    if (op->code == OP_BROADCAST || uses->is_adopted)
        return;
    if (is_machine(op, MACHINE_MMA) || is_machine(op, MACHINE_PACK) ||
        (leader && has_product_layout(inference, leader)))
        uses->by_product = make_wish(inference, layout, STRENGTH_FIXED).layout;
    else
        uses->by_indifferent |= leader ? inference->uses[leader->id].by_indifferent
                                       : op->code == OP_REDUCE || is_machine(op, MACHINE_WRITE);
}

// A reduction would ask for the layout that the tile happens to prefer, and a product for its own. If the
// tile prefers the product's from the start, it need not be converted. But where that has copies, threads
// would repeat each other's work.
static void adopt_product_layout(Inference *inference, const Value *value) {
    Uses *uses = &inference->uses[value->id];
    Wish *preference = &inference->preferred[value->id];
    bool is_computed = inference->is_data[value->id] && !reads_tile(value->op) &&
                       !is_machine(value->op, MACHINE_READ) && !is_view(value->op);
    if (!uses->by_product || !uses->by_indifferent || !is_computed || preference->strength > STRENGTH_WEAK ||
        linear_unused_inputs(uses->by_product->threads))
        return;
    *preference = (Wish){uses->by_product, STRENGTH_COMPUTED};
    inference->has_adopted = uses->is_adopted = true;
}

static void settle_result(Inference *inference, const Op *op, const Value *value) {
    ValueInfo *info = info_of(inference->backend, value);
    Wish *request = &inference->requested[value->id];
    if (is_loop(op))
        *request = stronger(inference->requested[carried_value(op, value->index).argument->id], *request);
    adopt_product_layout(inference, value);
    *request = settle(inference, value, *request);
    if (opcode_has(op->code, OP_COSTLY))
        *request = make_wish(inference, with_less_work(inference, op, *request->layout), request->strength);
    info->layout = info->wanted = request->layout;
    if (is_loop(op))
        info_of(inference->backend, carried_value(op, value->index).argument)->layout = info->layout;
    if (!reads_tile(op) || info->keeps_wanted_layout)
        return;
    Access access = describe_access(op);
    if (!is_coalesced(&access, info->wanted) && !is_minor(inference->backend, access.type))
        info->layout = inference->preferred[value->id].layout;
}

static void sweep_backwards(Inference *inference, const Region *region) {
    for (const Op *op = region->last; op; op = op->previous) {
        for (int i = 0; i < op->results.count; i++)
            if (is_tile(result(op, i)))
                settle_result(inference, op, result(op, i));
        for (int r = COUNT_OF(op->regions) - 1; r >= 0; r--)
            if (op->regions[r])
                sweep_backwards(inference, op->regions[r]);
        for (int i = 0; i < op->operands.count; i++) {
            Layout layout;
            if (!needed_layout(inference, op, i, &layout))
                continue;
            note_use(inference, op, i, layout);
            const Value *leader = leader_of(op, i);
            bool is_default = leader && inference->requested[leader->id].strength == STRENGTH_WEAK;
            Wish *request = &inference->requested[operand(op, i)->id];
            // Where users disagree one of them pays for a conversion, and it should not be the tile's maker
            // too.
            const Layout *own = inference->preferred[operand(op, i)->id].layout;
            if (request->strength < (is_default ? STRENGTH_WEAK : STRENGTH_FIXED) ||
                (!is_default && own && same_threads(own, &layout) && !same_threads(own, request->layout)))
                *request = make_wish(inference, layout, is_default ? STRENGTH_WEAK : STRENGTH_FIXED);
        }
        // Only what was asked of loop-carried values is of use to the next sweep.
        for (int i = 0; i < op->results.count; i++)
            inference->requested[result(op, i)->id] = (Wish){0};
    }
}

static bool *find_data(Backend *backend) {
    bool *is_data = ARENA_ARRAY(backend->arena, bool, backend->kernel->value_count);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        bool makes_data = !opcode_has(op->code, OP_ELEMENTWISE) && !is_view(op) && op->code != OP_ARANGE;
        for (int i = 0; i < op->operands.count; i++)
            makes_data |= is_tile(operand(op, i)) && (!operand(op, i)->op || is_data[operand(op, i)->id]);
        for (int i = 0; i < op->results.count; i++)
            is_data[result(op, i)->id] = makes_data;
    }
    return is_data;
}

static void sweep(Inference *inference) {
    Backend *backend = inference->backend;
    int count = backend->kernel->value_count;
    inference->preferred = ARENA_ARRAY(backend->arena, Wish, count);
    inference->requested = ARENA_ARRAY(backend->arena, Wish, count);
    inference->split = ARENA_ARRAY(backend->arena, Wish, count);
    // A second sweep carries what a loop's body found round to its start.
    for (int round = 0; round < 3; round++)
        sweep_forwards(inference);
    for (int round = 0; round < 2; round++)
        sweep_backwards(inference, backend->kernel->body);
}

Inference *infer_layouts(Backend *backend) {
    Inference *inference = ARENA_NEW(backend->arena, Inference);
    *inference =
        (Inference){backend, .splits = find_splits(backend),
                    .uses = ARENA_ARRAY(backend->arena, Uses, backend->kernel->value_count),
                    .is_data = find_data(backend),
                    .in_transit = ARENA_ARRAY(backend->arena, const Layout *, backend->kernel->value_count)};
    sweep(inference);
    if (inference->has_adopted)
        sweep(inference);
    return inference;
}
