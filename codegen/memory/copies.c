// The operations that fill a ring's slot, and those that read it.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/transfer.h"
#include "codegen/memory/within.h"
#include "ir/passes/masks/mask_test.h"

enum { MIN_BRANCHED_ELEMENTS = 8 }; // for each thread; fewer are cheaper to pad in every tile

Layout ldgsts_layout(const Access *access, Team team) {
    return layout_by_runs(access, max_vector_bits(access), team);
}

int loaded_bytes(const Ring *ring) {
    int bytes = 0;
    for (int i = 0; i < ring->transfers.count; i++)
        bytes += ring->transfers.items[i]->bytes;
    return bytes;
}

int tma_bytes(const Ring *ring) {
    int bytes = 0;
    for (int i = 0; i < ring->transfers.count; i++)
        if (ring->transfers.items[i]->path == COPY_TMA)
            bytes += ring->transfers.items[i]->bytes;
    return bytes;
}

bool uses_path(const Ring *ring, CopyPath path) {
    for (int i = 0; i < ring->transfers.count; i++)
        if (ring->transfers.items[i]->path == path)
            return true;
    return false;
}

// A copy of `load` in no region, with its operands read through `map`.
static Op mapped_load(Backend *backend, const Op *load, const ValueMap *map) {
    Op copy = *load;
    copy.operands = (ValueList){0};
    for (int i = 0; i < load->operands.count; i++)
        add_operand(backend->kernel, &copy, current_value(mapped_value(map, operand(load, i))));
    return copy;
}

static Machine *describe_copy(Backend *backend, Op *op, const Transfer *transfer) {
    Machine *machine = machine_of(op);
    op->pos = transfer->load->pos;
    machine->access = transfer->access;
    machine->tile = transfer->tile;
    machine->ring = transfer->ring;
    if (transfer->path != COPY_TMA)
        VEC_PUSH(backend->arena, &machine->writes, transfer->tile.buffer);
    return machine;
}

static void insert_tma_op(Backend *backend, const Cursor *cursor, const Transfer *transfer, const Op *load,
                          Value *slot, TmaKind kind) {
    Op *op = insert_machine(cursor, MACHINE_TMA, 1, &slot);
    for (int axis = 0; axis < transfer->access.type.rank; axis++)
        add_operand(backend->kernel, op, axis_operand(load, axis, AXIS_INDEX));
    describe_copy(backend, op, transfer)->tma = transfer->tma;
    machine_of(op)->tma.kind = kind;
}

static void insert_tma_runs(Backend *backend, const Cursor *cursor, const Transfer *transfer,
                            const ValueMap *map, Value *slot) {
    Value *const *corner = transfer->corners.items;
    for (uint32_t run = 0; run < 1u << transfer->runs.count; run++) {
        Op *op = insert_machine(cursor, MACHINE_TMA, 1, &slot);
        for (int axis = 0; axis < transfer->access.type.rank; axis++)
            add_operand(backend->kernel, op, current_value(mapped_value(map, *corner++)));
        describe_copy(backend, op, transfer)->tma = transfer->tma;
        machine_of(op)->part.offset =
            (int)linear_apply(&transfer->tile.offsets, linear_apply(&transfer->runs, run));
    }
}

// One row goes in a single bulk copy, except at the array's edge, where only a tensor map can clip it.
static void insert_tma_load(Backend *backend, const Cursor *cursor, const Transfer *transfer, const Op *load,
                            Value *slot) {
    const Access *access = &transfer->access;
    if (transfer->multicast || access->type.shape[access->axis] != type_size(access->type)) {
        insert_tma_op(backend, cursor, transfer, load, slot, transfer->tma.kind);
        return;
    }
    Cursor inside = insert_if(cursor, insert_box_within(cursor, load, EDGES_ALL));
    Cursor at_edge = cursor_at_start(backend->kernel, inside.region->owner->regions[1]);
    insert_tma_op(backend, &inside, transfer, load, slot, TMA_BULK);
    insert_tma_op(backend, &at_edge, transfer, load, slot, TMA_LOAD);
}

// `ldgsts` fills with zeros wherever it copies nothing, so it can apply a mask that keeps its vectors whole.
static bool copy_applies_mask(const Transfer *transfer) {
    const Value *mask = operand(transfer->load, MEMORY_MASK);
    return mask && transfer->path == COPY_LDGSTS &&
           uniform_bits(&transfer->access, mask) >= max_vector_bits(&transfer->access);
}

