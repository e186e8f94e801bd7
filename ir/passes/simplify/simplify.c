// Folds constants, applies exact identities, shares repeated work and resolves control flow that is known.
// Needs: nothing. Leaves: no dead code, no valid facts, and these forms:
// - constants stand at the top of the body, and on the right of an operation that commutes;
// - an elementwise operation comes before a broadcast, at the smallest shape;
// - a splat is one broadcast of a scalar, and other chains go permute or reshape first, broadcast last;
// - an `mma` has rank 3 only if `b` differs along the batch;
// - a memory operation has no mask, pad or bound that equals the default.
#include "ir/passes/passes.h"
#include "ir/passes/simplify/simplifier.h"

static bool has_bits(Value *value, uint64_t expected) {
    uint64_t bits;
    return value && constant_bits(value, &bits) && bits == expected;
}

// An optional array that is absent has a constant extent of 0.
static bool touches_nothing(const Op *access) {
    for (int axis = 0; axis < access->memory.array->rank; axis++)
        if (has_bits(access->memory.array->extents[axis], 0))
            return true;
    return has_bits(operand(access, MEMORY_MASK), false);
}

static Value *simplify_read(Simplifier *simplifier, const Op *op) {
    if (!touches_nothing(op))
        return NULL;
    Value *pad = operand(op, MEMORY_OTHER);
    Type type = result(op, 0)->type;
    return pad ? simple_unary(simplifier, OP_BROADCAST, type, pad) : simple_constant(simplifier, type, 0);
}

static Value *apply_rules(Simplifier *simplifier, Op *op) {
    if (op->code == OP_LOAD || op->code == OP_GATHER)
        return simplify_read(simplifier, op);
    if (!opcode_has(op->code, OP_ELEMENTWISE))
        return op->results.count == 1 ? simplify_shapes(simplifier, op) : NULL;
    Value *simpler = simplify_algebra(simplifier, op);
    return simpler ? simpler : compute_before_broadcast(simplifier, op);
}

static void share_constant(Simplifier *simplifier, Op *op) {
    const Op *earlier = find_or_add_op(&simplifier->constants, op);
    Cursor top = cursor_before(simplifier->kernel, simplifier->kernel->body->first);
    if (earlier != op)
        replace_op(op, earlier->results.items);
    else
        place_op(&top, op);
}

// Replaces `op` if there is a simpler or an earlier form of it.
static void settle(Simplifier *simplifier, Op *op) {
    if (op->code == OP_CONSTANT) {
        share_constant(simplifier, op);
        return;
    }
    // What the rules make must come before `op`, which may itself have been made by a rule.
    Cursor outer = simplifier->cursor;
    simplifier->cursor = cursor_before(simplifier->kernel, op);
    Value *simpler = apply_rules(simplifier, op);
    simplifier->cursor = outer;
    const Op *earlier = !simpler && is_pure(op) ? find_or_add_op(&simplifier->known, op) : op;
    if (simpler || earlier != op)
        replace_op(op, simpler ? &simpler : earlier->results.items);
}

static Value *settled(Simplifier *simplifier, Value *value) {
    settle(simplifier, value->op);
    return current_value(value);
}

Value *simple_value(Simplifier *simplifier, Opcode code, Type type, int operand_count,
                    Value *const *operands) {
    return settled(simplifier, insert_value(&simplifier->cursor, code, type, operand_count, operands));
}

Value *simple_unary(Simplifier *simplifier, Opcode code, Type type, Value *input) {
    return simple_value(simplifier, code, type, 1, &input);
}

Value *simple_binary(Simplifier *simplifier, Opcode code, Value *left, Value *right) {
    return settled(simplifier, insert_binary(&simplifier->cursor, code, left, right));
}

Value *simple_constant(Simplifier *simplifier, Type type, uint64_t bits) {
    Value *scalar = settled(simplifier, insert_constant(&simplifier->cursor, type.dtype, bits));
    return type.rank ? simple_unary(simplifier, OP_BROADCAST, type, scalar) : scalar;
}

Value *simple_permute(Simplifier *simplifier, Value *input, const int *permutation) {
    Value *value = insert_unary(&simplifier->cursor, OP_PERMUTE, input->type, input);
    for (int axis = 0; axis < input->type.rank; axis++) {
        value->op->permutation[axis] = permutation[axis];
        value->type.shape[axis] = input->type.shape[permutation[axis]];
    }
    return settled(simplifier, value);
}

static void drop_default_operands(Op *op) {
    const Array *array = op->memory.array;
    Value **operands = op->operands.items;
    if (has_bits(operands[MEMORY_MASK], true))
        operands[MEMORY_MASK] = NULL;
    if (op->code != OP_ATOMIC && has_bits(operands[MEMORY_OTHER], 0))
        operands[MEMORY_OTHER] = NULL;
    for (int axis = 0; axis < array->rank; axis++) {
        Value **lower = &operands[axis_operand_index(axis, AXIS_LOWER)];
        Value **upper = &operands[axis_operand_index(axis, AXIS_UPPER)];
        uint64_t extent;
        if (has_bits(*lower, 0))
            *lower = NULL;
        if (*upper == array->extents[axis] ||
            (constant_bits(array->extents[axis], &extent) && has_bits(*upper, extent)))
            *upper = NULL;
    }
}

