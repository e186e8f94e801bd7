// Needs: the shared-memory plan. Leaves: a barrier wherever one thread's access could otherwise pass
// another's to the same memory, so that a block's operations take effect in program order. A ring orders the
// accesses to its own buffers, and a warp those to its own part of one.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/passes.h"
#include "ir/passes/patterns.h"

enum { MAX_PENDING = 32 }; // more uses than this are taken to conflict with anything

typedef struct SharedUse {
    const Buffer *buffer;
    bool writes;
} SharedUse;

// What has happened since the last barrier. Global memory is followed by array.
typedef struct Accesses {
    SharedUse shared[MAX_PENDING];
    int shared_count;
    bool shared_overflows;
    uint64_t read, written;
    uint64_t added; // by atomic additions whose order nobody can see
    bool acquires, releases, saves_partial;
} Accesses;

typedef struct Walker {
    Backend *backend;
    const int *uses;
} Walker;

static void add_shared(Accesses *accesses, SharedUse use) {
    for (int i = 0; i < accesses->shared_count; i++)
        if (accesses->shared[i].buffer == use.buffer && accesses->shared[i].writes == use.writes)
            return;
    if (accesses->shared_count == COUNT_OF(accesses->shared))
        accesses->shared_overflows = true;
    else
        accesses->shared[accesses->shared_count++] = use;
}

static void merge(Accesses *into, const Accesses *other) {
    for (int i = 0; i < other->shared_count; i++)
        add_shared(into, other->shared[i]);
    into->shared_overflows |= other->shared_overflows;
    into->read |= other->read;
    into->written |= other->written;
    into->added |= other->added;
    into->acquires |= other->acquires;
    into->saves_partial |= other->saves_partial;
}

static uint64_t reach_of(const Array *array) {
    return UINT64_C(1) << array->index | array->facts.overlaps;
}

static void add_global(const Walker *walker, Accesses *accesses, const Op *op) {
    const MemoryAccess *memory = &op->memory;
    bool is_atomic = op->code == OP_ATOMIC;
    if (is_atomic && memory->atomic == ATOMIC_ADD && !walker->uses[result(op, 0)->id] &&
        !memory->array->facts.overlaps)
        accesses->added = reach_of(memory->array);
    else
        *(opcode_has(op->code, OP_WRITES) ? &accesses->written : &accesses->read) = reach_of(memory->array);
    accesses->acquires = is_atomic && (memory->order == ORDER_ACQUIRE || memory->order == ORDER_ACQ_REL);
    accesses->releases = is_atomic && (memory->order == ORDER_RELEASE || memory->order == ORDER_ACQ_REL);
}

static void find_accesses(const Walker *walker, const Op *op, Accesses *accesses) {
    if (is_memory_op(op))
        add_global(walker, accesses, op);
    if (op->code != OP_MACHINE)
        return;
    const Machine *machine = machine_of(op);
    for (int i = 0; i < machine->reads.count; i++)
        add_shared(accesses, (SharedUse){machine->reads.items[i], false});
    for (int i = 0; i < machine->writes.count; i++)
        add_shared(accesses, (SharedUse){machine->writes.items[i], true});
    // Counting a part releases the sums that the whole team saved.
    accesses->saves_partial |= machine->kind == MACHINE_SAVE_PARTIAL;
    accesses->releases |= machine->kind == MACHINE_COUNT_PART;
    if (machine->kind == MACHINE_LDGSTS)
        accesses->read = reach_of(machine->access.array);
}

static bool shared_conflict(SharedUse a, SharedUse b) {
    if (!a.writes && !b.writes)
        return false;
    if (a.buffer == b.buffer)
        return !a.buffer->ring && !a.buffer->warp_bytes;
    return a.buffer->offset < b.buffer->offset + buffer_bytes(b.buffer) &&
           b.buffer->offset < a.buffer->offset + buffer_bytes(a.buffer);
}