static void insert_ldgsts(Backend *backend, const Cursor *cursor, const Transfer *transfer, const Op *load,
                          Value *slot) {
    Op *op = insert_machine(cursor, MACHINE_LDGSTS, load->operands.count, load->operands.items);
    op->operands.items[MEMORY_OTHER] = NULL;
    if (!copy_applies_mask(transfer))
        op->operands.items[MEMORY_MASK] = NULL;
    add_operand(backend->kernel, op, slot);
    describe_copy(backend, op, transfer);
}

void insert_async_copies(Backend *backend, const Cursor *cursor, Ring *ring, ValueMap *map, Value *slot) {
    Cursor leader = *cursor;
    if (tma_bytes(ring)) {
        // One thread issues the copies, but a barrier that they need is for all, and so goes before this.
        Op *claim = insert_primitive(cursor, MACHINE_CLAIM, ring);
        for (int i = 0; i < ring->transfers.count; i++)
            VEC_PUSH(backend->arena, &machine_of(claim)->writes, ring->transfers.items[i]->tile.buffer);
        if (!(ring->by_producer && backend->producer.is_one_thread))
            leader = insert_if(cursor, insert_query(cursor, MACHINE_ELECT_IN_TEAM, NULL));
        // The reads of the slot's last tile came before a barrier, but not yet before TMA.
        if (!ring->by_producer && (ring->in_loop || backend->blocks.loop))
            insert_primitive(&leader, MACHINE_FENCE_ASYNC, NULL);
        Machine *expect = machine_of(insert_machine(&leader, MACHINE_EXPECT, 1, &slot));
        expect->ring = ring;
        expect->counts[0] = tma_bytes(ring);
    }
    for (int i = 0; i < ring->transfers.count; i++) {
        const Transfer *transfer = ring->transfers.items[i];
        Op load = mapped_load(backend, transfer->load, map);
        if (transfer->runs.count)
            insert_tma_runs(backend, &leader, transfer, map, slot);
        else if (transfer->path == COPY_TMA)
            insert_tma_load(backend, &leader, transfer, &load, slot);
        else if (transfer->path == COPY_LDGSTS)
            insert_ldgsts(backend, cursor, transfer, &load, slot);
    }
}

void insert_register_loads(Backend *backend, const Cursor *cursor, const Ring *ring, ValueMap *map) {
    for (int i = 0; i < ring->transfers.count; i++) {
        const Transfer *transfer = ring->transfers.items[i];
        if (transfer->path == COPY_LDG_STS)
            info_of(backend, result(clone_op(cursor, transfer->load, map), 0))->is_early =
                info_of(backend, result(transfer->load, 0))->is_early;
    }
}

void insert_register_writes(const Cursor *cursor, const Ring *ring, const ValueMap *map, Value *slot) {
    for (int i = 0; i < ring->transfers.count; i++) {
        const Transfer *transfer = ring->transfers.items[i];
        if (transfer->path == COPY_LDG_STS)
            insert_shared_write(cursor, mapped_value(map, result(transfer->load, 0)), transfer->tile, slot,
                                NULL);
    }
}

// What a copy leaves undone.
typedef struct Unfinished {
    bool bounds; // elements beyond `edges` are not yet the pad
    Edges edges;
    Value *mask;
} Unfinished;

static Unfinished find_unfinished(const Transfer *transfer) {
    const Op *load = transfer->load;
    if (transfer->path == COPY_LDG_STS)
        return (Unfinished){0};
    bool has_pad = operand(load, MEMORY_OTHER) != NULL;
    Unfinished unfinished = {has_pad, has_pad ? EDGES_ALL : EDGES_OF_VIEW,
                             has_pad || !copy_applies_mask(transfer) ? operand(load, MEMORY_MASK) : NULL};
    for (int axis = 0; axis < load->memory.array->rank && transfer->path == COPY_TMA; axis++)
        unfinished.bounds |= axis_operand(load, axis, AXIS_LOWER) || axis_operand(load, axis, AXIS_UPPER);
    return unfinished;
}

bool needs_padding(const Transfer *transfer) {
    Unfinished unfinished = find_unfinished(transfer);
    return unfinished.bounds || unfinished.mask;
}

