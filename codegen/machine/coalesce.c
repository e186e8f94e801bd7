#include "codegen/machine/coalesce.h"

enum {
    ROW_LANE_BITS = 3,
    STRIP_LANE_BITS = 2, // that lie across the columns of a warp, at least
    MAX_COPIED_BITS = 8,
    MIN_SECTOR_VECTOR_BITS = 2, // with such vectors, that many lanes fill a sector whatever the type
};

// Eight lanes cover enough of a row for memory. Giving the others rows of their own spares a fold shuffles.
static LinearMap spare_lanes_from_folds(LinearMap order, int vector_bits, uint32_t folded, Team team) {
    int first_spare = vector_bits + ROW_LANE_BITS;
    LinearMap near = linear_range(order, 0, first_spare);
    LinearMap own = linear_range(order, first_spare, order.count - team.warp_bits - team.block_bits);
    near = linear_join(near, linear_range(linear_without(own, folded), 0, LANE_BITS - ROW_LANE_BITS));
    return linear_join(near, linear_without(order, linear_reach(near)));
}

// Where a loop reduces or scans down the columns of such tiles, gives each warp a strip of whole columns, so
// that it needs no barrier. A strip must be a sector wide. `order` lists the element bits, the nearest first.
static void spare_warps_from_folds(const Backend *backend, LinearMap order, DType dtype, Team team,
                                   Layout *layout) {
    uint32_t folded = backend->survey.folded_in_loops[order.count];
    LinearMap kept = linear_without(order, folded);
    int own_bits = kept.count - team.warp_bits;
    if (team.block_bits || !(linear_reach(warp_columns(layout, team)) & folded) ||
        own_bits < STRIP_LANE_BITS || dtype_bytes(dtype) << own_bits < SECTOR_BYTES ||
        linear_reach(linear_range(order, 0, own_bits)) & folded)
        return;
    int vector_bits = linear_contiguous(linear_compose(linear_invert(order), layout->registers), 1);
    vector_bits = min_int(vector_bits, own_bits - STRIP_LANE_BITS);
    // A scan shuffles only totals if a thread has consecutive rows. A reduction gives those to lanes, which
    // then use different banks.
    LinearMap rows = linear_within(order, folded);
    int first_lane =
        backend->survey.scans_in_loops ? max_int(0, rows.count + own_bits - vector_bits - LANE_BITS) : 0;
    rows = linear_join(linear_range(rows, first_lane, rows.count), linear_range(rows, 0, first_lane));
    order = linear_join(linear_join(linear_range(kept, 0, own_bits), rows),
                        linear_range(kept, own_bits, kept.count));
    *layout = blocked_layout(order, vector_bits, team);
}

Layout default_layout(const Backend *backend, Type type, Team team) {
    int count = element_bits(type);
    int bits = min_int(backend->survey.vector_bits[count], dtype_bytes(type.dtype) == 2 ? 3 : 2);
    LinearMap order = linear_run(1, count);
    // Other folds tend to move behind their loop, but those of a recurrence's state cannot.
    uint32_t folded = backend->survey.carried_sizes >> count & 1 ? backend->survey.folded_in_loops[count] : 0;
    Layout layout =
        blocked_layout(folded ? spare_lanes_from_folds(order, bits, folded, team) : order, bits, team);
    spare_warps_from_folds(backend, order, type.dtype, team, &layout);
    return layout;
}

Layout coalesced_layout(const Backend *backend, const Access *access, Team team) {
    int bits =
        min_int(max_register_vector_bits(access), backend->survey.vector_bits[element_bits(access->type)]);
    LinearMap order = memory_order(access);
    // Beside products, each warp reduces or scans a short vector for itself, which takes no barrier.
    if (backend->products.count && order.count <= MAX_COPIED_BITS &&
        backend->survey.folded_bits[order.count]) {
        Layout layout = blocked_layout(order, bits, (Team){0});
        layout.threads.count = LANE_BITS + team.warp_bits;
        return layout;
    }
    if (backend->survey.repeats_rows && access->axis >= 0) {
        // Warps share out a row, not the rows, so that each needs only its part of what is repeated.
        int row_end = axis_bits(access->type, access->axis).count;
        int first = min_int(row_end, max_int(bits + LANE_BITS, row_end - team.warp_bits - team.block_bits));
        order =
            linear_join(linear_join(linear_range(order, 0, first), linear_range(order, row_end, order.count)),
                        linear_range(order, first, row_end));
    } else if (bits >= MIN_SECTOR_VECTOR_BITS) {
        order = spare_lanes_from_folds(order, bits, backend->survey.folded_bits[element_bits(access->type)],
                                       team);
    }
    Layout layout = blocked_layout(order, bits, team);
    spare_warps_from_folds(backend, memory_order(access), access->type.dtype, team, &layout);
    return layout;
}
