#include "codegen/algebra/layout.h"

#include "support/bits.h"

int element_bits(Type type) {
    return log2_of((uint64_t)type_size(type));
}

LinearMap axis_bits(Type type, int axis) {
    uint32_t stride = 1;
    for (int later = axis + 1; later < type.rank; later++)
        stride *= (uint32_t)type.shape[later];
    return linear_run(stride, log2_of((uint64_t)type.shape[axis]));
}

LinearMap view_source(const Op *op) {
    Type from = operand(op, 0)->type, to = result(op, 0)->type;
    if (op->code == OP_RESHAPE)
        return linear_run(1, element_bits(to));
    LinearMap source = {0};
    for (int axis = to.rank - 1; axis >= 0; axis--) {
        int source_axis = op->code == OP_PERMUTE ? op->permutation[axis] : axis - (to.rank - from.rank);
        LinearMap bits = source_axis < 0 ? (LinearMap){0} : axis_bits(from, source_axis);
        for (int i = 0; i < log2_of((uint64_t)to.shape[axis]); i++)
            linear_push(&source, linear_column(&bits, i));
    }
    return source;
}

uint32_t first_extracted(const Op *extract) {
    Type whole = operand(extract, 0)->type, part = result(extract, 0)->type;
    int64_t first = 0;
    for (int axis = 0; axis < whole.rank; axis++) {
        int64_t index = 0;
        constant_integer(operand(extract, 1 + axis), &index);
        first = first * whole.shape[axis] + index * part.shape[axis];
    }
    return (uint32_t)first;
}

LinearMap drop_bits(int count, uint32_t dropped) {
    return linear_invert(linear_without(linear_run(1, count), dropped));
}

int register_count(const Layout *layout) {
    return 1 << layout->registers.count;
}

bool same_threads(const Layout *a, const Layout *b) {
    return linear_equal(a->threads, b->threads);
}

Layout relabel_layout(Layout layout, LinearMap elements) {
    return (Layout){linear_without(linear_compose(elements, layout.registers), 0),
                    linear_compose(elements, layout.threads)};
}

Layout layout_from_threads(LinearMap threads, int count) {
    return (Layout){linear_without(linear_run(1, count), linear_reach(threads)), threads};
}

static LinearMap thread_columns(const Layout *layout, int first, int count) {
    LinearMap columns = {0};
    for (int i = 0; i < count; i++)
        linear_push(&columns, linear_column(&layout->threads, first + i));
    return columns;
}

LinearMap lane_columns(const Layout *layout) {
    return thread_columns(layout, 0, LANE_BITS);
}

LinearMap warp_columns(const Layout *layout, Team team) {
    return thread_columns(layout, LANE_BITS, team.warp_bits);
}

LinearMap block_columns(const Layout *layout, Team team) {
    return thread_columns(layout, LANE_BITS + team.warp_bits, team.block_bits);
}

Layout hold_in_registers(Layout layout, LinearMap wanted, int least) {
    wanted = linear_range(wanted, 0, max_int(layout.registers.count, least));
    // The last registers go first, since the first are those that memory moves as a vector.
    LinearMap spare = linear_without(layout.registers, linear_reach(wanted));
    for (int i = 0; i < wanted.count; i++) {
        int input = linear_find(&layout.threads, wanted.columns[i]);
        if (input < 0)
            continue;
        uint32_t given = layout.threads.columns[input] = spare.count ? spare.columns[--spare.count] : 0;
        if (given)
            layout.registers.columns[linear_find(&layout.registers, given)] = wanted.columns[i];
        else
            linear_push(&layout.registers, wanted.columns[i]);
    }
    return layout;
}

LinearMap deal_in_order(LinearMap threads, LinearMap order) {
    LinearMap dealt = linear_within(order, linear_reach(threads));
    dealt.count = threads.count;
    return dealt;
}

Layout blocked_layout(LinearMap order, int vector_bits, Team team) {
    int outer_bits = team.warp_bits + team.block_bits;
    // Wide accesses are not worth idle threads.
    vector_bits = max_int(0, min_int(vector_bits, order.count - LANE_BITS - outer_bits));
    int after_lanes = vector_bits + LANE_BITS;
    int first_outer = max_int(after_lanes, order.count - outer_bits);
    Layout layout = {.registers = linear_join(linear_range(order, 0, vector_bits),
                                              linear_range(order, after_lanes, first_outer))};
    for (int i = 0; i < LANE_BITS; i++)
        linear_push(&layout.threads, linear_column(&order, vector_bits + i));
    for (int i = 0; i < outer_bits; i++)
        linear_push(&layout.threads, linear_column(&order, first_outer + i));
    return layout;
}
