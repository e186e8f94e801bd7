// Needs: layouts. Leaves: printed tiles in shared memory, and one answer for each element that several
// threads hold when asking twice could give two: an atomic's, or a load's from memory that other blocks may
// write. Threads that disagreed about a condition would not meet at the same barriers.
#include "codegen/layout/infer.h"
#include "codegen/lower/passes.h"
#include "codegen/machine/build_ir.h"
#include "codegen/memory/transfer.h"

static void lower_print(Backend *backend, Op *op) {
    if (backend->team.block_bits)
        refuse(backend, op->pos, "a kernel that prints cannot be spread over a cluster");
    Cursor cursor = cursor_before(backend->kernel, op);
    const char **texts = op->print.texts;
    Type *types = ARENA_ARRAY(backend->arena, Type, op->operands.count);
    Machine *machine = make_machine(backend->kernel, op, MACHINE_PRINT);
    machine->print.texts = texts;
    machine->print.types = types;
    for (int i = 0; i < op->operands.count; i++) {
        Type type = types[i] = operand(op, i)->type;
        if (type.rank == 0)
            continue;
        SharedTile tile = ordered_tile(linear_run(1, element_bits(type)), dtype_bytes(type.dtype), 0);
        tile.buffer = new_buffer(backend, "printed", op->pos, type_bytes(type), VECTOR_BYTES);
        insert_shared_write(&cursor, current_value(operand(op, i)), tile, NULL, NULL);
        VEC_PUSH(backend->arena, &machine->reads, tile.buffer);
        op->operands.items[i] = NULL;
    }
}

static bool may_differ(const Backend *backend, const Op *op) {
    return op->code == OP_ATOMIC || (reads_tile(op) && backend->survey.data_steers &&
                                     (is_written(backend, op->memory.array) || backend->survey.acquires));
}

void lower_effects(Backend *backend) {
    Kernel *kernel = backend->kernel;
    const int *uses = count_uses(kernel);
    ValueMap agreed = {0};
    for (Op *op = kernel->body->first, *next; op; op = next) {
        next = next_nested_op(op, kernel->body);
        for (int i = 0; i < op->operands.count; i++)
            op->operands.items[i] = mapped_value(&agreed, operand(op, i));
        if (op->code == OP_PRINT)
            lower_print(backend, op);
        if (!may_differ(backend, op) || !op->results.count || !uses[result(op, 0)->id] ||
            in_producer(backend, op->parent))
            continue;
        Cursor after = cursor_after(kernel, op);
        Value *value = agree_on(backend, &after, result(op, 0));
        value->facts = result(op, 0)->facts;
        value->name = result(op, 0)->name;
        map_value(kernel, &agreed, result(op, 0), value);
    }
}
