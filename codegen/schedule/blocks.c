// Needs: copies and roles chosen. Leaves: no `bid`, but the code that finds a block's place in the grid.
//
// Blocks are unordered, so the compiler chooses who runs which and when: in a loop that lets the producer run
// ahead into the next block, in pairs that share loads, and in an order that suits L2 or starts with the
// longest.
#include "codegen/build_ir.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "codegen/passes.h"
#include "codegen/schedule/slice.h"

enum {
    AXES = 3,
    BAND_BLOCKS = 16,       // with 132 blocks at once, a band this wide keeps their operands about square
    UNEVEN_BAND_BLOCKS = 4, // few enough that what they share stays in L2
    MIN_MULTICAST_BYTES = 2 * KIB,
    MAX_TREND_DEPTH = 14,
};

// What the loads that feed products depend on.
typedef struct Usage {
    int bytes;
    int bytes_sharing[AXES];     // of those that do not depend on an axis
    int tma_bytes_sharing[AXES]; // of those, the ones that could be multicast
    bool control_reads_data;
    unsigned control_axes; // that decide whether and how often they run
} Usage;

// Blocks go in bands across `fast`, each band along all of `slow`, and then along `outer`.
typedef struct Order {
    int fast, slow, outer;
    int band; // 0: all of `fast`
    bool slow_descends;
    int pair_axis; // or -1
    bool is_persistent;
    bool is_folded; // each turn takes two blocks, from opposite ends of `fast`
} Order;

static bool is_single(const Backend *backend, int axis) {
    return is_number(operand(backend->kernel->launch->last, axis), 1);
}

static unsigned axes_of(Backend *backend, const Transfer *transfer) {
    Slice slice = slice_of(backend, backend->kernel->body, transfer->load);
    return slice.is_blocked ? ~0u : slice.block_axes;
}

static bool can_multicast(Backend *backend, const Transfer *transfer) {
    return transfer->by_producer && transfer->path == COPY_TMA && enclosing_loop(backend, transfer->load) &&
           type_bytes(transfer->access.type) >= MIN_MULTICAST_BYTES;
}

static Usage measure_usage(Backend *backend) {
    Usage usage = {0};
    Slice control = new_slice(backend, backend->kernel->body);
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        slice_add_place(&control, transfer->load);
        if (!transfer->feeds_mma || !enclosing_loop(backend, transfer->load))
            continue;
        int bytes = type_bytes(transfer->access.type) / VECTOR_BYTES;
        unsigned axes = axes_of(backend, transfer);
        usage.bytes += bytes;
        for (int axis = 0; axis < AXES; axis++) {
            bool shares = !(axes >> axis & 1) && !is_single(backend, axis);
            usage.bytes_sharing[axis] += shares ? bytes : 0;
            usage.tma_bytes_sharing[axis] += shares && can_multicast(backend, transfer) ? bytes : 0;
        }
    }
    usage.control_axes = control.is_blocked ? ~0u : control.block_axes;
    usage.control_reads_data = control.is_blocked || control.has_loads;
    return usage;
}

enum { RISES = 1, FALLS = 2 };

// How `value` changes with `bid(axis)`, guessing that factors are positive. It only steers the order of
// blocks.
static unsigned trend_of(const Value *value, int axis, int depth) {
    const Op *op = value->op;
    if (!op || op->code == OP_BID)
        return op && op->axis == axis ? RISES : 0;
    if (depth > MAX_TREND_DEPTH || !opcode_has(op->code, OP_ELEMENTWISE))
        return 0;
    unsigned trend = 0;
    for (int i = op->code == OP_WHERE; i < op->operands.count; i++) {
        unsigned part = trend_of(operand(op, i), axis, depth + 1);
        bool opposes = op->code == OP_NEG || (op->code == OP_SUB && i == 1);
        trend |= opposes ? (part >> 1 | part << 1) & (RISES | FALLS) : part;
    }
    return trend;
}

static unsigned work_trend(Backend *backend, int axis) {
    unsigned trend = 0;
    for (int i = 0; i < backend->transfers.count; i++) {
        const Op *loop = enclosing_loop(backend, backend->transfers.items[i]->load);
        if (loop && loop->code == OP_FOR)
            trend |= trend_of(operand(loop, 1), axis, 0);
    }
    return trend;
}

