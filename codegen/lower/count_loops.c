// Needs: facts. Leaves: every `for` counting from 0 in steps of 1, so that its variable cannot overflow and
// a later iteration is easy to name.
#include "codegen/lower/passes.h"
#include "codegen/machine/build_ir.h"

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

static Value *insert_trip_count(const Cursor *cursor, Value *lo, Value *hi, Value *step) {
    DType counter = step->type.dtype == DTYPE_I32 ? DTYPE_U32 : DTYPE_U64;
    const IntegerFacts *facts = &step->facts;
    if (facts->bounded && facts->lowest > 0) {
        Value *stride = facts->lowest == facts->highest ? insert_number(cursor, counter, facts->lowest)
                                                        : insert_cast(cursor, step, counter);
        stride->facts = *facts;
        return insert_trips(cursor, lo, hi, stride, NULL);
    }
    Value *zero = insert_number(cursor, step->type.dtype, 0), *stride = insert_cast(cursor, step, counter);
    Value *up = insert_trips(cursor, lo, hi, stride, insert_binary(cursor, OP_LT, zero, step));
    Value *back = insert_unary(cursor, OP_NEG, stride->type, stride);
    Value *down = insert_trips(cursor, hi, lo, back, insert_binary(cursor, OP_LT, step, zero));
    return insert_exact(cursor, OP_ADD, up, down);
}

static void count_loop(Kernel *kernel, Op *loop) {
    Value *lo = operand(loop, 0), *step = operand(loop, 2);
    Cursor before = cursor_before(kernel, loop);
    Value *trips = insert_trip_count(&before, lo, operand(loop, 1), step);
    DType counter_type = trips->type.dtype;
    trips->name = "trips";
    loop->operands.items[0] = insert_number(&before, counter_type, 0);
    loop->operands.items[1] = trips;
    loop->operands.items[2] = insert_number(&before, counter_type, 1);

    Region *body = loop->regions[0];
    Value *variable = body->arguments.items[0], *counter = new_value(kernel, trips->type);
    counter->region = body;
    counter->name = "trip";
    body->arguments.items[0] = counter;
    Cursor inside = cursor_at_start(kernel, body);
    Value *travelled = counter;
    if (!is_number(step, 1))
        travelled = insert_exact(&inside, OP_MUL, counter, insert_cast(&inside, step, counter_type));
    Value *position = insert_exact(&inside, OP_ADD, insert_cast(&inside, lo, counter_type), travelled);
    position = insert_cast(&inside, position, variable->type.dtype);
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
