// Needs: staged loads replaced. Leaves: the small direct loads of a loop of products made one iteration
// ahead, and carried in registers, so that the tensor cores never wait for a scale or a gate to come from
// memory.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/slice.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"

enum { MOST_REGISTERS = 8, MOST_LOADS = 8 }; // for each loop

static int registers_for(Backend *backend, const Op *load) {
    const Value *value = result(load, 0);
    return max_int(1, register_count(layout_of(backend, value)) * dtype_bytes(value->type.dtype) / 4);
}

static Value *insert_for_iteration(Backend *backend, const Slice *inputs, const Cursor *cursor,
                                   const Op *load, Value *counter) {
    ValueMap map = {0};
    map_value(cursor->kernel, &map, inputs->scope->arguments.items[0], counter);
    clone_slice(inputs, cursor, &map, NULL, NULL);
    Value *value = result(clone_op(cursor, load, &map), 0);
    ValueInfo info = *info_of(backend, result(load, 0));
    *info_of(backend, value) = info;
    return value;
}

// Facts about the counter hold only for iterations that exist, so the last repeats its own load, and a loop
// that never runs makes none.
static void load_ahead(Backend *backend, Op *loop, Op *load) {
    Kernel *kernel = backend->kernel;
    Region *body = loop->regions[0];
    Slice inputs = slice_of(backend, body, load);
    if (inputs.is_blocked || inputs.has_loads || inputs.controls.count ||
        !slice_has(&inputs, body->arguments.items[0]))
        return;
    Value *loaded = result(load, 0), *counter = body->arguments.items[0];
    Cursor before = cursor_before(kernel, loop);
    Cursor runs = insert_if(&before, insert_binary(&before, OP_LT, operand(loop, 0), operand(loop, 1)));
    Op *guard = runs.region->owner;
    Cursor never = cursor_at_start(kernel, guard->regions[1]);
    add_operand(kernel, runs.before, insert_for_iteration(backend, &inputs, &runs, load, operand(loop, 0)));
    add_operand(kernel, never.before,
                insert_broadcast(&never, insert_constant(&never, loaded->type.dtype, 0), loaded->type));
    add_operand(kernel, loop, add_result(kernel, guard, loaded->type));

    Cursor here = cursor_before(kernel, load);
    Value *ahead = insert_exact(&here, OP_MINIMUM, insert_exact_number(&here, OP_ADD, counter, 1),
                                insert_exact_number(&here, OP_SUB, operand(loop, 1), 1));
    ahead->name = "ahead";
    ahead->facts = counter->facts;
    add_operand(kernel, body->last, insert_for_iteration(backend, &inputs, &here, load, ahead));
    add_result(kernel, loop, loaded->type);
    Value *carried = add_argument(kernel, body, loaded->type);
    carried->facts = loaded->facts;
    supersede(loaded, carried);
    remove_op(load);
    apply_replacements(body);
}

void load_small_tiles_ahead(Backend *backend) {
    if (!backend->products.count)
        return;
    FOR_EACH_NESTED_OP (loop, computing_region(backend)) {
        if (loop->code != OP_FOR || is_block_loop(backend, loop))
            continue;
        Op *loads[MOST_LOADS];
        int count = 0, registers = 0;
        bool multiplies = false;
        FOR_EACH_OP (op, loop->regions[0]) {
            multiplies |= is_mma_with(op, MMA_WGMMA);
            if (reads_tile(op) && count < MOST_LOADS && info_of(backend, result(op, 0))->is_early &&
                (!result(op, 0)->type.rank || info_of(backend, result(op, 0))->layout) &&
                registers + registers_for(backend, op) <= MOST_REGISTERS) {
                registers += registers_for(backend, op);
                loads[count++] = op;
            }
        }
        for (int i = 0; i < count && multiplies; i++)
            load_ahead(backend, loop, loads[i]);
    }
}
