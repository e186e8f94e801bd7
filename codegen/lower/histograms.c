// Needs: layouts. Leaves: each histogram as atomic additions to shared memory, and a reduction of what they
// left.
//
// The counters are a tile [blocks, bins, copies]. Each block of a cluster has its own, and lanes are dealt
// out among the copies of a bin, which lie in different banks. Where a loop only adds up its histograms, the
// counters are cleared before it and read after it.
#include "codegen/layout/convert.h"
#include "codegen/lower/passes.h"
#include "codegen/lower/tiles.h"
#include "codegen/machine/build_ir.h"
#include "ir/passes/passes.h"

enum {
    MAX_COPIED_BYTES = 16 << 10, // leaves room for eight blocks on a multiprocessor
    MAX_THREAD_COUNTERS = 32,    // that copies may make each thread clear and read
    MIN_COUNTS_PER_COUNTER = 8,  // or copies cost more to clear and read than they save
};

// The addition `carried + histogram` that is the only use of both, and becomes the next `carried`.
static Op *find_accumulation(const Kernel *kernel, const int *uses, const Op *histogram, Carried *carried) {
    const Op *loop = histogram->parent->owner;
    const Value *counts = result(histogram, 0);
    if (!loop || !is_loop(loop) || uses[counts->id] != 1 ||
        (dtype_is(counts->type.dtype, KIND_FLOAT) && !kernel->fast_math))
        return NULL;
    for (int i = 0; i < loop->results.count; i++) {
        *carried = carried_value(loop, i);
        Op *sum = carried->yielded->op;
        if (is_defined_by(carried->yielded, OP_ADD) && uses[carried->yielded->id] == 1 &&
            uses[carried->argument->id] == 1 &&
            operand(sum, operand(sum, 0) == counts) == carried->argument &&
            operand(sum, operand(sum, 0) != counts) == counts)
            return sum;
    }
    return NULL;
}

static int choose_copies(const Op *op, Team team, bool spans_loop) {
    Type type = result(op, 0)->type;
    int counters =
        min_int(MAX_COPIED_BYTES / dtype_bytes(type.dtype), MAX_THREAD_COUNTERS * team_threads(team));
    if (!spans_loop)
        counters =
            min_int(counters, (type_size(operand(op, 0)->type) >> team.block_bits) / MIN_COUNTS_PER_COUNTER);
    return max_int(1, min_int(WARP_THREADS, counters / type.shape[0]));
}

static Value *insert_sum(Backend *backend, const Cursor *cursor, Value *tile, int axis) {
    Value *sums = insert_plain_reduction(cursor, OP_ADD, tile, axis);
    LinearMap kept = drop_bits(element_bits(tile->type), linear_reach(axis_bits(tile->type, axis)));
    set_layout(backend, sums, relabel_layout(*layout_of(backend, tile), kept));
    return sums;
}

static void lower_histogram(Backend *backend, Op *op, const int *uses) {
    Kernel *kernel = backend->kernel;
    Team team = team_of(backend, op->parent);
    Value *old = result(op, 0);
    Carried carried;
    Op *sum = find_accumulation(kernel, uses, op, &carried), *span = sum ? op->parent->owner : op;
    Cursor before = cursor_before(kernel, span), here = cursor_before(kernel, op),
           after = cursor_after(kernel, span);
    before.pos = after.pos = op->pos;

    Type type = {old->type.dtype, 3, {1, old->type.shape[0], choose_copies(op, team, sum)}};
    int own_bits = element_bits(type), element_bytes = dtype_bytes(type.dtype);
    SharedTile tile = {new_buffer(backend, "bins", op->pos, type_bytes(type), VECTOR_BYTES),
                       .offsets = linear_run((uint32_t)element_bytes, own_bits)};
    Layout layout = blocked_layout(linear_run(1, own_bits), log2_of((uint64_t)(VECTOR_BYTES / element_bytes)),
                                   (Team){team.warp_bits, 0});
    LinearMap blocks = block_columns(layout_of(backend, operand(op, 0)), team);
    for (int i = 0; i < blocks.count; i++) {
        linear_push(&layout.threads, blocks.columns[i] ? (uint32_t)type_size(type) : 0);
        type.shape[0] <<= blocks.columns[i] != 0;
    }
    Value *zeros = insert_broadcast(&before, insert_constant(&before, type.dtype, 0), type);
    set_layout(backend, zeros, layout);
    insert_shared_write(&before, zeros, tile, NULL, NULL);

    Machine *count = machine_of(insert_machine(&here, MACHINE_COUNT, op->operands.count, op->operands.items));
    count->tile = tile;
    count->counts[0] = type.shape[2];
    count->counts[1] = type.shape[1];
    VEC_PUSH(backend->arena, &count->writes, tile.buffer);

    Value *counters = insert_shared_read(&after, type, tile, NULL);
    counters->name = "counters";
    set_layout(backend, counters, layout);
    Value *counts = insert_sum(backend, &after, insert_sum(backend, &after, counters, 2), 0);
    // The reduction ends with whatever conversion this takes.
    set_layout(backend, counts, *layout_of(backend, sum ? carried.result : old));
    remove_op(op);
    if (!sum) {
        supersede(old, counts);
        return;
    }
    Value *total = insert_binary(&after, OP_ADD, carried.initial, counts);
    set_layout(backend, total, *layout_of(backend, counts));
    supersede(carried.result, total);
    supersede(result(sum, 0), carried.argument);
    remove_op(sum);
}

void lower_histograms(Backend *backend) {
    Kernel *kernel = backend->kernel;
    OpList histograms = {0};
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (op->code == OP_HISTOGRAM)
            VEC_PUSH(backend->arena, &histograms, op);
    if (!histograms.count)
        return;
    const int *uses = count_uses(kernel);
    for (int i = 0; i < histograms.count; i++)
        lower_histogram(backend, histograms.items[i], uses);
    apply_replacements(kernel->body);
    remove_dead_code(kernel);
}
