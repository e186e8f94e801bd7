#include "codegen/layout/layout.h"

#include "support/bits.h"

int element_bits(Type type) {
    return log2_of((uint64_t)type_size(type));
}

BitMap axis_bits(Type type, int axis) {
    uint32_t stride = 1;
    for (int later = axis + 1; later < type.rank; later++)
        stride *= (uint32_t)type.shape[later];
    return bitmap_run(stride, log2_of((uint64_t)type.shape[axis]));
}

BitMap view_source(const Op *op) {
    Type from = operand(op, 0)->type, to = result(op, 0)->type;
    if (op->code == OP_RESHAPE)
        return bitmap_run(1, element_bits(to));
    BitMap source = {0};
    for (int axis = to.rank - 1; axis >= 0; axis--) {
        int source_axis = op->code == OP_PERMUTE ? op->permutation[axis] : axis - (to.rank - from.rank);
        BitMap bits = source_axis < 0 ? (BitMap){0} : axis_bits(from, source_axis);
        for (int i = 0; i < log2_of((uint64_t)to.shape[axis]); i++)
            bitmap_push(&source, bitmap_column(&bits, i));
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

BitMap drop_bits(int count, uint32_t dropped) {
    return bitmap_invert(bitmap_without(bitmap_run(1, count), dropped));
}

int register_count(const Layout *layout) {
    return 1 << layout->registers.count;
}

bool same_threads(const Layout *a, const Layout *b) {
    return bitmap_equal(a->threads, b->threads);
}

Layout relabel_layout(Layout layout, BitMap elements) {
    return (Layout){bitmap_without(bitmap_compose(elements, layout.registers), 0),
                    bitmap_compose(elements, layout.threads)};
}

Layout layout_from_threads(BitMap threads, int count) {
    return (Layout){bitmap_without(bitmap_run(1, count), bitmap_reach(threads)), threads};
}

static BitMap thread_columns(const Layout *layout, int first, int count) {
    BitMap columns = {0};
    for (int i = 0; i < count; i++)
        bitmap_push(&columns, bitmap_column(&layout->threads, first + i));
    return columns;
}

BitMap lane_columns(const Layout *layout) {
    return thread_columns(layout, 0, LANE_BITS);
}

BitMap warp_columns(const Layout *layout, Team team) {
    return thread_columns(layout, LANE_BITS, team.warp_bits);
}

BitMap block_columns(const Layout *layout, Team team) {
    return thread_columns(layout, LANE_BITS + team.warp_bits, team.block_bits);
}

Layout hold_in_registers(Layout layout, BitMap wanted, int least) {
    wanted = bitmap_range(wanted, 0, max_int(layout.registers.count, least));
    // The last registers go first, since the first are those that memory moves as a vector.
    BitMap spare = bitmap_without(layout.registers, bitmap_reach(wanted));
    for (int i = 0; i < wanted.count; i++) {
        int input = bitmap_find(&layout.threads, wanted.columns[i]);
        if (input < 0)
            continue;
        uint32_t given = layout.threads.columns[input] = spare.count ? spare.columns[--spare.count] : 0;
        if (given)
            layout.registers.columns[bitmap_find(&layout.registers, given)] = wanted.columns[i];
        else
            bitmap_push(&layout.registers, wanted.columns[i]);
    }
    return layout;
}

BitMap deal_in_order(BitMap threads, BitMap order) {
    BitMap dealt = bitmap_within(order, bitmap_reach(threads));
    dealt.count = threads.count;
    return dealt;
}

Layout blocked_layout(BitMap order, int vector_bits, Team team) {
    int outer_bits = team.warp_bits + team.block_bits;
    // Wide accesses are not worth idle threads.
    vector_bits = max_int(0, min_int(vector_bits, order.count - LANE_BITS - outer_bits));
    int after_lanes = vector_bits + LANE_BITS;
    int first_outer = max_int(after_lanes, order.count - outer_bits);
    Layout layout = {.registers = bitmap_join(bitmap_range(order, 0, vector_bits),
                                              bitmap_range(order, after_lanes, first_outer))};
    for (int i = 0; i < LANE_BITS; i++)
        bitmap_push(&layout.threads, bitmap_column(&order, vector_bits + i));
    for (int i = 0; i < outer_bits; i++)
        bitmap_push(&layout.threads, bitmap_column(&order, first_outer + i));
    return layout;
}
