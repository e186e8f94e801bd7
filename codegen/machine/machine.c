#include "codegen/machine/machine.h"

enum { ANY = -1 };

const MachineRow MACHINE_ROWS[] = {
#define MACHINE(id, ...) {__VA_ARGS__},
#include "codegen/machine/machine.def"
};

static void describe(Text *text, const Op *op) {
    const Machine *machine = machine_of(op);
    text_append(text, MACHINE_ROWS[machine->kind].name);
    if (machine->ring)
        text_printf(text, " ring(%s)", machine->ring->name);
    for (int i = 0; i < machine->reads.count; i++)
        text_printf(text, " reads(%s)", machine->reads.items[i]->name);
    for (int i = 0; i < machine->writes.count; i++)
        text_printf(text, " writes(%s)", machine->writes.items[i]->name);
    if (machine->kind == MACHINE_MMA_WAIT)
        text_printf(text, " pending(%d)", machine->pending);
}

Machine *make_machine(Kernel *kernel, Op *op, MachineKind kind) {
    Machine *machine = ARENA_NEW(kernel_arena(kernel), Machine);
    machine->info.describe = describe;
    machine->kind = kind;
    op->code = OP_MACHINE;
    op->machine = &machine->info;
    return machine;
}

Machine *own_machine(Kernel *kernel, Op *op) {
    Machine *copy = ARENA_NEW(kernel_arena(kernel), Machine);
    *copy = *machine_of(op);
    op->machine = &copy->info;
    return copy;
}

Op *insert_machine(const Cursor *cursor, MachineKind kind, int operand_count, Value *const *operands) {
    Op *op = insert_op(cursor, OP_MACHINE, operand_count, operands);
    make_machine(cursor->kernel, op, kind);
    return op;
}

Op *insert_primitive(const Cursor *cursor, MachineKind kind, Ring *ring) {
    Op *op = insert_machine(cursor, kind, 0, NULL);
    machine_of(op)->ring = ring;
    if (machine_has(op, GIVES_U32 | GIVES_BOOL))
        add_result(cursor->kernel, op, scalar_type(machine_has(op, GIVES_U32) ? DTYPE_U32 : DTYPE_BOOL));
    return op;
}

Op *insert_counted(const Cursor *cursor, MachineKind kind, int a, int b) {
    Op *op = insert_primitive(cursor, kind, NULL);
    machine_of(op)->counts[0] = a;
    machine_of(op)->counts[1] = b;
    return op;
}

Value *insert_query(const Cursor *cursor, MachineKind kind, Ring *ring) {
    return result(insert_primitive(cursor, kind, ring), 0);
}

Op *insert_cluster_sync(const Cursor *cursor) {
    Op *sync = insert_primitive(cursor, MACHINE_SYNC, NULL);
    machine_of(sync)->sync.scope = SYNC_CLUSTER;
    return sync;
}

Op *insert_shared_write(const Cursor *cursor, Value *value, SharedTile tile, Value *slot, Value *mask) {
    Op *op = insert_machine(cursor, MACHINE_WRITE, 3, (Value *[]){value, slot, mask});
    machine_of(op)->tile = tile;
    VEC_PUSH(kernel_arena(cursor->kernel), &machine_of(op)->writes, tile.buffer);
    return op;
}

Value *insert_shared_read(const Cursor *cursor, Type type, SharedTile tile, Value *slot) {
    Op *op = insert_machine(cursor, MACHINE_READ, 2, (Value *[]){NULL, slot});
    machine_of(op)->tile = tile;
    VEC_PUSH(kernel_arena(cursor->kernel), &machine_of(op)->reads, tile.buffer);
    return add_result(cursor->kernel, op, type);
}

int64_t buffer_bytes(const Buffer *buffer) {
    return (int64_t)buffer->slot_bytes * (buffer->ring ? buffer->ring->stages : 1) * buffer->copies;
}

LinearMap swizzled_offsets(const SharedTile *tile) {
    // The number of a 128-byte line is XORed into the number of a 16-byte chunk within the swizzle's width.
    uint32_t chunks = tile->swizzle_bytes ? (uint32_t)tile->swizzle_bytes - 16 : 0;
    LinearMap offsets = tile->offsets;
    for (int i = 0; i < offsets.count; i++)
        offsets.columns[i] ^= offsets.columns[i] >> 3 & chunks;
    return offsets;
}
