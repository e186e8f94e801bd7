#include "codegen/layout/parts.h"

enum {
    // Up to four entries of a table cost no more as selections than as one shuffle.
    SELECTED_TABLE_BITS = 2,
    AMPLE_REGISTER_BITS = 3, // a thread with so many elements has no need of a larger share
    MAX_SHARED_INDEX_BITS =
        5, // of an axis in registers whose index is likely constant, or serves many elements
    MAX_GATHERED_KEY_BYTES = 8 << 10,
};

const Value *edited_tile(const Op *op) {
    bool is_edit = op->code == OP_WHERE && is_defined_by(behind_reshapes(operand(op, 0)), OP_BROADCAST) &&
                   is_defined_by(behind_reshapes(operand(op, 1)), OP_BROADCAST);
    return is_edit ? operand(op, 2) : NULL;
}

Op *invariant_loop(const Backend *backend, const Op *op, const Value *source) {
    Op *outermost = NULL;
    for (Op *loop = enclosing_loop(backend, op);
         loop && region_contains(defining_region(source), loop->parent); loop = enclosing_loop(backend, loop))
        outermost = loop;
    return outermost;
}

static const Value *origin_of(const Splits *splits, const Value *value) {
    return splits->origins[value->id] ? splits->origins[value->id] : value;
}

bool is_taken_apart(const Splits *splits, const Value *value) {
    return splits->extracted[origin_of(splits, value)->id] >= type_size(value->type) / 2;
}

LinearMap upcoming_splits(const Splits *splits, const Value *value) {
    const LinearMap *bits = splits->upcoming[behind_reshapes(value)->id];
    return bits ? *bits : (LinearMap){0};
}

uint32_t fixed_bits(const Op *extract) {
    return ((uint32_t)type_size(operand(extract, 0)->type) - 1) & ~linear_reach(view_source(extract));
}

uint32_t joining_bit(const Op *cat) {
    return linear_unused_inputs(view_source(cat));
}

LinearMap take_source(const Op *op) {
    LinearMap source = view_source(op);
    return op->code == OP_TAKE
               ? linear_masked(source, ~linear_reach(axis_bits(operand(op, 0)->type, op->axis)))
               : source;
}

// The walk is backwards, so `bits` are needed sooner than those that are known.
static void want_first(Backend *backend, Splits *splits, const Value *value, LinearMap bits) {
    bits = linear_without(bits, 0);
    if (!bits.count)
        return;
    LinearMap *all = ARENA_NEW(backend->arena, LinearMap);
    *all = linear_join(bits, linear_without(upcoming_splits(splits, value), linear_reach(bits)));
    splits->upcoming[behind_reshapes(value)->id] = all;
}

static void look_ahead(Backend *backend, Splits *splits, const Op *op) {
    LinearMap later = upcoming_splits(splits, result(op, 0));
    if (is_loop(op)) {
        for (int i = 0; i < op->results.count; i++)
            want_first(backend, splits, carried_value(op, i).initial,
                       upcoming_splits(splits, carried_value(op, i).argument));
    } else if (op->code == OP_EXTRACT && is_taken_apart(splits, operand(op, 0))) {
        want_first(backend, splits, operand(op, 0),
                   linear_join(linear_of_mask(fixed_bits(op)), linear_compose(view_source(op), later)));
    } else if (op->code == OP_TAKE) {
        // An axis is worth having whole, if the other axes keep the threads busy; a part would spare no
        // exchange.
        Type type = operand(op, 0)->type;
        Team team = team_of(backend, op->parent);
        LinearMap axis = axis_bits(type, op->axis);
        int most = is_defined_by(operand(op, 1), OP_BROADCAST) ? MAX_SHARED_INDEX_BITS : AMPLE_REGISTER_BITS;
        // A loop reads from shared memory what it would otherwise select among many registers.
        if (invariant_loop(backend, op, behind_reshapes(operand(op, 0))))
            most = SELECTED_TABLE_BITS;
        if (axis.count <= min_int(most, element_bits(type) - LANE_BITS - team.warp_bits - team.block_bits))
            want_first(backend, splits, operand(op, 0), axis);
    } else if (later.count &&
               (op->code == OP_CAT || op->code == OP_PERMUTE || opcode_has(op->code, OP_ELEMENTWISE))) {
        LinearMap bits =
            opcode_has(op->code, OP_ELEMENTWISE) ? later : linear_compose(view_source(op), later);
        for (int i = 0; i < op->operands.count; i++)
            want_first(backend, splits, operand(op, i), bits);
    }
}