static int best_axis(const int *score, int except) {
    int best = -1;
    for (int axis = 0; axis < AXES; axis++)
        if (axis != except && (best < 0 || score[axis] > score[best]))
            best = axis;
    return best;
}

// The axis along which blocks get steadily longer or shorter, or -1. An axis of fixed length splits work up,
// into nearly equal parts.
static int uneven_axis(Backend *backend, const Usage *usage) {
    for (int axis = 0; axis < AXES && usage->bytes; axis++) {
        unsigned trend = work_trend(backend, axis);
        if ((trend == RISES || trend == FALLS) &&
            !is_defined_by(operand(backend->kernel->launch->last, axis), OP_CONSTANT))
            return axis;
    }
    return -1;
}

static void choose_order(Backend *backend, const Usage *usage, bool is_persistent, Order *order) {
    const char *reason = NULL;
    int first = best_axis(usage->bytes_sharing, -1), second = best_axis(usage->bytes_sharing, first);
    int uneven = uneven_axis(backend, usage);
    if (uneven >= 0 && is_persistent && backend->options->blocks_per_sm != 1) {
        *order = (Order){uneven, best_axis(usage->bytes_sharing, uneven), .is_folded = true};
        reason = arena_printf(
            backend->arena,
            "work varies along axis %d, so the longest block is followed by the shortest, and so on", uneven);
    } else if (uneven >= 0) {
        *order = (Order){best_axis(usage->bytes_sharing, uneven), uneven, .band = UNEVEN_BAND_BLOCKS,
                         .slow_descends = work_trend(backend, uneven) == RISES};
        reason =
            arena_printf(backend->arena, "work varies along axis %d, so the longest blocks go first", uneven);
    } else if (usage->bytes_sharing[first] && usage->bytes_sharing[first] < usage->bytes) {
        // With one operand known to be shared, the other is often shared through an index that is loaded.
        *order = (Order){first, second, .band = BAND_BLOCKS};
        reason =
            arena_printf(backend->arena, "blocks go in bands of %d along axis %d, to share operands in L2",
                         BAND_BLOCKS, first);
    } else if (usage->bytes_sharing[first] && first != 0) {
        *order = (Order){first, second, .band = 0};
        reason = arena_printf(backend->arena,
                              "blocks along axis %d load the same tiles, so they run together", first);
    } else {
        *order = (Order){0, 1, .band = 0};
    }
    order->is_persistent = is_persistent;
    order->outer = AXES - order->fast - order->slow;
    report_schedule(backend, "block_order", reason, reason ? reason : "the natural order already suits L2");
}

static bool may_wait_for_blocks(const Backend *backend) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (op->code == OP_LOOP)
            return true;
    return backend->acquires;
}

static const char *pairing_obstacle(Backend *backend, const Usage *usage, int axis) {
    if (!backend->has_roles)
        return "it needs producer warps";
    if (backend->kernel->hints.cluster == 1)
        return "the hint forbids it";
    if (may_wait_for_blocks(backend))
        return "blocks that may wait for one another must not be tied together";
    if (usage->control_axes >> axis & 1)
        return "the blocks of a pair might not take the same path";
    if (!usage->tma_bytes_sharing[axis] ||
        (!backend->kernel->hints.cluster && 4 * usage->tma_bytes_sharing[axis] < usage->bytes))
        return "neighbouring blocks share too little of what TMA loads";
    if (!backend->options->even_blocks[axis])
        return "the block count is not known to be even";
    return NULL;
}

static int choose_pairs(Backend *backend, const Usage *usage) {
    int axis = best_axis(usage->tma_bytes_sharing, -1), runner_up = best_axis(usage->tma_bytes_sharing, axis);
    if (pairing_obstacle(backend, usage, axis) && !pairing_obstacle(backend, usage, runner_up))
        axis = runner_up;
    const char *obstacle = pairing_obstacle(backend, usage, axis);
    report_schedule(
        backend, "cluster", !obstacle,
        obstacle ? obstacle
                 : arena_printf(backend->arena,
                                "pairs of blocks along axis %d multicast the tiles that they share", axis));
    if (obstacle)
        return -1;
    for (int i = 0; i < backend->transfers.count; i++) {
        Transfer *transfer = backend->transfers.items[i];
        transfer->multicast = can_multicast(backend, transfer) && !(axes_of(backend, transfer) >> axis & 1);
    }
    return axis;
}