static bool does_nothing(const Op *op) {
    if (op->code == OP_STORE || op->code == OP_SCATTER)
        return touches_nothing(op);
    return op->code == OP_ASSERT && has_bits(operand(op, 0), true);
}

// Puts the operations of `region` in the place of its owner, whose results become the last of the yields.
static void inline_region(Kernel *kernel, Region *region) {
    Op *owner = region->owner;
    Cursor outside = cursor_before(kernel, owner);
    while (region->first != region->last)
        place_op(&outside, region->first);
    refresh_operands(region->last);
    ValueList yields = region->last->operands;
    replace_op(owner, owner->results.count ? yields.items + yields.count - owner->results.count : NULL);
}

static void run_body_once(Kernel *kernel, Op *loop) {
    if (loop->code == OP_FOR)
        replace_value(loop->regions[0]->arguments.items[0], operand(loop, 0));
    for (int i = 0; i < loop->results.count; i++)
        replace_value(carried_value(loop, i).argument, carried_value(loop, i).initial);
    inline_region(kernel, loop->regions[0]);
}

typedef enum Trips { TRIPS_NONE, TRIPS_ONE, TRIPS_UNKNOWN } Trips;

static Trips count_trips(const Op *loop) {
    int64_t lo, hi, step, second;
    if (loop->code == OP_LOOP)
        return has_bits(operand(loop->regions[0]->last, 0), false) ? TRIPS_ONE : TRIPS_UNKNOWN;
    if (operand(loop, 0) == operand(loop, 1) || has_bits(operand(loop, 2), 0))
        return TRIPS_NONE;
    if (!constant_integer(operand(loop, 0), &lo) || !constant_integer(operand(loop, 1), &hi) ||
        !constant_integer(operand(loop, 2), &step))
        return TRIPS_UNKNOWN;
    if (step > 0 ? lo >= hi : lo <= hi)
        return TRIPS_NONE;
    bool is_last = __builtin_add_overflow(lo, step, &second) || (step > 0 ? second >= hi : second <= hi);
    return is_last ? TRIPS_ONE : TRIPS_UNKNOWN;
}

// Returns whether `op` has gone, leaving in its place the code that it was known to run.
static bool resolve_control(Kernel *kernel, Op *op) {
    uint64_t condition;
    if (op->code == OP_IF && constant_bits(operand(op, 0), &condition)) {
        inline_region(kernel, op->regions[!condition]);
        return true;
    }
    Trips trips = is_loop(op) ? count_trips(op) : TRIPS_UNKNOWN;
    if (trips == TRIPS_NONE)
        replace_op(op, op->operands.items + 3);
    else if (trips == TRIPS_ONE)
        run_body_once(kernel, op);
    return trips != TRIPS_UNKNOWN;
}

static void forward_unchanged_values(const Op *loop) {
    for (int i = 0; i < loop->results.count; i++) {
        Carried carried = carried_value(loop, i);
        if (carried.yielded == carried.argument || carried.yielded == carried.initial) {
            replace_value(carried.argument, carried.initial);
            replace_value(carried.result, carried.initial);
        }
    }
}

// A result that only chooses between values from outside needs no branch.
static void forward_outer_yields(Simplifier *simplifier, Op *op) {
    simplifier->cursor = cursor_before(simplifier->kernel, op);
    for (int i = 0; i < op->results.count; i++) {
        Value *choices[] = {operand(op, 0), operand(op->regions[0]->last, i),
                            operand(op->regions[1]->last, i)};
        Type type = result(op, i)->type;
        bool are_outer =
            defining_region(choices[1]) != op->regions[0] && defining_region(choices[2]) != op->regions[1];
        if (choices[1] == choices[2])
            replace_value(result(op, i), choices[1]);
        else if (are_outer && !type.rank)
            replace_value(result(op, i), simple_value(simplifier, OP_WHERE, type, 3, choices));
    }
}

static void simplify_region(Simplifier *simplifier, Region *region);

static void simplify_op(Simplifier *simplifier, Op *op) {
    if (is_loop(op))
        forward_unchanged_values(op);
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
        simplify_region(simplifier, op->regions[r]);
    if (opcode_has(op->code, OP_READS | OP_WRITES))
        drop_default_operands(op);
    if (is_loop(op))
        forward_unchanged_values(op);
    else if (op->code == OP_IF)
        forward_outer_yields(simplifier, op);
    else if (does_nothing(op))
        remove_op(op);
    else
        settle(simplifier, op);
}

static void simplify_region(Simplifier *simplifier, Region *region) {
    int outer_count = simplifier->known.entries.count;
    for (Op *op = region->first, *next; op; op = next) {
        const Op *previous = op->previous;
        next = op->next;
        refresh_operands(op);
        if (resolve_control(simplifier->kernel, op))
            next = previous ? previous->next : region->first;
        else
            simplify_op(simplifier, op);
    }
    forget_ops(&simplifier->known, outer_count);
}

void simplify(Kernel *kernel) {
    Simplifier simplifier = {kernel, {0}, new_op_table(kernel), new_op_table(kernel)};
    simplify_region(&simplifier, kernel->body);
    apply_replacements(kernel->body);
    remove_dead_code(kernel);
}
