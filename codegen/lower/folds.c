// Needs: layouts. Leaves: each reduction and scan as steps that stay within a thread or a warp, with
// conversions between them. The layout says which steps there are: bits of the axis that lie in registers
// need none, those in lanes need shuffles, and those in warps or blocks must first be brought closer.
#include "codegen/layout/infer.h"
#include "codegen/lower/passes.h"
#include "codegen/machine/build_ir.h"

enum {
    MAX_GATHERED_BITS = 3, // more partial results than 2^this are better read one to a lane
    MAX_PARTIAL_REGISTER_BITS = 5,
};

typedef enum Level { IN_REGISTERS, IN_LANES, IN_WARPS, IN_BLOCKS } Level;

// A reduction or a scan that is partly lowered.
typedef struct Reducer {
    Backend *backend;
    Op *op;
    Cursor cursor;
    Team team;
    ValueList tiles; // what is still to be combined
    uint32_t bits;   // of their elements
    bool commutes, reverse;
} Reducer;

static Level level_of(const Reducer *reducer, uint32_t bit) {
    int input = linear_find(&layout_of(reducer->backend, reducer->tiles.items[0])->threads, bit);
    return input < 0                                     ? IN_REGISTERS
           : input < LANE_BITS                           ? IN_LANES
           : input < LANE_BITS + reducer->team.warp_bits ? IN_WARPS
                                                         : IN_BLOCKS;
}

// The bits to combine along next. Without commutativity, neighbours must be combined first.
static uint32_t next_bits(const Reducer *reducer, Level *level) {
    LinearMap bits = linear_of_mask(reducer->bits);
    *level = level_of(reducer, bits.columns[0]);
    for (int i = 1; i < bits.count && reducer->commutes; i++)
        *level = (Level)min_int((int)*level, (int)level_of(reducer, bits.columns[i]));
    uint32_t chosen = 0;
    for (int i = 0; i < bits.count; i++) {
        if (level_of(reducer, bits.columns[i]) == *level)
            chosen |= bits.columns[i];
        else if (!reducer->commutes)
            break;
    }
    return chosen;
}

static void convert_all(const Reducer *reducer, ValueList *tiles, const Layout *layout) {
    for (int i = 0; i < tiles->count; i++)
        tiles->items[i] = convert_layout(reducer->backend, &reducer->cursor, tiles->items[i], layout);
}

// A layout with `bits` in registers or idle lanes. Where that would take many registers, the threads that
// held them share out the other elements instead.
static Layout bring_closer(const Reducer *reducer, uint32_t bits, bool may_use_lanes) {
    Layout layout = *layout_of(reducer->backend, reducer->tiles.items[0]);
    LinearMap moving = linear_of_mask(bits);
    uint32_t freed = 0;
    for (int i = 0; i < moving.count; i++) {
        int input = linear_find(&layout.threads, moving.columns[i]);
        layout.threads.columns[input] = 0;
        freed |= 1u << input;
    }
    bool use_lanes = may_use_lanes && moving.count > MAX_GATHERED_BITS;
    for (int lane = 0; lane < LANE_BITS && use_lanes && moving.count; lane++)
        if (!layout.threads.columns[lane])
            layout.threads.columns[lane] = moving.columns[--moving.count];
    for (int input = LANE_BITS; input < LANE_BITS + reducer->team.warp_bits && may_use_lanes; input++)
        if (freed >> input & 1 && layout.registers.count &&
            layout.registers.count + moving.count > MAX_PARTIAL_REGISTER_BITS)
            layout.threads.columns[input] = layout.registers.columns[--layout.registers.count];
    layout.registers = linear_join(moving, layout.registers);
    return layout;
}

static Op *insert_step(const Reducer *reducer, MachineKind kind, const ValueList *operands, uint32_t bits) {
    Kernel *kernel = reducer->backend->kernel;
    Op *step = clone_op(&reducer->cursor, reducer->op, &(ValueMap){0});
    step->operands = step->results = (ValueList){0};
    for (int i = 0; i < operands->count; i++)
        add_operand(kernel, step, operands->items[i]);
    Machine *machine = make_machine(kernel, step, kind);
    machine->fold.bits = bits;
    machine->fold.commutes = reducer->commutes;
    machine->fold.reverse = reducer->reverse;
    return step;
}

