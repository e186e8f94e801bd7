// The forward sweep, in which each tile learns the layout that it would like: a product's is fixed, a load's
// is merely coalesced.
#include "codegen/layout/wishes.h"
#include "codegen/machine/build_ir.h"
#include "codegen/machine/coalesce.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "ir/passes/patterns.h"

static Wish strongest_operand(const Inference *inference, const Op *op) {
    Wish best = {0};
    for (int i = 0; i < op->operands.count; i++)
        if (is_tile(operand(op, i)))
            best = stronger(best, inference->preferred[operand(op, i)->id]);
    return best;
}

Layout given_layout(const Inference *inference, const Op *op) {
    Wish wish = strongest_operand(inference, op);
    return wish.layout ? *wish.layout
                       : default_layout(inference->backend, operand(op, 0)->type,
                                        team_of(inference->backend, op->parent));
}

// Coalesces within each warp's own elements, so that the conversion needs no block-wide barrier.
static Layout coalesce_within_warps(const Access *access, const Layout *layout) {
    LinearMap warps = linear_range(layout->threads, LANE_BITS, layout->threads.count);
    LinearMap own = linear_without(memory_order(access), linear_reach(warps));
    Layout coalesced = blocked_layout(own, max_vector_bits(access), (Team){0});
    coalesced.threads = linear_join(coalesced.threads, warps);
    return coalesced;
}

// Only additions of floats come in vectors.
static bool is_scalar_atomic(const Backend *backend, const Op *op) {
    DType dtype = op->memory.array->dtype;
    bool has_vectors =
        dtype == DTYPE_F16 || (backend->hardware.has_tma && (dtype == DTYPE_F32 || dtype == DTYPE_BF16));
    return op->code == OP_ATOMIC && (op->memory.atomic != ATOMIC_ADD || !has_vectors);
}

Layout write_layout(const Inference *inference, const Op *op) {
    Backend *backend = inference->backend;
    Access access = describe_access(op);
    // L2 takes a turn for each sector that an instruction touches, so neighbours go to neighbouring lanes.
    if (is_scalar_atomic(backend, op) && max_vector_bits(&access) && !backend->products.count)
        return blocked_layout(memory_order(&access), 0, backend->team);
    Layout coalesced = coalesced_layout(backend, &access, backend->team);
    const Value *value = operand(op, MEMORY_VALUE);
    Wish wish = is_tile(value) ? inference->preferred[value->id] : (Wish){0};
    if (!wish.layout)
        return coalesced;
    if (is_coalesced(&access, wish.layout) || is_minor(backend, access.type) ||
        can_stage_store(backend, op, wish.layout))
        return *wish.layout;
    Layout local = coalesce_within_warps(&access, wish.layout);
    return wish.strength == STRENGTH_FIXED && is_coalesced(&access, &local) ? local : coalesced;
}

Layout own_layout(const Inference *inference, const Op *user, const Value *value) {
    const Layout *preferred = inference->preferred[value->id].layout;
    return preferred
               ? *preferred
               : default_layout(inference->backend, value->type, team_of(inference->backend, user->parent));
}

// Coalesced, with as many of the bits along which it will be split in registers as that allows.
static Layout read_layout(const Inference *inference, const Op *op, Team team) {
    Access access = reads_tile(op) ? describe_access(op) : machine_of(op)->access;
    Layout plain = coalesced_layout(inference->backend, &access, team), best = plain;
    LinearMap wanted = upcoming_splits(&inference->splits, result(op, 0));
    for (int count = 1; count <= min_int(wanted.count, plain.registers.count); count++) {
        Layout layout = hold_in_registers(plain, linear_range(wanted, 0, count), 0);
        if (same_threads(&layout, &plain))
            continue;
        layout.threads = deal_in_order(layout.threads, memory_order(&access));
        if (!is_coalesced(&access, &layout))
            break;
        best = layout_from_threads(layout.threads, element_bits(access.type));
    }
    return best;
}

