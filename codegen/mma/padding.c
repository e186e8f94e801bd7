// Needs: the layouts of products. Leaves: products that skip their padding. Where an array's rows are known
// to be shorter than the tiles that cover them, as with a head of 96 in a tile of 128, two things need no
// tensor-core time:
//
//  - steps along k where both operands are padding, which add nothing. One zero operand is not enough, since
//    the other may hold infinities;
//  - columns of the result that nothing looks at, because every store that they reach clips them.
//
// What no product reads of an operand is not loaded either.
#include "codegen/machine/build_ir.h"
#include "codegen/mma/passes.h"
#include "codegen/mma/plan.h"

enum { MAX_SWEEPS = 8 };

static bool is_whole(Prefix prefix) {
    return prefix.count && !prefix.axis;
}

// What the axis with stride 1 is no longer than, or 0.
static int row_bound(const Array *array) {
    int64_t length;
    int axis = array->facts.unit_axis;
    return axis >= 0 && constant_integer(array->extents[axis], &length) && length <= INT32_MAX
               ? (int)length
               : array->facts.unit_extent_bound;
}

// The part of a box that can be inside its array.
static Prefix inside_of(const Op *op) {
    const Array *array = op->memory.array;
    int axis = array->facts.unit_axis, bound = row_bound(array);
    if ((op->code != OP_LOAD && op->code != OP_STORE) || !bound)
        return WHOLE_TILE;
    const IntegerFacts *corner = &axis_operand(op, axis, AXIS_INDEX)->facts;
    Type type = accessed_type(op);
    if (!corner->bounded || corner->lowest < 0 || corner->lowest >= bound ||
        bound - corner->lowest >= type.shape[axis])
        return WHOLE_TILE;
    return (Prefix){linear_reach(axis_bits(type, axis)), bound - (int)corner->lowest};
}

// How much of an operand's depth is not padding of zeros. Casts keep zeros.
static int filled_depth(Value *value, const MmaOperand *matrix) {
    LinearMap elements = linear_run(1, element_bits(value->type)), step;
    for (;; value = operand(value->op, 0)) {
        value = look_through_views(value, &step);
        elements = linear_compose(step, elements);
        if (!is_defined_by(value, OP_CAST) || value->type.dtype == DTYPE_F8E8M0 ||
            operand(value->op, 0)->type.dtype == DTYPE_F8E8M0)
            break;
    }
    Prefix inside = is_defined_by(value, OP_LOAD) && !operand(value->op, MEMORY_OTHER) ? inside_of(value->op)
                                                                                       : WHOLE_TILE;
    inside = carry_prefix(inside, linear_invert(elements));
    return inside.axis && inside.axis == linear_reach(matrix->depth) ? inside.count
                                                                     : 1 << matrix->depth.count;
}

typedef struct Demand {
    Prefix *seen; // by id
    bool has_grown;
} Demand;

static void demand(Demand *state, const Value *value, Prefix prefix) {
    Prefix *seen = value && prefix.count ? &state->seen[value->id] : NULL;
    if (!seen || is_whole(*seen) || (seen->axis == prefix.axis && seen->count >= prefix.count))
        return;
    *seen = !seen->count || seen->axis == prefix.axis ? prefix : WHOLE_TILE;
    state->has_grown = true;
}

// A thread's columns must be the first of the tile, whichever warp it is in.
static bool can_skip_columns(const MmaPlan *plan) {
    return plan->instruction == MMA_WGMMA && !plan->promotes && plan->column_bits == plan->columns.count;
}

static int seen_columns(const MmaPlan *plan, Prefix seen) {
    int all = 1 << plan->column_bits;
    return seen.axis == linear_reach(plan->columns) && can_skip_columns(plan)
               ? min_int(all, round_up(seen.count, WIDTH_STEP))
               : all;
}

// What a product reads of an operand, given what is seen of its sums.
static Prefix used_part(const MmaPlan *plan, int index, Prefix seen) {
    const MmaOperand *matrix = &plan->operands[index];
    int columns = seen_columns(plan, seen), depth = plan->used_steps << plan->step_bits;
    if (!seen.count)
        return seen;
    if (index == MMA_RIGHT && columns < 1 << plan->column_bits)
        return (Prefix){linear_reach(matrix->outer), columns};
    return plan->instruction == MMA_WGMMA && depth < 1 << matrix->depth.count
               ? (Prefix){linear_reach(matrix->depth), depth}
               : WHOLE_TILE;
}

static Prefix demand_on(const Demand *state, const Op *op, int index) {
    const Op *owner = op->parent->owner;
    if (op->code == OP_STORE && index == MEMORY_VALUE)
        return kept_prefix(op).axis ? kept_prefix(op) : inside_of(op);
    if (op->code == OP_YIELD && owner && (is_loop(owner) || owner->code == OP_IF) &&
        index >= leading_yields(owner))
        return state->seen[result(owner, index - leading_yields(owner))->id];
    if (is_loop(op) && index >= leading_operands(op))
        return state->seen[result(op, index - leading_operands(op))->id];
    if (opcode_has(op->code, OP_ELEMENTWISE) || (is_machine(op, MACHINE_MMA) && index == MMA_ACC))
        return state->seen[result(op, 0)->id];
    if (is_machine(op, MACHINE_MMA) && index < MMA_ACC)
        return used_part(machine_of(op)->mma, index, state->seen[result(op, 0)->id]);
    return is_view(op) ? carry_prefix(state->seen[result(op, 0)->id], view_source(op)) : WHOLE_TILE;
}