static bool choose_persistence(Backend *backend, const Usage *usage) {
    const char *obstacle = NULL;
    if (!backend->has_roles)
        obstacle = "without producer warps, nothing would overlap the next block";
    else if (usage->control_reads_data)
        obstacle = "the data decide how long a block takes, and the hardware balances that better";
    report_schedule(backend, "persistent", !obstacle,
                    obstacle ? obstacle
                             : "the producer loads the next block's tiles during this one's epilogue");
    return !obstacle;
}

static Value *named(Value *value, const char *name) {
    if (!value->name && !is_defined_by(value, OP_CONSTANT))
        value->name = name;
    return value;
}

static Value *insert_block_count(Backend *backend, const Cursor *cursor, int axis) {
    if (is_single(backend, axis))
        return insert_number(cursor, DTYPE_U32, 1);
    Value *count = insert_value(cursor, OP_NUM_BLOCKS, scalar_type(DTYPE_I32), 0, NULL);
    count->op->axis = axis;
    return insert_cast(cursor, count, DTYPE_U32);
}

// Turns the number of a piece of work into a place in a grid of `counts`.
static void locate(const Cursor *cursor, const Order *order, Value *const *counts, Value *work,
                   Value **place) {
    Value *across = counts[order->fast], *along = counts[order->slow];
    Value *plane = insert_exact(cursor, OP_MUL, across, along);
    place[order->outer] = insert_number(cursor, DTYPE_U32, 0);
    if (!is_number(counts[order->outer], 1)) {
        place[order->outer] = insert_exact(cursor, OP_DIV, work, named(plane, "plane"));
        work = named(insert_exact(cursor, OP_MOD, work, plane), "in_plane");
    }
    Value *first = insert_number(cursor, DTYPE_U32, 0), *width = across;
    if (order->band) {
        int band = order->pair_axis == order->fast ? order->band / 2 : order->band;
        Value *full_width = named(insert_exact_number(cursor, OP_MINIMUM, across, band), "band");
        Value *earlier_bands =
            insert_exact(cursor, OP_DIV, work, insert_exact(cursor, OP_MUL, full_width, along));
        first = named(insert_exact(cursor, OP_MUL, earlier_bands, full_width), "band_start");
        width =
            named(insert_exact(cursor, OP_MINIMUM, full_width, insert_exact(cursor, OP_SUB, across, first)),
                  "band_width");
        work =
            named(insert_exact(cursor, OP_SUB, work, insert_exact(cursor, OP_MUL, first, along)), "in_band");
    }
    place[order->fast] = insert_exact(cursor, OP_ADD, first, insert_exact(cursor, OP_MOD, work, width));
    place[order->slow] = insert_exact(cursor, OP_DIV, work, width);
    if (order->slow_descends)
        place[order->slow] =
            insert_exact(cursor, OP_SUB, insert_exact_number(cursor, OP_SUB, along, 1), place[order->slow]);
}

static Value *insert_in_clusters(const Backend *backend, const Cursor *cursor, const char *blocks) {
    Value *value = insert_expression(cursor, MACHINE_PURE, DTYPE_U32, blocks);
    return insert_exact_number(cursor, OP_DIV, value, backend->program->cluster);
}

// Moves all that follows `cursor` into a new loop over blocks, and leaves `cursor` at that loop's start.
static Value *loop_over_rest(Backend *backend, Cursor *cursor, Value *lo, Value *hi, Value *step) {
    Cursor inside = insert_for(cursor, lo, hi, step);
    backend->block_loop = inside.region->owner;
    while (backend->block_loop->next != cursor->region->last)
        place_op(&inside, backend->block_loop->next);
    *cursor = cursor_at_start(backend->kernel, inside.region);
    return inside.region->arguments.items[0];
}

