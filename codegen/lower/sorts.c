// Needs: layouts, and sorts of unsigned keys. Leaves: each as a bitonic network whose steps stay within a
// thread or a warp, with conversions between them.
//
// Merge m turns pairs of sorted runs, one rising and one falling, into runs of 2^m. It compares the elements
// that differ in bit m - 1 of their position, then in bit m - 2, and so on. Runs that have to fall are
// complemented meanwhile, so that every comparison goes the same way. To keep only the first K, runs grow to
// K, and from then on the lesser of each two opposite keys make up the next run.
#include "codegen/layout/convert.h"
#include "codegen/layout/operations.h"
#include "codegen/lower/passes.h"
#include "codegen/lower/tiles.h"
#include "codegen/machine/build_ir.h"

typedef struct Sorter {
    Backend *backend;
    Cursor cursor;
    Value *keys;
    Network *network; // that gives `keys`, if more steps may join it
    LinearMap axis;   // the element bits of the positions that are left
} Sorter;

static const Layout *current_layout(const Sorter *sorter) {
    return layout_of(sorter->backend, sorter->keys);
}

static int thread_input(const Sorter *sorter, uint32_t bit) {
    return linear_find(&current_layout(sorter)->threads, bit);
}

static void open_network(Sorter *sorter, Type type, Layout layout, LinearMap inputs, uint32_t halved) {
    Op *op = insert_machine(&sorter->cursor, MACHINE_NETWORK, 1, &sorter->keys);
    machine_of(op)->network = sorter->network = ARENA_NEW(sorter->backend->arena, Network);
    *sorter->network = (Network){inputs, .halved = halved};
    sorter->keys = add_result(sorter->backend->kernel, op, type);
    sorter->keys->name = "keys";
    set_layout(sorter->backend, sorter->keys, layout);
}

static void add_step(Sorter *sorter, StepKind kind, uint32_t bits) {
    Layout layout = *current_layout(sorter);
    if (!sorter->network)
        open_network(sorter, sorter->keys->type, layout, layout.registers, 0);
    LinearMap registers = linear_invert(layout.registers), threads = linear_invert(layout.threads);
    NetworkStep step = {kind, linear_apply(&registers, bits), linear_apply(&threads, bits)};
    int count = sorter->network->steps.count;
    NetworkStep *last = count ? &sorter->network->steps.items[count - 1] : NULL;
    if (last && last->kind == STEP_LANES && kind == STEP_LANES &&
        (last->threads & -last->threads) == 2 * step.threads)
        last->threads |= step.threads;
    else
        VEC_PUSH(sorter->backend->arena, &sorter->network->steps, step);
}

static void move_keys(Sorter *sorter, Layout layout) {
    sorter->keys = convert_layout(sorter->backend, &sorter->cursor, sorter->keys, &layout);
    sorter->network = NULL;
}

// The order in which the keys arrive means nothing, so the bits of the axis can be renamed for free. The low
// ones are compared most often, and become those that lie in registers.
static void start_network(Sorter *sorter) {
    Layout layout = *current_layout(sorter);
    LinearMap nearest_first =
        linear_within(linear_join(layout.registers, layout.threads), linear_reach(sorter->axis));
    LinearMap renamed = linear_run(1, element_bits(sorter->keys->type));
    for (int i = 0; i < nearest_first.count; i++)
        renamed.columns[log2_of(nearest_first.columns[i])] = sorter->axis.columns[i];
    open_network(sorter, sorter->keys->type, relabel_layout(layout, renamed), layout.registers, 0);
}

static void complement(Sorter *sorter, uint32_t bits) {
    if (bits)
        add_step(sorter, STEP_COMPLEMENT, bits);
}

static void merge(Sorter *sorter, int run_bits) {
    for (int i = run_bits - 1; i >= 0; i--) {
        uint32_t bit = sorter->axis.columns[i];
        if (thread_input(sorter, bit) >= LANE_BITS) {
            LinearMap upcoming = {0};
            for (int next = i; next >= 0; next--)
                linear_push(&upcoming, sorter->axis.columns[next]);
            upcoming = linear_without(upcoming, linear_reach(lane_columns(current_layout(sorter))));
            move_keys(sorter, hold_in_registers(*current_layout(sorter), upcoming, 1));
        }
        add_step(sorter, thread_input(sorter, bit) < 0 ? STEP_REGISTERS : STEP_LANES, bit);
    }
}

// Keeps the lesser of the keys that differ in the bit above the runs.
static void halve(Sorter *sorter, int run_bits) {
    uint32_t bit = sorter->axis.columns[run_bits];
    int input = thread_input(sorter, bit);
    if (input >= 0) {
        // The threads that held the other half get other work, unless that would spread a run over warps.
        Layout layout = *current_layout(sorter);
        uint32_t run = linear_reach(linear_range(sorter->axis, 0, run_bits));
        LinearMap spare = linear_without(layout.registers, input < LANE_BITS ? 0 : run);
        layout.threads.columns[input] = spare.count ? spare.columns[spare.count - 1] : 0;
        move_keys(sorter, layout_from_threads(layout.threads, element_bits(sorter->keys->type)));
    }
    Type type = sorter->keys->type;
    LinearMap kept = drop_bits(element_bits(type), bit);
    Layout layout = *current_layout(sorter);
    type = (Type){type.dtype, 1, {type_size(type) / 2}};
    open_network(sorter, type, relabel_layout(layout, kept), linear_without(layout.registers, bit), bit);
    sorter->axis.count--;
}

static void lower_sort(Backend *backend, Op *op) {
    Value *old = result(op, 0);
    Sorter sorter = {backend, cursor_before(backend->kernel, op), current_value(operand(op, 0)),
                     .axis = axis_bits(operand(op, 0)->type, op->fold.axis)};
    int run_bits = axis_bits(old->type, op->fold.axis).count;
    start_network(&sorter);
    // During merge m, the runs that fall are those with bit m set.
    uint32_t falling = 0;
    for (int m = 1; m <= run_bits; m++) {
        complement(&sorter, falling ^ linear_column(&sorter.axis, m));
        falling = linear_column(&sorter.axis, m);
        merge(&sorter, m);
    }
    while (sorter.axis.count > run_bits) {
        complement(&sorter, falling);
        halve(&sorter, run_bits);
        falling = run_bits ? linear_column(&sorter.axis, run_bits) : 0;
        complement(&sorter, falling);
        merge(&sorter, run_bits);
    }
    move_keys(&sorter, *layout_of(backend, old));
    Value *shaped = insert_reshape(&sorter.cursor, sorter.keys, old->type);
    set_layout(backend, shaped, *current_layout(&sorter));
    supersede(old, shaped);
    remove_op(op);
}

void lower_sorts(Backend *backend) {
    for (Op *op = backend->kernel->body->first, *next; op; op = next) {
        next = next_nested_op(op, backend->kernel->body);
        if (op->code == OP_SORT)
            lower_sort(backend, op);
    }
    apply_replacements(backend->kernel->body);
}
