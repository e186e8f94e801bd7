// ptxas 13.0 loses track of a wgmma's register operand when that is loop-invariant: it gives the registers to
// another value after the first iteration's wait, and later iterations multiply the wrong numbers. So a side
// may stay in registers only if no compiler could lift any part of it out of its loop.
#include "codegen/mma/plan.h"
#include "ir/passes/patterns.h"

static bool operand_varies(const bool *varies, const Op *op, int index) {
    return operand(op, index) && varies[operand(op, index)->id];
}

static bool results_vary(const bool *varies, const Op *op) {
    if (is_machine(op, MACHINE_MMA) || is_machine(op, MACHINE_READ))
        return true;
    // A condition on positions may be known for each register, and choose the constant.
    if (op->code == OP_WHERE)
        return operand_varies(varies, op, 0) ||
               (operand_varies(varies, op, 1) && operand_varies(varies, op, 2));
    for (int i = 0; i < op->operands.count; i++)
        if (operand_varies(varies, op, i))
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
    bool *varies = ARENA_ARRAY(backend->arena, bool, backend->kernel->value_count);
    for (int i = 0; i < body->arguments.count; i++)
        varies[body->arguments.items[i]->id] = true;
    for (const Op *op = body->first; op != user; op = next_nested_op(op, body)) {
        const Op *owner = op->parent->owner;
        bool vary = results_vary(varies, op);
        for (int i = 0; i < op->results.count; i++)
            varies[result(op, i)->id] = vary;
        for (int i = 0; op->code == OP_YIELD && owner->code == OP_IF && i < op->operands.count; i++)
            varies[result(owner, i)->id] |= operand_varies(varies, op, i);
    }
    return varies[value->id];
}
