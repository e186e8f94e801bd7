// Layouts come from two sweeps. Forwards, each tile learns the layout that it would like: a product's is
// fixed, a load's is merely coalesced. Backwards, users ask for layouts, and get them wherever nothing is
// fixed, so that indices, masks and small loads are made directly in the form in which they are used.
#include "codegen/layout/infer.h"

#include "codegen/layout/parts.h"
#include "codegen/machine/build_ir.h"
#include "codegen/machine/coalesce.h"
#include "codegen/machine/philox.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "ir/passes/patterns.h"

enum {
    SMALL_TILE_BYTES = 2 * KIB,
    TINY_TILE_BYTES = 256,
    // A thread may take on this many bits of a tile that is split, even where that makes copies.
    SPLIT_REGISTER_BITS = 3,
    MINOR_SPLIT_REGISTER_BITS = 5,
    MIN_SHARED_WORK_BITS = 2, // an exact function is 8 instructions or more, and its shuffle one or two
};

typedef enum Strength {
    STRENGTH_NONE,
    STRENGTH_WEAK,     // a preference that yields to any request; as a request, a mere default
    STRENGTH_SPLIT,    // chosen so that an `extract` moves nothing; yields to requests that keep it so
    STRENGTH_COMPUTED, // follows from how an operation is done, so any other would take a conversion
    STRENGTH_FIXED,
} Strength;

typedef struct Wish {
    const Layout *layout;
    Strength strength;
} Wish;

struct Inference {
    Backend *backend;
    Wish *preferred, *requested; // by value id
    Wish *split;                 // likewise: the layout that a tile is converted to for its `extract`s
    Splits splits;
};

static Wish make_wish(const Inference *inference, Layout layout, Strength strength) {
    Layout *kept = ARENA_NEW(inference->backend->arena, Layout);
    *kept = layout;
    return (Wish){kept, strength};
}

static bool is_tile(const Value *value) {
    return value && type_size(value->type) > 1;
}

// Such a tile is cheaper to access in any layout than to convert, unless it is what the kernel is about.
static bool is_minor(const Backend *backend, Type type) {
    return type_bytes(type) <=
           (type_size(type) < backend->sizing.largest_tile ? SMALL_TILE_BYTES : TINY_TILE_BYTES);
}

static Wish stronger(Wish first, Wish second) {
    return second.strength > first.strength ? second : first;
}

static Wish strongest_operand(const Inference *inference, const Op *op) {
    Wish best = {0};
    for (int i = 0; i < op->operands.count; i++)
        if (is_tile(operand(op, i)))
            best = stronger(best, inference->preferred[operand(op, i)->id]);
    return best;
}

static Layout default_layout(const Inference *inference, Type type, const Region *region) {
    const Backend *backend = inference->backend;
    int bits = min_int(backend->survey.vector_bits[element_bits(type)], dtype_bytes(type.dtype) == 2 ? 3 : 2);
    LinearMap order = linear_run(1, element_bits(type));
    Layout layout = blocked_layout(order, bits, team_of(backend, region));
    spare_warps_from_folds(backend, order, type.dtype, team_of(backend, region), &layout);
    return layout;
}

// For an operation that takes its operands as they come.
static Layout given_layout(const Inference *inference, const Op *op) {
    Wish wish = strongest_operand(inference, op);
    return wish.layout ? *wish.layout : default_layout(inference, operand(op, 0)->type, op->parent);
}

// Coalesces within each warp's own elements, so that the conversion needs no block-wide barrier.
static Layout coalesce_within_warps(const Access *access, const Layout *layout) {
    LinearMap warps = linear_range(layout->threads, LANE_BITS, layout->threads.count);
    LinearMap own = linear_without(memory_order(access), linear_reach(warps));
    Layout coalesced = blocked_layout(own, max_vector_bits(access), (Team){0});
    coalesced.threads = linear_join(coalesced.threads, warps);
    return coalesced;
}

static Layout write_layout(const Inference *inference, const Op *op) {
    Backend *backend = inference->backend;
    Access access = describe_access(op);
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

// The layout that a tile prefers, or else its default.
static Layout own_layout(const Inference *inference, const Op *user, const Value *value) {
    const Layout *preferred = inference->preferred[value->id].layout;
    return preferred ? *preferred : default_layout(inference, value->type, user->parent);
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

// Whether a `take` is better seen as looking up its index in a table than as rearranging a tile.
static bool is_lookup(const Inference *inference, const Op *take) {
    return !inference->preferred[operand(take, 0)->id].layout ||
           type_size(operand(take, 0)->type) < type_size(result(take, 0)->type);
}

static Wish take_preference(const Inference *inference, const Op *op, Team team) {
    Wish index = inference->preferred[operand(op, 1)->id];
    if (is_lookup(inference, op))
        return index;
    Layout source = own_layout(inference, op, operand(op, 0)), layout;
    LinearMap axis = axis_bits(operand(op, 0)->type, op->axis);
    if (!(linear_reach(linear_range(source.threads, LANE_BITS, MAX_MAP_BITS)) & linear_reach(axis)))
        return make_wish(inference, taken_layout(op, &source), STRENGTH_COMPUTED);
    return layout_within_blocks(op, &source, team, &layout) ? make_wish(inference, layout, STRENGTH_COMPUTED)
                                                            : index;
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
    if (op->code == OP_TAKE)
        return take_preference(inference, op, team);
    // These end with a conversion, which can lead to any layout, as long as it stays in the block.
    if (op->code == OP_SORT || op->code == OP_HISTOGRAM) {
        Layout source = given_layout(inference, op), layout;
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

static void prefer(Inference *inference, const Value *value, Wish wish) {
    if (is_tile(value))
        inference->preferred[value->id] = stronger(wish, inference->preferred[value->id]);
}

static void sweep_forwards(Inference *inference) {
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
                inference->preferred[result(op, i)->id] = wish;
        }
    }
}

static bool machine_needs(const Inference *inference, const Op *op, int index, Layout *layout) {
    const Machine *machine = machine_of(op);
    Backend *backend = inference->backend;
    if (machine->kind == MACHINE_LDGSTS) {
        *layout = ldgsts_layout(&machine->access, team_of(backend, op->parent));
    } else if (machine->kind == MACHINE_WRITE && operand(op, 2)) {
        *layout = blocked_layout(memory_order(&machine->access), machine->mask_run_bits, backend->team);
    } else if (machine->kind == MACHINE_WRITE) {
        *layout = given_layout(inference, op);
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
    return make_wish(inference, default_layout(inference, value->type, defining_region(value)),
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

static void settle_result(Inference *inference, const Op *op, const Value *value) {
    ValueInfo *info = info_of(inference->backend, value);
    Wish *request = &inference->requested[value->id];
    if (is_loop(op))
        *request = stronger(inference->requested[carried_value(op, value->index).argument->id], *request);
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

Inference *infer_layouts(Backend *backend) {
    Inference *inference = ARENA_NEW(backend->arena, Inference);
    int count = backend->kernel->value_count;
    *inference = (Inference){backend, ARENA_ARRAY(backend->arena, Wish, count),
                             ARENA_ARRAY(backend->arena, Wish, count),
                             ARENA_ARRAY(backend->arena, Wish, count), find_splits(backend)};
    // A second sweep carries what a loop's body found round to its start.
    for (int round = 0; round < 3; round++)
        sweep_forwards(inference);
    for (int round = 0; round < 2; round++)
        sweep_backwards(inference, backend->kernel->body);
    return inference;
}
