// Needs: instructions. Leaves: the products in groups. Where the sums of two meet element by element,
// swapping the operands of just one would put a transposition between them, so the planner swaps a group as a
// whole.
#include "codegen/mma/passes.h"
#include "codegen/mma/plan.h"

// Of a tile whose elements follow from those of a product's sums, one from each.
typedef struct Origin {
    MmaPlan *product; // NULL for other tiles
    bool is_across;   // the tile's rows are the columns of the instruction
} Origin;

typedef struct Grouper {
    Backend *backend;
    Origin *origins; // by id
} Grouper;

static void join(const Backend *backend, Origin a, Origin b) {
    if (a.product->group > b.product->group) {
        join(backend, b, a);
        return;
    }
    int old = b.product->group;
    bool turns = (a.product->is_across ^ a.is_across) != (b.product->is_across ^ b.is_across);
    for (int i = 0; old != a.product->group && i < backend->products.count; i++) {
        MmaPlan *plan = backend->products.items[i];
        plan->is_across ^= plan->group == old && turns;
        plan->group = plan->group == old ? a.product->group : plan->group;
    }
}

static void flow(const Grouper *grouper, const Value *from, const Value *to, bool transposes) {
    Origin source = grouper->origins[from->id], *known = &grouper->origins[to->id];
    source.is_across ^= transposes;
    if (source.product && known->product)
        join(grouper->backend, *known, source);
    else if (source.product)
        *known = source;
}

static void follow(const Grouper *grouper, const Op *op) {
    const Op *owner = op->code == OP_YIELD ? op->parent->owner : NULL;
    if (is_machine(op, MACHINE_MMA))
        flow(grouper, operand(op, MMA_ACC), result(op, 0), false);
    if (op->code == OP_PERMUTE && result(op, 0)->type.rank == 2)
        flow(grouper, operand(op, 0), result(op, 0), op->permutation[0] == 1);
    for (int i = 0; opcode_has(op->code, OP_ELEMENTWISE) && i < op->operands.count; i++)
        flow(grouper, operand(op, i), result(op, 0), false);
    for (int i = 0; owner && owner->code == OP_IF && i < owner->results.count; i++)
        flow(grouper, operand(op, i), result(owner, i), false);
    for (int i = 0; owner && is_loop(owner) && i < owner->results.count; i++) {
        Carried carried = carried_value(owner, i);
        flow(grouper, carried.initial, carried.argument, false);
        flow(grouper, carried.yielded, carried.argument, false);
        flow(grouper, carried.argument, carried.result, false);
    }
}

void group_mmas(Backend *backend) {
    if (backend->products.count < 2 || backend->products.count > MAX_FLIPPED)
        return;
    Grouper grouper = {backend, ARENA_ARRAY(backend->arena, Origin, backend->kernel->value_count)};
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (is_machine(op, MACHINE_MMA))
            grouper.origins[result(op, 0)->id] =
                (Origin){machine_of(op)->mma, machine_of(op)->mma->is_across};
    // The second sweep takes what a loop yields round to its start.
    for (int sweep = 0; sweep < 2; sweep++)
        FOR_EACH_NESTED_OP (op, backend->kernel->body)
            follow(&grouper, op);
}
