#include "codegen/machine.h"

#include <string.h>

static const char *const KIND_NAMES[] = {
    [MACHINE_CALL] = "call",   [MACHINE_PURE] = "pure",       [MACHINE_SYNC] = "sync",
    [MACHINE_AWAIT] = "await", [MACHINE_RELEASE] = "release", [MACHINE_TAKE_TURN] = "take_turn",
    [MACHINE_ROLES] = "roles", [MACHINE_WRITE] = "write",     [MACHINE_READ] = "read",
    [MACHINE_SEND] = "send",   [MACHINE_LDGSTS] = "ldgsts",   [MACHINE_PREFETCH] = "prefetch",
    [MACHINE_TMA] = "tma",     [MACHINE_SHUFFLE] = "shuffle", [MACHINE_FOLD] = "fold",
    [MACHINE_SCAN] = "scan",   [MACHINE_PRINT] = "print",     [MACHINE_ASSERT] = "assert",
    [MACHINE_PACK] = "pack",   [MACHINE_MMA] = "mma",         [MACHINE_MMA_WAIT] = "mma_wait",
};

static void describe(Text *text, const Op *op) {
    const Machine *machine = machine_of(op);
    text_append(text, KIND_NAMES[machine->kind]);
    if (machine->text)
        text_printf(text, " `%.*s`", (int)strcspn(machine->text, "\n"), machine->text);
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

Op *insert_call(const Cursor *cursor, MachineKind kind, Value *argument, const char *format, ...) {
    Text text = {.arena = kernel_arena(cursor->kernel)};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    Op *op = insert_machine(cursor, kind, argument ? 1 : 0, &argument);
    machine_of(op)->text = text_string(&text);
    return op;
}

Value *insert_expression(const Cursor *cursor, MachineKind kind, DType dtype, const char *text) {
    return add_result(cursor->kernel, insert_call(cursor, kind, NULL, "%s", text), scalar_type(dtype));
}

Op *insert_cluster_sync(const Cursor *cursor) {
    Op *sync = insert_call(cursor, MACHINE_SYNC, NULL, "sync_cluster();");
    machine_of(sync)->spans_cluster = true;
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
    return (int64_t)buffer->slot_bytes * (buffer->ring ? buffer->ring->stages : 1);
}

BitMap swizzled_offsets(const SharedTile *tile) {
    // The number of a 128-byte line is XORed into the number of a 16-byte chunk within the swizzle's width.
    uint32_t chunks = tile->swizzle_bytes ? (uint32_t)tile->swizzle_bytes - 16 : 0;
    BitMap offsets = tile->offsets;
    for (int i = 0; i < offsets.count; i++)
        offsets.columns[i] ^= offsets.columns[i] >> 3 & chunks;
    return offsets;
}
