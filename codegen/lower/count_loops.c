// Needs: facts. Leaves: every `for` counting from 0 in steps of 1, so that its variable cannot overflow and
// a later iteration is easy to name.
#include <stdlib.h>

#include "codegen/lower/passes.h"
#include "codegen/machine/build_ir.h"
#include "ir/passes/facts/counters.h"
#include "ir/passes/facts/transfer.h"

// (to - from) / step rounded up, or 0 if that is not positive, worked out without overflow.
static Value *insert_trips(const Cursor *cursor, Value *from, Value *to, Value *step, Value *runs) {
    DType dtype = step->type.dtype;
    Value *distance =
        insert_exact(cursor, OP_SUB, insert_cast(cursor, to, dtype), insert_cast(cursor, from, dtype));
    if (!is_number(step, 1)) {
        Value *whole_steps =
            insert_exact(cursor, OP_DIV, insert_exact_number(cursor, OP_SUB, distance, 1), step);
        distance = insert_exact_number(cursor, OP_ADD, whole_steps, 1);
    }
    runs = insert_conjunction(cursor, runs, insert_binary(cursor, OP_LT, from, to));
    return insert_where(cursor, runs, distance, insert_number(cursor, dtype, 0));
}

static Value *insert_stride(const Cursor *cursor, Value *step, DType counter, bool descends) {
    int64_t number;
    if (constant_integer(step, &number) && number != INT64_MIN)
        return insert_number(cursor, counter, descends ? -number : number);
    Value *stride = insert_cast(cursor, step, counter);
    if (descends)
        return insert_unary(cursor, OP_NEG, stride->type, stride);
    if (range_of(step).lowest > 0)
        stride->facts = step->facts;
    return stride;
}

// It is unsigned, so that any bounds have one.
static Value *insert_trip_count(const Cursor *cursor, Value *lo, Value *hi, Value *step) {
    DType counter = step->type.dtype == DTYPE_I32 ? DTYPE_U32 : DTYPE_U64;
    if (range_of(step).lowest > 0)
        return insert_trips(cursor, lo, hi, insert_stride(cursor, step, counter, false), NULL);
    Value *back = insert_stride(cursor, step, counter, true);
    if (range_of(step).highest < 0)
        return insert_trips(cursor, hi, lo, back, NULL);
    Value *zero = insert_number(cursor, step->type.dtype, 0);
    Value *up = insert_trips(cursor, lo, hi, insert_stride(cursor, step, counter, false),
                             insert_binary(cursor, OP_LT, zero, step));
    return insert_exact(cursor, OP_ADD, up,
                        insert_trips(cursor, hi, lo, back, insert_binary(cursor, OP_LT, step, zero)));
}

// For a result that is known to fit.
static Value *insert_with_facts(const Cursor *cursor, Opcode code, Value *left, Value *right) {
    Value *value = insert_exact(cursor, code, left, right);
    if (value != left && value != right) {
        value->facts = facts_of_result(value->op);
        value->facts.never_wraps = true;
    }
    return value;
}

// Takes a constant out of `value`, as the 1 of `n - 1`, and adds it to `offset`.
static Value *without_offset(Value *value, Wide *offset) {
    int64_t number;
    if (constant_integer(value, &number)) {
        *offset += number;
        return NULL;
    }
    bool adds = is_defined_by(value, OP_ADD);
    if (!(adds || is_defined_by(value, OP_SUB)) || !value->facts.never_wraps ||
        !constant_integer(operand(value->op, 1), &number))
        return value;
    *offset += adds ? number : -(Wide)number;
    return operand(value->op, 0);
}

// `to` - `from`, which fits their type.
static Value *insert_span(const Cursor *cursor, Value *from, Value *to) {
    Wide start = 0, end = 0;
    Value *base = without_offset(to, &end), *origin = without_offset(from, &start);
    Range offset = {end - start, end - start};
    if (origin != base && (origin || !range_fits(offset, to->type.dtype)))
        return insert_with_facts(cursor, OP_SUB, to, from);
    Value *number = insert_number(cursor, to->type.dtype, (int64_t)offset.lowest);
    return origin == base ? number : insert_with_facts(cursor, OP_ADD, base, number);
}

static void set_bounds(const Cursor *before, Op *loop, Value *trips) {
    trips->name = trips->name ? trips->name : "trips";
    loop->operands.items[0] = insert_number(before, trips->type.dtype, 0);
    loop->operands.items[1] = trips;
    loop->operands.items[2] = insert_number(before, trips->type.dtype, 1);
}

static Value *add_counter(Kernel *kernel, Op *loop) {
    Value *counter = new_value(kernel, operand(loop, 1)->type);
    counter->region = loop->regions[0];
    counter->name = "trip";
    return loop->regions[0]->arguments.items[0] = counter;
}

// Where the step is a constant and the span fits the loop's type, signed arithmetic is exact. Later passes
// can follow that, and so tell that the iterations' stores are apart.
static Value *count_exactly(Kernel *kernel, Op *loop, int64_t step) {
    Value *lo = operand(loop, 0), *hi = operand(loop, 1);
    Cursor before = cursor_before(kernel, loop), inside = cursor_at_start(kernel, loop->regions[0]);
    Value *stride = insert_number(&before, lo->type.dtype, llabs(step)),
          *span = step > 0 ? insert_span(&before, lo, hi) : insert_span(&before, hi, lo);
    set_bounds(&before, loop, llabs(step) == 1 ? span : insert_with_facts(&before, OP_CDIV, span, stride));
    Value *counter = add_counter(kernel, loop);
    counter->facts = facts_of_loop_variable(loop);
    return insert_exact(&inside, step > 0 ? OP_ADD : OP_SUB, lo,
                        insert_with_facts(&inside, OP_MUL, counter, stride));
}

static Value *count_with_wrapping(Kernel *kernel, Op *loop) {
    Value *lo = operand(loop, 0), *step = operand(loop, 2);
    Cursor before = cursor_before(kernel, loop), inside = cursor_at_start(kernel, loop->regions[0]);
    set_bounds(&before, loop, insert_trip_count(&before, lo, operand(loop, 1), step));
    Value *counter = add_counter(kernel, loop);
    DType dtype = counter->type.dtype;
    bool descends = range_of(step).highest < 0;
    Value *travelled = insert_exact(&inside, OP_MUL, counter, insert_stride(&inside, step, dtype, descends));
    Value *position =
        insert_exact(&inside, descends ? OP_SUB : OP_ADD, insert_cast(&inside, lo, dtype), travelled);
    return insert_cast(&inside, position, lo->type.dtype);
}

static void count_loop(Kernel *kernel, Op *loop) {
    Value *variable = loop->regions[0]->arguments.items[0];
    int64_t step;
    bool is_exact =
        variable->facts.never_wraps && constant_integer(operand(loop, 2), &step) && step && step > INT32_MIN;
    Value *position = is_exact ? count_exactly(kernel, loop, step) : count_with_wrapping(kernel, loop);
    position->facts = variable->facts;
    supersede(variable, position);
}

void count_loops(Backend *backend) {
    Kernel *kernel = backend->kernel;
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (op->code == OP_FOR && !(is_number(operand(op, 0), 0) && is_number(operand(op, 2), 1)))
            count_loop(kernel, op);
    apply_replacements(kernel->body);
}