static bool conflicts_in_shared(const Accesses *earlier, const Accesses *later) {
    for (int i = 0; i < earlier->shared_count; i++)
        for (int j = 0; j < later->shared_count; j++)
            if (shared_conflict(earlier->shared[i], later->shared[j]))
                return true;
    return (earlier->shared_overflows && later->shared_count) ||
           (later->shared_overflows && earlier->shared_count);
}

static bool conflicts_in_global(const Accesses *earlier, const Accesses *later) {
    uint64_t before = earlier->read | earlier->written | earlier->added,
             after = later->read | later->written | later->added;
    return earlier->written & after || later->written & before || earlier->added & later->read ||
           earlier->read & later->added || (earlier->acquires && after) ||
           (later->releases && (before || earlier->saves_partial));
}

static void forget_global(Accesses *accesses) {
    accesses->read = accesses->written = accesses->added = 0;
    accesses->acquires = accesses->saves_partial = false;
}

static void pass_barrier(const Backend *backend, const Op *sync, Accesses *pending) {
    pending->shared_count = 0;
    pending->shared_overflows = false;
    if (!backend->team.block_bits || is_cluster_sync(sync))
        forget_global(pending);
}

static Accesses *copy_of(const Walker *walker, const Accesses *accesses) {
    Accesses *copy = ARENA_NEW(walker->backend->arena, Accesses);
    *copy = *accesses;
    return copy;
}

static void order_after_pending(const Walker *walker, Op *op, Accesses *pending) {
    Backend *backend = walker->backend;
    Accesses own = {0};
    find_accesses(walker, op, &own);
    bool in_global = conflicts_in_global(pending, &own);
    if (in_global || conflicts_in_shared(pending, &own)) {
        Cursor before = cursor_before(backend->kernel, op);
        pass_barrier(backend,
                     in_global && backend->team.block_bits ? insert_cluster_sync(&before)
                                                           : insert_sync(backend, &before),
                     pending);
    }
    merge(pending, &own);
}

// A loop's body is walked again with what its end leaves pending. The loops inside it are in order by then,
// so that walk goes through them once.
static void walk_region(const Walker *walker, Region *region, Accesses *pending, bool is_second_walk) {
    FOR_EACH_OP (op, region) {
        if (is_machine(op, MACHINE_SYNC)) {
            pass_barrier(walker->backend, op, pending);
        } else if (op->code == OP_IF || is_machine(op, MACHINE_PARTITIONS)) {
            Accesses *other = copy_of(walker, pending);
            walk_region(walker, op->regions[0], pending, is_second_walk);
            walk_region(walker, op->regions[1], other, is_second_walk);
            merge(pending, other);
        } else if (is_loop(op)) {
            Accesses *inside = copy_of(walker, pending);
            walk_region(walker, op->regions[0], inside, is_second_walk);
            merge(pending, inside);
            // The iterations of a persistent loop are different blocks, which need no order in global memory.
            if (is_block_loop(walker->backend, op))
                forget_global(inside);
            if (!is_second_walk)
                walk_region(walker, op->regions[0], inside, true);
            merge(pending, inside);
        } else {
            order_after_pending(walker, op, pending);
        }
    }
}

// Every block announces its start in the prologue. Nobody waits for that until it matters.
static void await_cluster_start(Backend *backend) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (!is_machine(op, MACHINE_SEND) && !is_cluster_sync(op))
            continue;
        while (op->parent->owner)
            op = op->parent->owner;
        Cursor before = cursor_before(backend->kernel, op);
        insert_primitive(&before, MACHINE_WAIT_CLUSTER, NULL);
        backend->awaits_cluster_start = true;
        return;
    }
}

void insert_barriers(Backend *backend) {
    Walker walker = {backend, count_uses(backend->kernel)};
    walk_region(&walker, backend->kernel->body, ARENA_NEW(backend->arena, Accesses), false);
    await_cluster_start(backend);
}