// Registers are a cache of the bits that `extract`s split along. A miss costs a conversion, which then
// fetches as many of the next bits as fit: ten stages of an FFT in 32 registers miss once.
static Wish after_miss(const Inference *inference, const Op *op, Wish wish, Team team) {
    const Value *whole = operand(op, 0);
    LinearMap fixed = linear_of_mask(fixed_bits(op));
    LinearMap later = linear_without(upcoming_splits(&inference->splits, whole), fixed_bits(op));
    Layout layout = hold_in_registers(*wish.layout, linear_join(fixed, later), fixed.count);
    // Data that move anyway may as well arrive in the order that a store will want.
    bool stays_in_warp = linear_equal(warp_columns(&layout, team), warp_columns(wish.layout, team));
    int moved = stays_in_warp ? LANE_BITS : LANE_BITS + team.warp_bits;
    LinearMap dealt =
        deal_in_order(linear_range(layout.threads, 0, moved), linear_run(1, element_bits(whole->type)));
    layout.threads = linear_join(dealt, linear_range(layout.threads, moved, layout.threads.count));
    // A small tile may yet be loaded in whatever layout the users of its parts ask for.
    return make_wish(inference, layout,
                     is_minor(inference->backend, whole->type) ? wish.strength : STRENGTH_COMPUTED);
}

static Wish extract_preference(const Inference *inference, const Op *op, Team team) {
    const Value *whole = operand(op, 0);
    Wish wish = inference->preferred[whole->id];
    if (!wish.layout)
        return wish;
    wish.strength = (Strength)max_int((int)wish.strength, STRENGTH_SPLIT);
    bool misses = linear_reach(wish.layout->threads) & fixed_bits(op);
    bool fits =
        linear_of_mask(fixed_bits(op)).count <= max_int(wish.layout->registers.count, SPLIT_REGISTER_BITS);
    if (misses && fits && is_taken_apart(&inference->splits, whole))
        wish = inference->split[behind_reshapes(whole)->id] = after_miss(inference, op, wish, team);
    else if (linear_reach(warp_columns(wish.layout, team)) & fixed_bits(op))
        return (Wish){0}; // from shared memory, the part can be read in any layout
    return make_wish(inference, relabel_layout(*wish.layout, linear_invert(view_source(op))), wish.strength);
}

bool is_lookup(const Inference *inference, const Op *take) {
    return !inference->preferred[operand(take, 0)->id].layout ||
           type_size(operand(take, 0)->type) < type_size(result(take, 0)->type);
}

static Wish take_preference(const Inference *inference, const Op *op, Team team) {
    Wish index = inference->preferred[operand(op, 1)->id];
    if (is_lookup(inference, op))
        return index;
    Layout source = own_layout(inference, op, operand(op, 0)), layout;
    LinearMap axis = axis_bits(operand(op, 0)->type, op->axis);
    // A source that stays in shared memory throughout a loop can be read in any layout.
    Strength strength = invariant_loop(inference->backend, op, behind_reshapes(operand(op, 0)))
                            ? STRENGTH_WEAK
                            : STRENGTH_COMPUTED;
    if (!(linear_reach(linear_range(source.threads, LANE_BITS, MAX_MAP_BITS)) & linear_reach(axis)))
        return make_wish(inference, taken_layout(op, &source), strength);
    return layout_within_blocks(op, &source, team, &layout) ? make_wish(inference, layout, STRENGTH_COMPUTED)
                                                            : index;
}

// A tile that is filled part by part takes each where it was computed. Threads that hold copies of a part, as
// of a sum, keep one part each.
static Wish filled_preference(const Inference *inference, const Op *edit) {
    const Op *broadcast = behind_reshapes(operand(edit, 1))->op;
    Wish part = inference->preferred[operand(broadcast, 0)->id];
    const Value *earlier = behind_reshapes(edited_tile(edit));
    bool is_one_of_many = !earlier->op || edited_tile(earlier->op);
    if (!part.layout || !is_one_of_many || inference->preferred[earlier->id].layout)
        return (Wish){0};
    LinearMap source = view_source(broadcast), parts = linear_of_mask(linear_unused_inputs(source));
    LinearMap threads = linear_compose(linear_invert(source), part.layout->threads);
    Team team = team_of(inference->backend, edit->parent);
    threads.count = LANE_BITS + team.warp_bits + team.block_bits;
    for (int i = 0, dealt = 0; i < threads.count; i++)
        threads.columns[i] = threads.columns[i] ? threads.columns[i] : linear_column(&parts, dealt++);
    return make_wish(inference, layout_from_threads(threads, element_bits(result(edit, 0)->type)),
                     min_int(part.strength, STRENGTH_COMPUTED));
}

