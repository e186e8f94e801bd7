#include "ir/passes/boxes/ramp.h"

#include "ir/passes/patterns.h"

Ramp ramp_along(Type type, int axis, Value *start) {
    Ramp ramp = {start, 1, type.shape[axis]};
    for (int later = axis + 1; later < type.rank; later++)
        ramp.stride *= type.shape[later];
    return ramp;
}

Ramp ramp_through(const Op *view, Ramp ramp) {
    if (!ramp.start || ramp.length == 1 || view->code == OP_RESHAPE)
        return ramp;
    Type from = operand(view, 0)->type, to = result(view, 0)->type;
    for (int axis = 0; axis < to.rank; axis++) {
        int source = view->code == OP_PERMUTE ? view->permutation[axis] : axis - (to.rank - from.rank);
        if (source >= 0 && from.shape[source] == ramp.length &&
            ramp_along(from, source, NULL).stride == ramp.stride)
            return ramp_along(to, axis, ramp.start);
    }
    return (Ramp){0};
}

static Ramp ramp_of_sum(const Cursor *cursor, Opcode code, Ramp left, Ramp right) {
    if (!left.start || !right.start || (right.length > 1 && (left.length > 1 || code == OP_SUB)))
        return (Ramp){0};
    Ramp sum = right.length > 1 ? right : left;
    int64_t number;
    if (constant_integer(right.start, &number) && number == 0)
        sum.start = left.start;
    else if (code == OP_ADD && constant_integer(left.start, &number) && number == 0)
        sum.start = right.start;
    else
        sum.start = insert_binary(cursor, code, left.start, right.start);
    return sum;
}

static Ramp ramp_of_operand(const Ramp *ramps, const Op *op, int index) {
    Value *value = operand(op, index);
    return value->type.rank ? ramps[value->id] : (Ramp){value, 1, 1};
}

const Ramp *find_ramps(Kernel *kernel) {
    Ramp *ramps = ARENA_ARRAY(kernel_arena(kernel), Ramp, kernel->value_count);
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (op->results.count != 1 || result(op, 0)->type.dtype != DTYPE_I64 || !result(op, 0)->type.rank)
            continue;
        Cursor after = cursor_after(kernel, op);
        Ramp *ramp = &ramps[result(op, 0)->id];
        if (op->code == OP_ARANGE)
            *ramp = ramp_along(result(op, 0)->type, 0, insert_integer(&after, DTYPE_I64, 0));
        else if (is_view(op))
            *ramp = ramp_through(op, ramp_of_operand(ramps, op, 0));
        else if (op->code == OP_ADD || op->code == OP_SUB)
            *ramp =
                ramp_of_sum(&after, op->code, ramp_of_operand(ramps, op, 0), ramp_of_operand(ramps, op, 1));
    }
    return ramps;
}
