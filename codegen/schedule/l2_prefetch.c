// Asking L2 for tiles that will be loaded soon, by the same block or by another. That is harmless even if
// they are still being written, and keeps memory busy meanwhile.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/slice.h"
#include "codegen/schedule/passes.h"
#include "ir/passes/patterns.h"

enum { MIN_PREFETCH_BYTES = 4 * KIB, MIN_ROW_BYTES = 256 };

static bool is_long_and_aligned(const Op *op) {
    if (op->code != OP_LOAD)
        return false;
    Access access = describe_access(op);
    return access.alignment == VECTOR_BYTES && access.edge_alignment == VECTOR_BYTES &&
           type_bytes(access.type) >= MIN_PREFETCH_BYTES &&
           access.type.shape[access.axis] * dtype_bytes(access.type.dtype) >= MIN_ROW_BYTES &&
           !operand(op, MEMORY_MASK);
}

// What all blocks load is soon in L2 anyway.
static bool is_worth_prefetching(Backend *backend, const Op *load) {
    if (!is_long_and_aligned(load))
        return false;
    Slice inputs = slice_of(backend, load->parent, load);
    return !inputs.is_blocked && !inputs.has_loads &&
           slice_of(backend, backend->kernel->body, load).uses_place;
}

static void insert_prefetch(Backend *backend, const Cursor *cursor, const Op *load) {
    Slice inputs = slice_of(backend, load->parent, load);
    ValueMap map = {0};
    clone_slice(&inputs, cursor, &map, NULL, NULL);
    Op *prefetch = insert_machine(cursor, MACHINE_PREFETCH, 0, NULL);
    prefetch->pos = load->pos;
    machine_of(prefetch)->access = describe_access(load);
    for (int i = 0; i < load->operands.count; i++)
        add_operand(backend->kernel, prefetch, mapped_value(&map, operand(load, i)));
}

// Needs: rings. Leaves: the direct loads of an epilogue prefetched before the loop of products that it
// follows.
void prefetch_epilogue(Backend *backend) {
    Region *region = backend->blocks.loop ? backend->blocks.loop->regions[0] : computing_region(backend);
    Op *loop = region->first;
    while (loop && !(is_loop(loop) && backend->producer.exists))
        loop = loop->next;
    for (const Op *op = loop; op; op = op->next) {
        Cursor before = cursor_before(backend->kernel, region->first);
        if (is_worth_prefetching(backend, op))
            insert_prefetch(backend, &before, op);
    }
}

// Whether a block loads, then reduces what it holds, and only then stores. It asks nothing of memory for much
// of its life. Blocks that stream gain nothing from a prefetch, and were measured to lose up to 15%.
static bool pauses_between_accesses(const Backend *backend) {
    bool reduces = false;
    FOR_EACH_OP (op, backend->kernel->body) {
        if (is_loop(op))
            return false;
        reduces |= op->code == OP_REDUCE || op->code == OP_SCAN;
    }
    return reduces && backend->sizing.held_registers >= MIN_HELD_REGISTERS;
}

// Needs: blocks scheduled. Leaves: such a block prefetching the tiles of one that starts a little later.
void prefetch_later_block(Backend *backend) {
    Kernel *kernel = backend->kernel;
    const Hardware *hardware = &backend->hardware;
    if (!hardware->has_tma || backend->options->blocks_per_sm || !pauses_between_accesses(backend))
        return;
    OpList loads = {0};
    int bytes = 0, cluster = backend->program->cluster;
    FOR_EACH_OP (op, kernel->body) {
        if (is_worth_prefetching(backend, op)) {
            VEC_PUSH(backend->arena, &loads, op);
            bytes += type_bytes(result(op, 0)->type);
        }
    }
    if (!bytes)
        return;
    // Half of the bytes in flight are loads. Much more would be pushed out of L2 before it is used.
    int distance =
        max_int(1, hardware->needed_bytes_in_flight / 2 * hardware->gpu.sm_count / bytes) * cluster;
    Cursor start = cursor_at_start(kernel, kernel->body);
    Value *later = insert_exact_number(&start, OP_ADD, insert_query(&start, MACHINE_BLOCK_X, NULL), distance);
    later->name = "later_block";
    Value *first_round =
        insert_number(&start, DTYPE_U32, (int64_t)hardware->gpu.sm_count * backend->sizing.occupancy);
    Value *exists = insert_binary(&start, OP_LT, later, insert_query(&start, MACHINE_GRID_X, NULL));
    Cursor inside = insert_if(
        &start, insert_conjunction(&start, insert_binary(&start, OP_LE, first_round, later), exists));
    for (int i = 0; i < loads.count; i++)
        insert_prefetch(backend, &inside, loads.items[i]);
    FOR_EACH_OP (op, inside.region) {
        if (is_machine(op, MACHINE_BLOCK_X)) {
            add_operand(kernel, op, later);
            op->code = OP_CAST;
        }
    }
    report_schedule(
        backend, "prefetch_block", true,
        arena_printf(
            backend->arena,
            "blocks ask L2 for the tiles of the one %d places on, so that memory is busy while they reduce",
            distance / cluster));
}
