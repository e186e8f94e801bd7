// Moves work out of the loops that do not change it.
// Needs: simplified IR. Leaves: pure scalars, and tiles that take real work, before the outermost loop that
// they do not depend on. Broadcasts, index grids and masks stay, as keeping them would cost registers.
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"
#include "support/bits.h"

typedef struct Placement {
    int earliest;    // how many of the loops around it the value needs
    int depth;       // how many loops are around it now
    bool holds_data; // it cannot be had again from a few cheap steps on smaller values
} Placement;

typedef struct Hoister {
    Kernel *kernel;
    Placement *placements; // by id
    OpList loops;          // around the operation at hand, outermost first
    OpList waiting;        // to move once their operands have
} Hoister;

static Placement *placement(const Hoister *hoister, const Value *value) {
    return &hoister->placements[value->id];
}

static int earliest_for_operands(const Hoister *hoister, const Op *op) {
    int earliest = 0;
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i))
            earliest = max_int(earliest, placement(hoister, operand(op, i))->earliest);
    return earliest;
}

// Whether a fold's region reads any scalar from outside that is still within a loop.
static bool captures_from_loop(const Hoister *hoister, const Op *fold) {
    FOR_EACH_NESTED_OP (op, fold->regions[0])
        for (int i = 0; i < op->operands.count; i++)
            if (placement(hoister, operand(op, i))->depth)
                return true;
    return false;
}

static bool reads_data(const Hoister *hoister, const Op *op) {
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i) && operand(op, i)->type.rank && placement(hoister, operand(op, i))->holds_data)
            return true;
    return false;
}

static bool is_costly(const Op *op) {
    return opcode_has(op->code, OP_COSTLY | OP_READS) || op->code == OP_MMA || op->regions[0];
}

static bool is_tile_worth_hoisting(const Hoister *hoister, const Op *op) {
    if (is_costly(op))
        return true;
    bool widens = opcode_has(op->code, OP_CONVERTS) &&
                  type_bytes(result(op, 0)->type) > type_bytes(operand(op, 0)->type);
    return opcode_has(op->code, OP_ELEMENTWISE) && !widens && reads_data(hoister, op);
}

static Op *operand_left_behind(const Hoister *hoister, const Op *op, int depth) {
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i) && placement(hoister, operand(op, i))->depth > depth)
            return operand(op, i)->op;
    return NULL;
}

// Takes along the operands that were not worth moving for their own sake, of which there may be a long chain.
static void move_out(Hoister *hoister, Op *op, int depth) {
    OpList *waiting = &hoister->waiting;
    Cursor outside = cursor_before(hoister->kernel, hoister->loops.items[depth]);
    while (op) {
        Op *input = operand_left_behind(hoister, op, depth);
        if (input) {
            VEC_PUSH(kernel_arena(hoister->kernel), waiting, op);
            op = input;
            continue;
        }
        place_op(&outside, op);
        for (int i = 0; i < op->results.count; i++)
            placement(hoister, result(op, i))->depth = depth;
        op = waiting->count ? waiting->items[--waiting->count] : NULL;
    }
}

static void pin(const Hoister *hoister, ValueList values) {
    for (int i = 0; i < values.count; i++)
        *placement(hoister, values.items[i]) = (Placement){hoister->loops.count, hoister->loops.count, true};
}

// `floor` counts the loops around the nearest `if`. Only scalars go past it, since the branch may be rare.
static void hoist_op(Hoister *hoister, Op *op, int floor) {
    int depth = hoister->loops.count, earliest = earliest_for_operands(hoister, op);
    bool is_scalar = !result(op, 0)->type.rank && !op->regions[0];
    if (!is_scalar)
        earliest = max_int(earliest, floor);
    bool holds_data = is_costly(op) || (op->code != OP_BROADCAST && reads_data(hoister, op));
    for (int i = 0; i < op->results.count; i++)
        *placement(hoister, result(op, i)) = (Placement){earliest, depth, holds_data};
    if (earliest < depth && (is_scalar || is_tile_worth_hoisting(hoister, op)))
        move_out(hoister, op, earliest);
}

static void hoist_in_region(Hoister *hoister, Region *region, int floor) {
    pin(hoister, region->arguments);
    for (Op *op = region->first, *next; op; op = next) {
        next = op->next;
        if (is_pure(op) && !(op->regions[0] && captures_from_loop(hoister, op))) {
            hoist_op(hoister, op, floor);
            continue;
        }
        if (is_loop(op)) {
            VEC_PUSH(kernel_arena(hoister->kernel), &hoister->loops, op);
            hoist_in_region(hoister, op->regions[0], floor);
            hoister->loops.count--;
        } else if (op->code == OP_IF) {
            hoist_in_region(hoister, op->regions[0], hoister->loops.count);
            hoist_in_region(hoister, op->regions[1], hoister->loops.count);
        }
        pin(hoister, op->results);
    }
}

void hoist_invariants(Kernel *kernel) {
    Hoister hoister = {.kernel = kernel,
                       .placements = ARENA_ARRAY(kernel_arena(kernel), Placement, kernel->value_count)};
    hoist_in_region(&hoister, kernel->body, 0);
}