// A loop's result stands for all the values of what it carries.
static void sweep(Demand *state, const Region *region) {
    for (const Op *op = region->last; op; op = op->previous) {
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            sweep(state, op->regions[r]);
        for (int i = 0; is_loop(op) && i < op->results.count; i++)
            demand(state, result(op, i), state->seen[carried_value(op, i).argument->id]);
        for (int i = 0; i < op->operands.count; i++)
            demand(state, operand(op, i), demand_on(state, op, i));
    }
}

// NULL if the demand does not settle soon.
static const Prefix *find_what_is_seen(Backend *backend) {
    Demand state = {ARENA_ARRAY(backend->arena, Prefix, backend->kernel->value_count), true};
    for (int sweeps = 0; state.has_grown && sweeps < MAX_SWEEPS; sweeps++) {
        state.has_grown = false;
        sweep(&state, backend->kernel->body);
    }
    return state.has_grown ? NULL : state.seen;
}

// Trimming pays only if the tensor cores then do less, and less is loaded for them.
static void note_trimmable(Backend *backend) {
    Trimmable *trimmable = backend->program->cost.workload.trimmable;
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (!is_machine(op, MACHINE_MMA))
            continue;
        const MmaPlan *plan = machine_of(op)->mma;
        const Op *load = look_through_views(operand(op, MMA_RIGHT), NULL)->op;
        bool pays =
            can_skip_columns(plan) && load && load->code == OP_LOAD && load->memory.array->facts.mappable;
        if (!pays || is_swapped(plan))
            trimmable[SIDE_COLUMNS].tile = 0;
        if (!pays || !is_swapped(plan))
            trimmable[SIDE_ROWS].tile = 0;
    }
}

static bool computes_padding_in_loop(Backend *backend, const Prefix *seen) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (opcode_has(op->code, OP_ELEMENTWISE) && seen[result(op, 0)->id].axis &&
            enclosing_loop(backend, op))
            return true;
    return false;
}

// Stores pass whole tiles to TMA, which clips them. With zeros in the place of the columns that no product
// computes, NVIDIA's compilers drop all the arithmetic on those, and their registers.
static void store_zeros_for_padding(Backend *backend, const Prefix *seen, int columns) {
    Kernel *kernel = backend->kernel;
    FOR_EACH_NESTED_OP (op, kernel->body) {
        for (int i = 0; i < op->results.count && op->code != OP_LOAD; i++)
            if (seen[result(op, i)->id].axis)
                info_of(backend, result(op, i))->needed = seen[result(op, i)->id];
        for (int i = 0; is_loop(op) && i < op->results.count; i++)
            info_of(backend, carried_value(op, i).argument)->needed = info_of(backend, result(op, i))->needed;
    }
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (op->code != OP_STORE || !inside_of(op).axis || inside_of(op).count > columns)
            continue;
        Cursor cursor = cursor_before(kernel, op);
        Value *tile = operand(op, MEMORY_VALUE);
        Value *positions =
            insert_positions(&cursor, DTYPE_I32, tile->type, op->memory.array->facts.unit_axis);
        Value *is_computed = insert_binary(
            &cursor, OP_LT, positions,
            insert_broadcast(&cursor, insert_number(&cursor, DTYPE_I32, columns), positions->type));
        Value *zeros = insert_broadcast(&cursor, insert_constant(&cursor, tile->type.dtype, 0), tile->type);
        op->operands.items[MEMORY_VALUE] =
            insert_where(&cursor, insert_broadcast(&cursor, is_computed, tile->type), tile, zeros);
    }
}

void skip_padding(Backend *backend) {
    note_trimmable(backend);
    bool has_padding = false, skips = false;
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        has_padding |= is_memory_op(op) && (inside_of(op).axis || kept_prefix(op).axis);
    if (!has_padding || !backend->products.count)
        return;
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        MmaPlan *plan = is_machine(op, MACHINE_MMA) ? machine_of(op)->mma : NULL;
        if (!plan || plan->promotes)
            continue;
        int depth = max_int(filled_depth(operand(op, MMA_LEFT), &plan->operands[0]),
                            filled_depth(operand(op, MMA_RIGHT), &plan->operands[1]));
        int steps = ((depth - 1) >> plan->step_bits) + 1;
        skips |= steps < plan->used_steps;
        plan->used_steps = steps;
    }
    const Prefix *seen = find_what_is_seen(backend);
    int columns = 0; // the most that a product has which skips some
    for (const Op *op = seen ? backend->kernel->body->first : NULL; op;
         op = next_nested_op(op, backend->kernel->body)) {
        if (op->code == OP_LOAD && seen[result(op, 0)->id].axis)
            info_of(backend, result(op, 0))->needed = seen[result(op, 0)->id];
        if (is_machine(op, MACHINE_MMA)) {
            MmaPlan *plan = machine_of(op)->mma;
            plan->used_columns = seen_columns(plan, seen[result(op, 0)->id]);
            if (plan->used_columns < 1 << plan->column_bits)
                columns = max_int(columns, plan->used_columns);
        }
    }
    if (columns && !backend->options->width && computes_padding_in_loop(backend, seen))
        store_zeros_for_padding(backend, seen, columns);
    if ((skips || columns) && !backend->options->width)
        report_schedule(backend, "skip_padding", true,
                        "products leave out the steps and columns that lie beyond their arrays' rows");
}
