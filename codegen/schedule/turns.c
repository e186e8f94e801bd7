#include "codegen/schedule/turns.h"

#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"

static int warpgroups(const Backend *backend) {
    return team_threads(backend->team) / WARPGROUP_THREADS;
}

static bool ends_basic_block(const Op *op) {
    return is_control(op) || is_machine(op, MACHINE_AWAIT);
}

static bool are_issued_together(Backend *backend, const Op *first, const Op *last) {
    for (const Op *op = first; op != last; op = op->next)
        for (const Op *product = first; product != op; product = product->next)
            if (op->regions[0] || (is_async_mma(product) && must_wait_for(backend, op, product)))
                return false;
    return true;
}

// A barrier inside a turn would wait for warpgroups that are waiting for the turn.
static bool may_need_barrier(const Backend *backend, const Op *op) {
    if (is_memory_op(op))
        return opcode_has(op->code, OP_WRITES) || is_written(backend, op->memory.array) ||
               backend->survey.acquires;
    return op->code == OP_MACHINE && machine_of(op)->writes.count;
}

// Whether a lone product's warp can do nothing until most of it has run. Warpgroups that issue such products
// together also finish together, and then all leave the tensor cores idle while they make the next operands.
static bool holds_up_warp(const Op *product) {
    const Op *next = product->next;
    while (is_view(next) || is_machine(next, MACHINE_RELEASE))
        next = next->next;
    return machine_of(product)->mma->operands[0].in_registers && is_machine(next, MACHINE_AWAIT);
}

bool take_turns(Backend *backend, const Region *body, Cut cut) {
    int groups = warpgroups(backend);
    Op *first = NULL, *last = NULL;
    FOR_EACH_NESTED_OP (op, body) {
        if (op->parent == body ? is_machine(op, MACHINE_SYNC) : is_async_mma(op))
            return false;
        first = !first && is_async_mma(op) ? op : first;
        last = is_async_mma(op) ? op : last;
    }
    // With more than two, the turns at the functions would be longer than a warpgroup's share of the loop.
    if (groups < 2 || (cut == CUT_AT_FUNCTION && groups > 2) || !first || !last ||
        (first == last && !holds_up_warp(first)) || !are_issued_together(backend, first, last))
        return false;
    Op *end = cut == CUT_AT_SUMS ? last->next : last;
    // ptxas interleaves all that a basic block holds, so the functions may as well stand before the product.
    while (cut == CUT_AT_FUNCTION && first->previous && !ends_basic_block(first->previous))
        first = first->previous;
    for (const Op *op = first; op != end; op = op->next)
        if (may_need_barrier(backend, op))
            return false;
    Cursor before = cursor_before(backend->kernel, first), after = cursor_before(backend->kernel, end);
    Machine *take = machine_of(insert_counted(&before, MACHINE_TAKE_TURN, FIRST_TURN_BARRIER, groups));
    // Those that its reads need are put before it.
    for (const Op *op = first; op != end; op = op->next)
        for (int i = 0; op->code == OP_MACHINE && i < machine_of(op)->reads.count; i++)
            VEC_PUSH(backend->arena, &take->reads, machine_of(op)->reads.items[i]);
    insert_counted(&after, MACHINE_PASS_TURN, FIRST_TURN_BARRIER, groups);
    return true;
}

void open_and_close_turns(Backend *backend) {
    Region *consumers = computing_region(backend);
    Cursor start = cursor_at_start(backend->kernel, consumers),
           end = cursor_before(backend->kernel, consumers->last);
    insert_counted(&start, MACHINE_BEGIN_TURNS, FIRST_TURN_BARRIER, warpgroups(backend));
    insert_counted(&end, MACHINE_END_TURNS, FIRST_TURN_BARRIER, warpgroups(backend));
}
