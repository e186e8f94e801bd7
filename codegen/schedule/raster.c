#include "codegen/schedule/raster.h"

#include "codegen/memory/slice.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"

enum {
    GROUP_BLOCKS = 16, // with 132 blocks at once, a group this wide keeps their operands about square
    // An H100 deals a round of unpaired blocks out some 16 to a GPC. Those that cover a square load fastest,
    // and no slower than pairs, which are dealt out in turn.
    ONE_ROUND_GROUP_BLOCKS = 4,
    UNEVEN_GROUP_BLOCKS = 4, // few enough that what they share stays in L2
    MIN_MULTICAST_BYTES = 2 * KIB,
    MAX_TREND_STEPS = 256,
};

// What the loads in loops of products depend on.
typedef struct Usage {
    int bytes;
    int bytes_sharing[AXES];     // of those that do not depend on an axis
    int tma_bytes_sharing[AXES]; // of those, the ones that could be multicast
    bool control_reads_data;
    unsigned control_axes; // that decide whether and how often they run
} Usage;

static unsigned axes_of(Backend *backend, const Transfer *transfer) {
    Slice slice = slice_of(backend, backend->kernel->body, transfer->load);
    return slice.is_blocked ? ~0u : slice.block_axes;
}

static bool can_multicast(Backend *backend, const Transfer *transfer) {
    return transfer->by_producer && transfer->path == COPY_TMA && !transfer->runs.count &&
           enclosing_loop(backend, transfer->load) &&
           type_bytes(transfer->access.type) >= MIN_MULTICAST_BYTES;
}