static Value *make_persistent(Backend *backend, Cursor *cursor, Value *const *counts) {
    Value *total =
        insert_exact(cursor, OP_MUL, insert_exact(cursor, OP_MUL, counts[0], counts[1]), counts[2]);
    Value *first = insert_in_clusters(backend, cursor, "blockIdx.x"),
          *step = insert_in_clusters(backend, cursor, "gridDim.x");
    return named(loop_over_rest(backend, cursor, first, named(total, "work_count"), step), "work");
}

// Visits the block `distance` from the end of an axis and then the one as far from its start, unless they are
// one.
static Value *unfold(Backend *backend, Cursor *cursor, Value *count, Value *distance) {
    named(distance, "near");
    Value *far =
        named(insert_exact(cursor, OP_SUB, insert_exact_number(cursor, OP_SUB, count, 1), distance), "far");
    Value *zero = insert_number(cursor, DTYPE_U32, 0), *one = insert_number(cursor, DTYPE_U32, 1);
    Value *ends = insert_where(cursor, insert_binary(cursor, OP_EQ, far, distance), one,
                               insert_number(cursor, DTYPE_U32, 2));
    Value *end = named(loop_over_rest(backend, cursor, zero, ends, one), "end");
    return insert_where(cursor, insert_binary(cursor, OP_EQ, end, zero), far, distance);
}

static void find_place(Backend *backend, const Order *order, Value **place) {
    Program *program = backend->program;
    Cursor cursor = cursor_at_start(backend->kernel, backend->kernel->body);
    if (program->grid_mode == GRID_NATIVE) {
        place[0] = insert_in_clusters(backend, &cursor, "blockIdx.x");
        place[1] = insert_expression(&cursor, MACHINE_PURE, DTYPE_U32, "blockIdx.y");
        place[2] = insert_expression(&cursor, MACHINE_PURE, DTYPE_U32, "blockIdx.z");
        return;
    }
    Value *counts[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        Value *padded = insert_exact_number(&cursor, OP_ADD, insert_block_count(backend, &cursor, axis),
                                            program->group[axis] - 1);
        counts[axis] = named(insert_exact_number(&cursor, OP_DIV, padded, program->group[axis]), "count");
    }
    Value *work = order->is_persistent ? make_persistent(backend, &cursor, counts)
                                       : insert_in_clusters(backend, &cursor, "blockIdx.x");
    locate(&cursor, order, counts, work, place);
    if (order->is_folded)
        place[order->fast] =
            unfold(backend, &cursor, insert_block_count(backend, &cursor, order->fast), place[order->fast]);
    if (order->pair_axis >= 0)
        place[order->pair_axis] =
            insert_exact(&cursor, OP_ADD, insert_exact_number(&cursor, OP_MUL, place[order->pair_axis], 2),
                         insert_expression(&cursor, MACHINE_PURE, DTYPE_U32, "rank"));
}

static void replace_block_ids(Backend *backend, Value *const *place) {
    Kernel *kernel = backend->kernel;
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (op->code == OP_ASSERT) {
            const char *message = op->message;
            make_machine(kernel, op, MACHINE_ASSERT)->message = message;
            for (int axis = 0; axis < AXES; axis++)
                add_operand(kernel, op, place[axis]);
        } else if (op->code == OP_BID) {
            add_operand(kernel, op, place[op->axis]);
            op->code = OP_CAST;
        }
    }
}

void schedule_blocks(Backend *backend) {
    Program *program = backend->program;
    Order order = {0, 1, 2, .pair_axis = -1};
    if (program->mmas.count) {
        Usage usage = measure_usage(backend);
        choose_order(backend, &usage, choose_persistence(backend, &usage), &order);
        order.pair_axis = choose_pairs(backend, &usage);
    }
    for (int axis = 0; axis < AXES; axis++)
        program->group[axis] = axis == order.pair_axis || (order.is_folded && axis == order.fast) ? 2 : 1;
    backend->pair_axis = order.pair_axis;
    program->cluster = order.pair_axis >= 0 ? 2 : 1 << backend->team.block_bits;
    bool is_natural = order.fast == 0 && !order.band && order.pair_axis < 0 && !backend->options->wide_grid;
    program->grid_mode = order.is_persistent ? GRID_PERSISTENT : is_natural ? GRID_NATIVE : GRID_FLAT;
    Value *place[AXES];
    find_place(backend, &order, place);
    replace_block_ids(backend, place);
}