static Wish preference_of(const Inference *inference, const Op *op) {
    Backend *backend = inference->backend;
    Team team = team_of(backend, op->parent);
    if (reads_tile(op) || is_machine(op, MACHINE_READ))
        return make_wish(inference, read_layout(inference, op, team), STRENGTH_WEAK);
    if (op->code == OP_EXTRACT)
        return extract_preference(inference, op, team);
    // Parts go back in the layout in which they were taken out.
    if (edited_tile(op) && inference->split[behind_reshapes(edited_tile(op))->id].layout)
        return inference->split[behind_reshapes(edited_tile(op))->id];
    Wish filled = edited_tile(op) ? filled_preference(inference, op) : (Wish){0};
    if (filled.layout)
        return filled;
    if (op->code == OP_TAKE)
        return take_preference(inference, op, team);
    // These end with a conversion, which can lead to any layout, as long as it stays in the block.
    if (op->code == OP_SORT || op->code == OP_HISTOGRAM) {
        Layout source = given_layout(inference, op), layout;
        // A sort within each thread needs none.
        if (op->code == OP_SORT &&
            !(linear_reach(source.threads) & linear_reach(axis_bits(operand(op, 0)->type, op->fold.axis))))
            return make_wish(inference, taken_layout(op, &source), STRENGTH_WEAK);
        bool keeps_rows = op->code == OP_SORT && layout_within_blocks(op, &source, team, &layout);
        return keeps_rows ? make_wish(inference, layout, STRENGTH_WEAK) : (Wish){0};
    }
    if (op->code == OP_ATOMIC)
        return make_wish(inference, write_layout(inference, op), STRENGTH_COMPUTED);
    if (op->code == OP_SCAN)
        return make_wish(inference, given_layout(inference, op), STRENGTH_COMPUTED);
    if (op->code == OP_REDUCE) {
        LinearMap kept = drop_bits(element_bits(operand(op, 0)->type), linear_reach(folded_bits(op)));
        return make_wish(inference, relabel_layout(given_layout(inference, op), kept), STRENGTH_COMPUTED);
    }
    if (is_machine(op, MACHINE_MMA))
        return (Wish){&machine_of(op)->mma->acc, STRENGTH_FIXED};
    if (is_machine(op, MACHINE_PACK)) {
        const MmaOperand *matrix = &machine_of(op)->mma->operands[0];
        return make_wish(inference, relabel_layout(matrix->layout, packed_elements(matrix)), STRENGTH_FIXED);
    }
    Wish wish = op->code == OP_BROADCAST ? (Wish){0} : strongest_operand(inference, op);
    if (wish.layout && op->code == OP_PERMUTE)
        return make_wish(inference, relabel_layout(*wish.layout, linear_invert(view_source(op))),
                         wish.strength);
    if (wish.layout && op->code == OP_CAT)
        return make_wish(inference, joined_layout(op, wish.layout), wish.strength);
    return wish;
}

static Wish or_adopted(const Inference *inference, const Value *value, Wish wish) {
    const Uses *uses = &inference->uses[value->id];
    return uses->is_adopted ? stronger(wish, (Wish){uses->by_product, STRENGTH_COMPUTED}) : wish;
}

static void prefer(Inference *inference, const Value *value, Wish wish) {
    if (is_tile(value))
        inference->preferred[value->id] =
            stronger(or_adopted(inference, value, wish), inference->preferred[value->id]);
}

void sweep_forwards(Inference *inference) {
    FOR_EACH_NESTED_OP (op, inference->backend->kernel->body) {
        const Op *owner = op->parent->owner;
        if (is_loop(op)) {
            for (int i = 0; i < op->results.count; i++) {
                const Value *argument = carried_value(op, i).argument;
                Wish initial = inference->preferred[carried_value(op, i).initial->id];
                inference->preferred[argument->id] = stronger(inference->preferred[argument->id], initial);
            }
        } else if (op->code == OP_YIELD && owner && (is_loop(owner) || owner->code == OP_IF)) {
            for (int i = 0; i < owner->results.count; i++) {
                prefer(inference, result(owner, i),
                       inference->preferred[operand(op, leading_yields(owner) + i)->id]);
                if (!is_loop(owner))
                    continue;
                prefer(inference, carried_value(owner, i).argument,
                       inference->preferred[result(owner, i)->id]);
                inference->preferred[result(owner, i)->id] =
                    inference->preferred[carried_value(owner, i).argument->id];
            }
        } else if (op->code != OP_IF && op->results.count && is_tile(result(op, 0))) {
            Wish wish = preference_of(inference, op);
            for (int i = 0; i < op->results.count; i++)
                inference->preferred[result(op, i)->id] = or_adopted(inference, result(op, i), wish);
        }
    }
}