static Usage measure_usage(Backend *backend) {
    Usage usage = {0};
    Slice control = new_slice(backend, backend->kernel->body);
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        if (backend->split_epilogue && region_contains(backend->split_epilogue, transfer->load->parent))
            continue;
        slice_add_place(&control, transfer->load);
        const Op *loop = enclosing_loop(backend, transfer->load);
        // Tiles that reach a product through arithmetic matter to L2 only if there are several rounds of
        // blocks.
        bool counts = loop && (transfer->feeds_mma || (backend->options->blocks_per_sm != 1 &&
                                                       strongest_mma(loop->regions[0]) >= 0));
        if (!counts)
            continue;
        int bytes = type_bytes(transfer->access.type) / VECTOR_BYTES;
        unsigned axes = axes_of(backend, transfer);
        usage.bytes += bytes;
        for (int axis = 0; axis < AXES; axis++) {
            bool shares = !(axes >> axis & 1) && !has_one_block(backend, axis);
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
static unsigned trend_of(const Value *value, int axis, int *steps) {
    const Op *op = value->op;
    if (!op || op->code == OP_BID)
        return op && op->axis == axis ? RISES : 0;
    if (--*steps < 0 || !opcode_has(op->code, OP_ELEMENTWISE))
        return 0;
    unsigned trend = 0;
    for (int i = op->code == OP_WHERE; i < op->operands.count; i++) {
        unsigned part = trend_of(operand(op, i), axis, steps);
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
            trend |= trend_of(operand(loop, 1), axis, &(int){MAX_TREND_STEPS});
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

static void order_for_products(Backend *backend, const Usage *usage, bool is_persistent, Raster *raster) {
    const char *reason = NULL;
    int first = best_axis(usage->bytes_sharing, -1), second = best_axis(usage->bytes_sharing, first);
    int uneven = backend->program->partial_bytes ? -1 : uneven_axis(backend, usage);
    bool one_round = backend->options->blocks_per_sm == 1;
    if (uneven >= 0 && is_persistent && !one_round) {
        *raster = (Raster){uneven, best_axis(usage->bytes_sharing, uneven), .zigzags = true};
        reason = arena_printf(
            backend->arena,
            "work varies along axis %d, so the longest block is followed by the shortest, and so on", uneven);
    } else if (uneven >= 0) {
        *raster = (Raster){best_axis(usage->bytes_sharing, uneven), uneven, .group = UNEVEN_GROUP_BLOCKS,
                           .slow_descends = work_trend(backend, uneven) == RISES};
        reason =
            arena_printf(backend->arena, "work varies along axis %d, so the longest blocks go first", uneven);
    } else if (usage->bytes_sharing[first] && usage->bytes_sharing[first] < usage->bytes &&
               (!one_round || (is_persistent && backend->kernel->hints.cluster < 2))) {
        // With one operand known to be shared, the other is often shared through an index that is loaded.
        *raster = (Raster){first, second, .group = one_round ? ONE_ROUND_GROUP_BLOCKS : GROUP_BLOCKS,
                           .covers_squares = one_round};
        reason = arena_printf(backend->arena,
                              "blocks are rasterized in groups of %d along axis %d, to share operands in L2",
                              raster->group, first);
    } else if (usage->bytes_sharing[first] && first != 0) {
        *raster = (Raster){first, second, .group = 0};
        reason = arena_printf(backend->arena,
                              "blocks along axis %d load the same tiles, so they run together", first);
    } else {
        *raster = (Raster){0, 1, .group = 0};
    }
    raster->is_persistent = is_persistent;
    raster->outer = AXES - raster->fast - raster->slow;
    report_schedule(backend, "block_order", reason, reason ? reason : "the natural order already suits L2");
}

static bool may_wait_for_blocks(const Backend *backend) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (op->code == OP_LOOP)
            return true;
    return backend->survey.acquires;
}

// A pair waits for its slower block. Sharing half of the bytes or fewer repays that only between blocks that
// are neighbours in the order, and only when a multiprocessor has several to do.
static bool shares_enough(const Backend *backend, const Usage *usage, const Raster *raster, int axis) {
    int shared = usage->tma_bytes_sharing[axis];
    if (backend->kernel->hints.cluster || 2 * shared > usage->bytes)
        return shared > 0;
    return shared && 4 * shared >= usage->bytes && axis == raster->fast &&
           backend->options->blocks_per_sm != 1;
}

static const char *pairing_obstacle(Backend *backend, const Usage *usage, const Raster *raster, int axis) {
    if (!backend->producer.exists)
        return "it needs producer warps";
    if (backend->hardware.gpu.largest_cluster < 2)
        return "this GPU has no room for clusters";
    if (backend->kernel->hints.cluster == 1)
        return "the hint forbids it";
    if (may_wait_for_blocks(backend))
        return "blocks that may wait for one another must not be tied together";
    if (usage->control_axes >> axis & 1)
        return "the blocks of a pair might not take the same path";
    if (!shares_enough(backend, usage, raster, axis))
        return "neighbouring blocks share too little of what TMA loads";
    if (raster->covers_squares)
        return "in a single round, their order lets neighbouring blocks share more";
    if (!backend->options->even_blocks[axis])
        return "the block count is not known to be even";
    return NULL;
}

static int choose_pairs(Backend *backend, const Usage *usage, const Raster *raster) {
    int axis = best_axis(usage->tma_bytes_sharing, -1), runner_up = best_axis(usage->tma_bytes_sharing, axis);
    if (pairing_obstacle(backend, usage, raster, axis) &&
        !pairing_obstacle(backend, usage, raster, runner_up))
        axis = runner_up;
    const char *obstacle = pairing_obstacle(backend, usage, raster, axis);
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
    if (!backend->producer.exists)
        obstacle = "without producer warps, nothing would overlap the next block";
    else if (usage->control_reads_data)
        obstacle = "the data decide how long a block takes, and the hardware balances that better";
    report_schedule(backend, "persistent", !obstacle,
                    obstacle ? obstacle
                             : "the producer loads the next block's tiles during this one's epilogue");
    return !obstacle;
}

// Adds up, for each axis of the grid, the bytes of the accesses that it moves along the rows of their arrays.
// False if loaded data choose some rows, since other blocks may then share those in L2.
static bool measure_steps_along_rows(Backend *backend, int *bytes) {
    enum { LOADED = 1 << AXES };
    uint8_t *axes = ARENA_ARRAY(backend->arena, uint8_t, backend->kernel->value_count);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        unsigned used = op->code == OP_BID ? 1u << op->axis : is_memory_op(op) ? LOADED : 0;
        for (int i = 0; i < op->operands.count && !is_memory_op(op); i++)
            used |= operand(op, i) ? axes[operand(op, i)->id] : 0;
        for (int i = 0; i < op->results.count; i++)
            axes[result(op, i)->id] = (uint8_t)used;
        if (!is_memory_op(op) || op->memory.array->facts.unit_axis < 0)
            continue;
        for (int axis = 0; axis < op->memory.array->rank; axis++)
            if (axes[axis_operand(op, axis, AXIS_INDEX)->id] & LOADED)
                return false;
        unsigned moving = axes[axis_operand(op, op->memory.array->facts.unit_axis, AXIS_INDEX)->id];
        int size = type_bytes(accessed_type(op));
        for (int axis = 0; axis < AXES; axis++)
            if (moving >> axis & 1 && !has_one_block(backend, axis))
                bytes[axis] = min_int(INT32_MAX / 8, bytes[axis] + size);
    }
    return true;
}

// Memory is fastest when the blocks that run together cover whole rows.
static Raster order_along_rows(Backend *backend) {
    int bytes[AXES] = {0};
    int fast = measure_steps_along_rows(backend, bytes) ? best_axis(bytes, -1) : 0;
    if (bytes[fast] <= 4 * bytes[0])
        return (Raster){0, 1, 2, .pair_axis = -1};
    report_schedule(backend, "block_order", true,
                    arena_printf(backend->arena,
                                 "blocks along axis %d are neighbours in memory, so they run together",
                                 fast));
    return (Raster){fast, 0, AXES - fast, .pair_axis = -1};
}

Raster choose_raster(Backend *backend) {
    if (!backend->products.count)
        return order_along_rows(backend);
    Raster raster;
    Usage usage = measure_usage(backend);
    order_for_products(backend, &usage, choose_persistence(backend, &usage), &raster);
    raster.pair_axis = choose_pairs(backend, &usage, &raster);
    return raster;
}
