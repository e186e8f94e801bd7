// Makes a counter a function of its loop's variable, so that a later iteration's addresses can be worked out
// ahead of time: a `while` that counts up becomes a `for`, and `at += step` in a `for` a multiplication.
// Needs: simplified IR and valid facts. Leaves: dead code, and facts that hold but may say little.
#include "ir/passes/common_code.h"
#include "ir/passes/facts/range.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

enum { MAX_INVARIANT_DEPTH = 4 };

// Whether `value` is the same in every iteration, in which case it is now defined before the loop.
static bool lift(Kernel *kernel, Op *loop, const Value *value, int depth) {
    if (!region_contains(loop->regions[0], defining_region(value)))
        return true;
    Op *op = value->op;
    if (!op || !is_pure(op) || op->regions[0] || depth == MAX_INVARIANT_DEPTH)
        return false;
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i) && !lift(kernel, loop, operand(op, i), depth + 1))
            return false;
    Cursor before = cursor_before(kernel, loop);
    place_op(&before, op);
    return true;
}

// The scalar that `next` adds to `counter` in every iteration, or NULL.
static Value *find_step(Kernel *kernel, Op *loop, const Value *counter, const Value *next) {
    for (int side = 0; side < 2 && is_defined_by(next, OP_ADD); side++) {
        Value *step = splat_source(operand(next->op, side));
        if (operand(next->op, !side) == counter && step && lift(kernel, loop, step, 0))
            return step;
    }
    return NULL;
}

// Redirects the uses of `counter`, a carried value, to what has the same elements.
static void stand_in_for(Value *counter, Value *equal) {
    equal->facts = counter->facts;
    equal->facts.never_wraps = false;
    replace_value(counter, equal);
}

// The `if` of a loop that is `test; if test { ... }; again while test`, as a plain `while` is built.
static Op *while_body(const Op *loop) {
    const Op *yield = loop->regions[0]->last;
    Op *branch = yield->previous;
    if (!branch || branch->code != OP_IF || operand(branch, 0) != operand(yield, 0) ||
        branch->regions[1]->first != branch->regions[1]->last || branch->results.count != loop->results.count)
        return NULL;
    for (int i = 0; i < loop->results.count; i++) {
        Carried carried = carried_value(loop, i);
        if (carried.yielded != result(branch, i) || operand(branch->regions[1]->last, i) != carried.argument)
            return NULL;
    }
    return branch;
}

static void make_for(Kernel *kernel, Op *loop, Op *branch, Value *counter, Value *end, Value *step) {
    Region *body = loop->regions[0];
    ValueList initial = loop->operands, arguments = body->arguments;
    loop->code = OP_FOR;
    loop->operands = body->arguments = (ValueList){0};
    add_operand(kernel, loop, initial.items[counter->index]);
    add_operand(kernel, loop, end);
    add_operand(kernel, loop, step);
    stand_in_for(counter, add_argument(kernel, body, counter->type));
    for (int i = 0; i < initial.count; i++) {
        add_operand(kernel, loop, initial.items[i]);
        arguments.items[i]->index++;
        VEC_PUSH(kernel_arena(kernel), &body->arguments, arguments.items[i]);
    }
    Cursor inside = cursor_before(kernel, branch);
    Value *always = insert_constant(&inside, DTYPE_BOOL, true);
    replace_value(operand(branch, 0), always);
    while (branch->regions[0]->first)
        place_op(&inside, branch->regions[0]->first);
    remove_op(branch->next);
    remove_op(branch);
}

static void count_while(Kernel *kernel, Op *loop) {
    Op *branch = while_body(loop), *test = branch ? operand(branch, 0)->op : NULL;
    if (!test || test->parent != loop->regions[0] || (test->code != OP_LT && test->code != OP_LE))
        return;
    Value *counter = operand(test, 0), *end = operand(test, 1);
    if (counter->region != loop->regions[0] || counter->type.dtype != DTYPE_I64 ||
        !lift(kernel, loop, end, 0))
        return;
    Value *step = find_step(kernel, loop, counter, operand(branch->regions[0]->last, counter->index));
    // What stands before the `if` runs once more than it does. A counter that wraps would go round again.
    for (const Op *op = branch->previous; op && step; op = op->previous)
        step = is_pure(op) ? step : NULL;
    if (!step || range_of(step).lowest < 1 ||
        !range_fits(range_sum(range_of(end), range_of(step)), DTYPE_I64))
        return;
    Cursor before = cursor_before(kernel, loop);
    if (test->code == OP_LE)
        end = insert_binary(&before, OP_ADD, end, insert_integer(&before, DTYPE_I64, 1));
    make_for(kernel, loop, branch, counter, end, step);
}

static void solve_counters(Kernel *kernel, Op *loop) {
    int64_t stride;
    if (!constant_integer(operand(loop, 2), &stride) || stride != 1)
        return;
    for (int i = 0; i < loop->results.count; i++) {
        Carried carried = carried_value(loop, i);
        Type type = carried.argument->type;
        if (!dtype_is(type.dtype, KIND_INTEGER) || carried.argument->replacement)
            continue;
        Value *step = find_step(kernel, loop, carried.argument, carried.yielded);
        if (!step)
            continue;
        Cursor start = cursor_before(kernel, loop->regions[0]->first);
        Value *trips = insert_binary(&start, OP_SUB, loop->regions[0]->arguments.items[0], operand(loop, 0));
        Value *distance = insert_binary(&start, OP_MUL, insert_cast(&start, trips, type.dtype), step);
        stand_in_for(carried.argument,
                     insert_binary(&start, OP_ADD, carried.initial, insert_splat(&start, distance, type)));
    }
}

void solve_induction(Kernel *kernel) {
    FOR_EACH_NESTED_OP (op, kernel->body) {
        refresh_operands(op);
        if (op->code == OP_LOOP)
            count_while(kernel, op);
        if (op->code == OP_FOR)
            solve_counters(kernel, op);
    }
    apply_replacements(kernel->body);
}
