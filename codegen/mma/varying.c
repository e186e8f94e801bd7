// ptxas 13.0 loses track of a wgmma's register operand when that is loop-invariant: it gives the registers to
// another value after the first iteration's wait, and later iterations multiply the wrong numbers. So an
// operand may stay in registers only if no compiler could lift any part of it out of its loop.
#include "codegen/mma/plan.h"
#include "ir/passes/patterns.h"

static bool varies(Backend *backend, const Value *value, const Op *loop) {
    return value && info_of(backend, value)->varies_in == loop;
}

static bool results_vary(Backend *backend, const Op *op, const Op *loop) {
    if (is_machine(op, MACHINE_MMA) || is_machine(op, MACHINE_READ))
        return true;
    // A condition on positions may be known for each register, and choose the constant.
    if (op->code == OP_WHERE)
        return varies(backend, operand(op, 0), loop) ||
               (varies(backend, operand(op, 1), loop) && varies(backend, operand(op, 2), loop));
    if (op->code == OP_CAT)
        return varies(backend, operand(op, 0), loop) && varies(backend, operand(op, 1), loop);
    if (op->code == OP_EXTRACT || op->code == OP_TAKE)
        return varies(backend, operand(op, 0), loop);
    for (int i = 0; i < op->operands.count; i++)
        if (varies(backend, operand(op, i), loop))
            return true;
    return false;
}

bool is_new_in_each_iteration(Backend *backend, const Op *user, const Value *value) {
    const Op *loop = user->parent->owner;
    while (loop && !is_loop(loop))
        loop = loop->parent->owner;
    if (!loop)
        return true;
    const Region *body = loop->regions[0];
    for (int i = 0; i < body->arguments.count; i++)
        info_of(backend, body->arguments.items[i])->varies_in = loop;
    for (const Op *op = body->first; op != user; op = next_nested_op(op, body)) {
        const Op *owner = op->parent->owner;
        for (int i = 0; i < op->results.count && results_vary(backend, op, loop); i++)
            info_of(backend, result(op, i))->varies_in = loop;
        for (int i = 0; op->code == OP_YIELD && owner->code == OP_IF && i < op->operands.count; i++)
            if (varies(backend, operand(op, i), loop))
                info_of(backend, result(owner, i))->varies_in = loop;
    }
    return varies(backend, value, loop);
}
