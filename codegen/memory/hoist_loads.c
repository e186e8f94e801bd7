// Needs: staged loads replaced. Leaves: direct loads issued together at the start of their stretch of code,
// as far as registers allow. ptxas does not move them past the barrier of a reduction by itself.
#include "codegen/memory/passes.h"
#include "ir/passes/patterns.h"

enum {
    REGISTERS_FOR_LOADS = 64, // less twice what the kernel holds anyway
    MAX_MOVED_DEPTH = 8,
};

typedef struct Hoister {
    Backend *backend;
    Cursor start;      // after the loads that have been issued so far
    bool *comes_later; // by id: defined at or after `start`
} Hoister;

static bool is_movable(const Hoister *hoister, const Op *op, int depth) {
    for (int i = 0; i < op->operands.count; i++) {
        const Value *input = operand(op, i);
        if (input && hoister->comes_later[input->id] &&
            !(depth < MAX_MOVED_DEPTH && is_pure(input->op) && !input->op->regions[0] &&
              is_movable(hoister, input->op, depth + 1)))
            return false;
    }
    return true;
}

static void move_up(Hoister *hoister, Op *op) {
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i) && hoister->comes_later[operand(op, i)->id])
            move_up(hoister, operand(op, i)->op);
    place_op(&hoister->start, op);
    hoister->comes_later[result(op, 0)->id] = false;
}

// Whether what follows `op` may have to wait for other threads.
static bool may_wait(const Op *op) {
    return is_collective(op) || op->code == OP_ATOMIC;
}

// Works on the operations from `first` up to the next control flow, and gives that.
static Op *hoist_stretch(Hoister *hoister, Op *first) {
    Backend *backend = hoister->backend;
    int room =
        max_int(0, REGISTERS_FOR_LOADS - 2 * backend->sizing.held_registers) * 4 * team_threads(backend->team)
        << backend->team.block_bits;
    Op *op = first, *next;
    for (hoister->start.before = NULL; op->code != OP_YIELD && !is_control(op); op = next) {
        next = op->next;
        if (!hoister->start.before && may_wait(op))
            hoister->start = cursor_before(backend->kernel, op);
        if (!hoister->start.before)
            continue;
        for (int i = 0; i < op->results.count; i++)
            hoister->comes_later[result(op, i)->id] = true;
        if (reads_tile(op) && info_of(backend, result(op, 0))->is_early &&
            type_bytes(result(op, 0)->type) <= room && is_movable(hoister, op, 0)) {
            room -= type_bytes(result(op, 0)->type);
            move_up(hoister, op);
        }
    }
    for (const Op *passed = hoister->start.before; passed && passed != op; passed = passed->next)
        for (int i = 0; i < passed->results.count; i++)
            hoister->comes_later[result(passed, i)->id] = false;
    return op;
}

static void hoist_in(Hoister *hoister, const Region *region) {
    for (Op *op = region->first; op; op = op->next) {
        op = hoist_stretch(hoister, op);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            hoist_in(hoister, op->regions[r]);
    }
}

void hoist_loads(Backend *backend) {
    Hoister hoister = {backend,
                       .comes_later = ARENA_ARRAY(backend->arena, bool, backend->kernel->value_count)};
    if (!backend->products.count)
        hoist_in(&hoister, backend->kernel->body);
}