// Gives `step` the tiles that are left once `bits` are reduced, and makes them the reducer's.
static LinearMap add_reduced_results(Reducer *reducer, Op *step, uint32_t bits, Layout layout) {
    int count = element_bits(reducer->tiles.items[0]->type);
    LinearMap kept = drop_bits(count, bits);
    for (int i = 0; i < reducer->tiles.count; i++) {
        Type type = {reducer->tiles.items[i]->type.dtype, 1, {1 << (count - linear_of_mask(bits).count)}};
        reducer->tiles.items[i] = add_result(reducer->backend->kernel, step, type);
        set_layout(reducer->backend, reducer->tiles.items[i], relabel_layout(layout, kept));
    }
    reducer->bits = linear_apply(&kept, reducer->bits);
    return kept;
}

static void replace_results(const Reducer *reducer, ValueList *tiles) {
    Backend *backend = reducer->backend;
    for (int i = 0; i < tiles->count; i++) {
        Value *old = result(reducer->op, i);
        Value *tile = convert_layout(backend, &reducer->cursor, tiles->items[i], layout_of(backend, old));
        Value *shaped = insert_reshape(&reducer->cursor, tile, old->type);
        set_layout(backend, shaped, *layout_of(backend, tile));
        shaped->facts = old->facts;
        tile->name = old->name ? old->name : tile->name;
        supersede(old, shaped);
    }
}

static void lower_reduction(Reducer *reducer) {
    while (reducer->bits) {
        Level level;
        uint32_t bits = next_bits(reducer, &level);
        if (level >= IN_WARPS) {
            Layout closer = bring_closer(reducer, bits, true);
            convert_all(reducer, &reducer->tiles, &closer);
        } else {
            Op *step = insert_step(reducer, MACHINE_FOLD, &reducer->tiles, bits);
            add_reduced_results(reducer, step, bits, *layout_of(reducer->backend, reducer->tiles.items[0]));
        }
    }
    replace_results(reducer, &reducer->tiles);
}

// Each step widens the runs that the prefixes cover, using the totals of the runs so far. With 4 neighbours
// in a thread, 32 lanes and 2 warps: step one scans each 4 and leaves 64 totals; step two scans those along
// the lanes, adds to each prefix the total before its run, and leaves 2; step three does the same once both
// warps have both.
static void lower_scan(Reducer *reducer) {
    Backend *backend = reducer->backend;
    int count = reducer->tiles.count;
    ValueList prefixes = {0};
    for (int i = 0; i < count; i++)
        VEC_PUSH(backend->arena, &prefixes, reducer->tiles.items[i]);
    LinearMap to_totals = linear_run(1, element_bits(reducer->tiles.items[0]->type));
    while (reducer->bits) {
        Level level;
        uint32_t bits = next_bits(reducer, &level);
        if (level >= IN_WARPS) {
            Layout closer = bring_closer(reducer, bits, false);
            convert_all(reducer, &reducer->tiles, &closer);
        }
        Layout totals_layout = *layout_of(backend, reducer->tiles.items[0]);
        Op *step = insert_step(reducer, MACHINE_SCAN, &prefixes, bits);
        machine_of(step)->fold.totals = to_totals;
        for (int i = 0; i < count; i++) {
            add_operand(backend->kernel, step, reducer->tiles.items[i]);
            const Layout *layout = layout_of(backend, prefixes.items[i]);
            prefixes.items[i] = add_result(backend->kernel, step, prefixes.items[i]->type);
            set_layout(backend, prefixes.items[i], *layout);
        }
        to_totals = linear_compose(add_reduced_results(reducer, step, bits, totals_layout), to_totals);
    }
    replace_results(reducer, &prefixes);
}

void lower_folds(Backend *backend) {
    Kernel *kernel = backend->kernel;
    for (Op *op = kernel->body->first, *next; op; op = next) {
        if (op->code != OP_REDUCE && op->code != OP_SCAN) {
            next = next_nested_op(op, kernel->body);
            continue;
        }
        Reducer reducer = {backend,
                           op,
                           cursor_before(kernel, op),
                           team_of(backend, op->parent),
                           .bits = linear_reach(folded_bits(op)),
                           .commutes = op->code == OP_REDUCE && op->fold.commutes,
                           .reverse = op->fold.reverse};
        for (int i = 0; i < op->operands.count; i++)
            VEC_PUSH(backend->arena, &reducer.tiles, current_value(operand(op, i)));
        (op->code == OP_REDUCE ? lower_reduction : lower_scan)(&reducer);
        next = op->next;
        remove_op(op);
    }
    apply_replacements(kernel->body);
}