static void look_ahead_in(Backend *backend, Splits *splits, const Region *region) {
    for (const Op *op = region->last; op; op = op->previous) {
        for (int r = COUNT_OF(op->regions) - 1; r >= 0; r--)
            if (op->regions[r])
                look_ahead_in(backend, splits, op->regions[r]);
        if (op->results.count)
            look_ahead(backend, splits, op);
    }
}

Splits find_splits(Backend *backend) {
    int count = backend->kernel->value_count;
    Splits splits = {ARENA_ARRAY(backend->arena, const LinearMap *, count),
                     ARENA_ARRAY(backend->arena, const Value *, count),
                     ARENA_ARRAY(backend->arena, int, count)};
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        const Value *earlier = op->code == OP_RESHAPE ? operand(op, 0) : edited_tile(op);
        if (earlier)
            splits.origins[result(op, 0)->id] = origin_of(&splits, earlier);
        if (op->code != OP_EXTRACT)
            continue;
        int *extracted = &splits.extracted[origin_of(&splits, operand(op, 0))->id];
        *extracted = min_int(1 << MAX_TILE_BITS, *extracted + type_size(result(op, 0)->type));
    }
    look_ahead_in(backend, &splits, backend->kernel->body);
    return splits;
}

Layout whole_layout(const Op *extract, const Layout *part) {
    return layout_from_threads(linear_compose(view_source(extract), part->threads),
                               element_bits(operand(extract, 0)->type));
}

Layout joined_layout(const Op *cat, const Layout *halves) {
    LinearMap threads = linear_compose(linear_invert(view_source(cat)), halves->threads);
    int copies = linear_find(&threads, 0);
    if (copies >= 0 && halves->registers.count >= AMPLE_REGISTER_BITS)
        threads.columns[copies] = joining_bit(cat);
    return layout_from_threads(threads, element_bits(result(cat, 0)->type));
}

Layout taken_layout(const Op *take, const Layout *source) {
    return layout_from_threads(linear_compose(linear_invert(view_source(take)), source->threads),
                               element_bits(result(take, 0)->type));
}

bool table_layout(const Op *take, const Layout *taken, Layout *table) {
    Type type = operand(take, 0)->type;
    LinearMap threads = linear_compose(take_source(take), taken->threads),
              entries = axis_bits(type, take->axis);
    bool selects = entries.count <= SELECTED_TABLE_BITS;
    int in_lanes = 0;
    for (int lane = 0; lane < min_int(LANE_BITS, threads.count) && in_lanes < entries.count && !selects;
         lane++)
        if (!threads.columns[lane])
            threads.columns[lane] = entries.columns[in_lanes++];
    *table = layout_from_threads(threads, element_bits(type));
    return (selects || in_lanes == entries.count) &&
           table->registers.count <= max_int(taken->registers.count, AMPLE_REGISTER_BITS);
}

Layout network_layout(const Op *sort, Layout keys, Team team) {
    Type type = operand(sort, 0)->type;
    uint32_t axis = linear_reach(axis_bits(type, sort->fold.axis));
    // Each merge would cross the cluster. For a few keys, it is faster that every block sorts them all.
    if (linear_reach(block_columns(&keys, team)) & axis && type_bytes(type) <= MAX_GATHERED_KEY_BYTES)
        return blocked_layout(linear_run(1, element_bits(type)), 0, (Team){team.warp_bits, 0});
    // Threads that would repeat each other's work share it instead, which costs only a selection.
    for (int i = 0; i < min_int(keys.threads.count, LANE_BITS + team.warp_bits); i++)
        if (!keys.threads.columns[i] && keys.registers.count > 1)
            keys.threads.columns[i] = keys.registers.columns[--keys.registers.count];
    return keys;
}

bool layout_within_blocks(const Op *op, const Layout *source, Team team, Layout *layout) {
    int axis = op->code == OP_SORT ? op->fold.axis : op->axis;
    LinearMap rows =
        linear_masked(block_columns(source, team), ~linear_reach(axis_bits(operand(op, 0)->type, axis)));
    LinearMap blocks = linear_compose(linear_invert(view_source(op)), rows);
    LinearMap own = linear_without(linear_run(1, element_bits(result(op, 0)->type)), linear_reach(blocks));
    *layout = blocked_layout(own, 0, (Team){team.warp_bits, 0});
    layout->threads = linear_join(layout->threads, blocks);
    return linear_reach(blocks) != 0;
}
