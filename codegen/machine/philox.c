#include "codegen/machine/philox.h"

enum { RUN_BITS = 2, MAX_DEPTH = 16 };

// Whether `groups`, which has a fact for each axis, covers the run along `bits`.
static bool holds_along(const uint8_t *groups, Type type, LinearMap bits) {
    for (int axis = 0; axis < type.rank && bits.count == RUN_BITS; axis++)
        if (linear_equal(linear_range(axis_bits(type, axis), 0, RUN_BITS), bits))
            return groups[axis] >= RUN_BITS;
    return false;
}

static bool is_constant_along(Value *value, LinearMap bits) {
    return splat_source(value) || holds_along(value->facts.log2_constant, value->type, bits);
}

// Follows the counter back to where it is known to count up. Sums may wrap only as the counter itself does.
static CounterRun run_along(const Op *random, int axis) {
    const Value *value = operand(random, 1);
    LinearMap bits = linear_range(axis_bits(value->type, axis), 0, RUN_BITS);
    CounterRun run = {bits, .is_aligned = true};
    for (int depth = 0; depth < MAX_DEPTH && is_constant_along(operand(random, 0), run.bits); depth++) {
        const Op *op = value->op;
        if (holds_along(value->facts.log2_contiguous, value->type, bits))
            return run;
        if (!op || !dtype_is(value->type.dtype, KIND_INTEGER))
            break;
        int rising = op->code == OP_ADD && is_constant_along(operand(op, 0), bits);
        bool shifts = op->code == OP_CAST || ((op->code == OP_ADD || op->code == OP_SUB) &&
                                              is_constant_along(operand(op, !rising), bits));
        if (is_view(op) || op->code == OP_EXTRACT)
            bits = linear_compose(view_source(op), bits);
        else if (!shifts || !(value->facts.never_wraps || dtype_bytes(value->type.dtype) == 8))
            break;
        run.is_aligned &= !shifts;
        value = operand(op, rising);
    }
    return (CounterRun){0};
}

CounterRun run_in_registers(const Op *op, const Layout *layout) {
    for (int axis = 0; axis < result(op, 0)->type.rank; axis++) {
        CounterRun run = run_along(op, axis);
        if (linear_within(layout->registers, linear_reach(run.bits)).count == RUN_BITS)
            return run;
    }
    return (CounterRun){0};
}

// The first registers are traded, so that the words can be used in the order in which they are made.
Layout with_runs_in_registers(const Op *op, Layout layout) {
    uint32_t in_warp = linear_reach(layout.registers) | linear_reach(lane_columns(&layout));
    for (int axis = 0; axis < result(op, 0)->type.rank && layout.registers.count >= RUN_BITS; axis++) {
        LinearMap bits = run_along(op, axis).bits;
        if (!bits.count || linear_reach(bits) & ~in_warp || run_in_registers(op, &layout).bits.count)
            continue;
        Layout first = {linear_range(linear_join(linear_within(layout.registers, linear_reach(bits)),
                                                 linear_without(layout.registers, linear_reach(bits))),
                                     0, RUN_BITS),
                        layout.threads};
        return layout_from_threads(hold_in_registers(first, bits, 0).threads,
                                   element_bits(result(op, 0)->type));
    }
    return layout;
}