static Value *insert_kept(const Cursor *cursor, const Op *load, Unfinished unfinished) {
    Value *within = unfinished.bounds ? insert_elements_within(cursor, load, unfinished.edges) : NULL;
    return insert_conjunction(cursor, within, unfinished.mask);
}

static Value *insert_pad(const Cursor *cursor, const Op *load) {
    Value *pad = operand(load, MEMORY_OTHER);
    return pad ? pad : insert_constant(cursor, load->memory.array->dtype, 0);
}

// A tensor core reads the slot itself, so the pad must be written there. Most boxes need none.
static void write_pad(Backend *backend, Cursor cursor, const Transfer *transfer, Unfinished unfinished,
                      Value *slot) {
    const Op *load = transfer->load;
    const Access *access = &transfer->access;
    bool only_rows = access->is_box && !unfinished.mask && unfinished.edges == EDGES_OF_VIEW &&
                     !axis_operand(load, access->axis, AXIS_LOWER) &&
                     !axis_operand(load, access->axis, AXIS_UPPER);
    Value *keeps_all = unfinished.mask ? insert_mask_test(&cursor, unfinished.mask, true) : NULL;
    if (access->is_box && (keeps_all || !unfinished.mask)) {
        keeps_all =
            insert_conjunction(&cursor, keeps_all, insert_box_within(&cursor, load, unfinished.edges));
        Value *needs_pad = insert_unary(&cursor, OP_NOT, keeps_all->type, keeps_all);
        info_of(backend, needs_pad)->is_rarely_true = true;
        cursor = insert_if(&cursor, needs_pad);
    }
    Value *kept = insert_kept(&cursor, load, unfinished);
    Value *pad = insert_broadcast(&cursor, insert_pad(&cursor, load), access->type);
    Op *write = insert_shared_write(&cursor, pad, transfer->tile, slot,
                                    insert_unary(&cursor, OP_NOT, kept->type, kept));
    machine_of(write)->access = *access;
    machine_of(write)->mask_run_bits = only_rows ? max_vector_bits(access) : 0;
    if (backend->hardware.has_tma)
        insert_primitive(&cursor, MACHINE_FENCE_ASYNC, NULL);
    insert_sync(backend, &cursor);
}

static Value *insert_padded(Backend *backend, const Cursor *cursor, const Op *load, Unfinished unfinished,
                            Value *tile) {
    const Layout *wanted = info_of(backend, result(load, 0))->wanted;
    int elements = wanted ? register_count(wanted) : type_size(tile->type) / team_threads(backend->team);
    bool is_worth_a_branch = load->code == OP_LOAD && !unfinished.mask && elements >= MIN_BRANCHED_ELEMENTS;
    if (!is_worth_a_branch)
        return insert_where(cursor, insert_kept(cursor, load, unfinished), tile, insert_pad(cursor, load));
    Kernel *kernel = cursor->kernel;
    Op *branch = insert_if(cursor, insert_box_within(cursor, load, unfinished.edges)).region->owner;
    Cursor at_edge = cursor_at_start(kernel, branch->regions[1]);
    add_operand(kernel, branch->regions[0]->last, tile);
    add_operand(
        kernel, branch->regions[1]->last,
        insert_where(&at_edge, insert_kept(&at_edge, load, unfinished), tile, insert_pad(&at_edge, load)));
    return add_result(kernel, branch, tile->type);
}

void read_transfers(Backend *backend, const Ring *ring, Value *slot) {
    for (int i = 0; i < ring->transfers.count; i++) {
        const Transfer *transfer = ring->transfers.items[i];
        Op *load = transfer->load;
        Cursor cursor = cursor_before(backend->kernel, load);
        Unfinished unfinished = find_unfinished(transfer);
        bool is_unfinished = needs_padding(transfer);
        if (is_unfinished && transfer->feeds_mma)
            write_pad(backend, cursor, transfer, unfinished, slot);
        Value *tile = insert_shared_read(&cursor, transfer->access.type, transfer->tile, slot);
        machine_of(tile->op)->access = transfer->access;
        if (is_unfinished && !transfer->feeds_mma)
            tile = insert_padded(backend, &cursor, load, unfinished, tile);
        tile->facts = result(load, 0)->facts;
        supersede(result(load, 0), tile);
        remove_op(load);
    }
}
