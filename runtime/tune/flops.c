// Follows the scalars that steer a kernel, block by block, and adds up the mma operations on the way.
#include "runtime/tune/flops.h"

#include "ir/scalar.h"

enum {
    MAX_OPERANDS = 3,
    MAX_STEPS = 1 << 27,
    SAMPLED_BLOCKS = 8191, // of a larger grid; prime, so that the sample does not fall in step with an axis
};

typedef struct Scalar {
    bool known;
    uint64_t bits;
} Scalar;

typedef struct Counter {
    const Call *call;
    Scalar *values; // by id
    int64_t block[3];
    int64_t steps_left; // below 0 once the count is lost
    double flops;
} Counter;

static Scalar scalar_of(const Counter *counter, const Value *value) {
    if (is_defined_by(value, OP_CONSTANT))
        return (Scalar){true, value->op->bits};
    return counter->values[value->id];
}

static bool holds_mma(const Op *op) {
    for (int i = 0; i < 2 && op->regions[i]; i++)
        FOR_EACH_NESTED_OP (inner, op->regions[i])
            if (inner->code == OP_MMA)
                return true;
    return false;
}

static Scalar evaluate(const Counter *counter, const Op *op) {
    if (op->code == OP_BID || op->code == OP_NUM_BLOCKS)
        return (Scalar){true,
                        (uint64_t)(op->code == OP_BID ? counter->block : counter->call->grid)[op->axis]};
    if (op->code == OP_SM_COUNT)
        return (Scalar){true, (uint64_t)counter->call->target->sm_count};
    if (!opcode_has(op->code, OP_ELEMENTWISE) || result(op, 0)->type.rank > 0)
        return (Scalar){0};
    DType dtypes[MAX_OPERANDS];
    uint64_t bits[MAX_OPERANDS];
    for (int i = 0; i < op->operands.count; i++) {
        Scalar input = scalar_of(counter, operand(op, i));
        if (!input.known)
            return input;
        dtypes[i] = operand(op, i)->type.dtype;
        bits[i] = input.bits;
    }
    return (Scalar){true, scalar_apply(op->code, result(op, 0)->type.dtype, dtypes, bits)};
}

// Gives the last values of `to` those of the last of `from`.
static void assign(Counter *counter, const ValueList *to, const ValueList *from, int count) {
    for (int i = 1; i <= count; i++)
        counter->values[to->items[to->count - i]->id] = scalar_of(counter, from->items[from->count - i]);
}

static void follow(Counter *counter, const Region *region);

static void follow_body(Counter *counter, const Op *op, const Region *region) {
    if (op->code != OP_IF)
        assign(counter, &region->arguments, &op->results, op->results.count);
    follow(counter, region);
    assign(counter, &op->results, &region->last->operands, op->results.count);
}

// These return whether the path was known.

static bool follow_for(Counter *counter, const Op *op) {
    Scalar lo = scalar_of(counter, operand(op, 0)), hi = scalar_of(counter, operand(op, 1));
    Scalar by = scalar_of(counter, operand(op, 2));
    if (!lo.known || !hi.known || !by.known)
        return false;
    int64_t i = (int64_t)lo.bits, end = (int64_t)hi.bits, step = (int64_t)by.bits;
    assign(counter, &op->results, &op->operands, op->results.count);
    while ((step > 0 ? i < end : step < 0 && i > end) && counter->steps_left >= 0) {
        counter->values[op->regions[0]->arguments.items[0]->id] = (Scalar){true, (uint64_t)i};
        follow_body(counter, op, op->regions[0]);
        if (__builtin_add_overflow(i, step, &i))
            break;
    }
    return true;
}

static bool follow_loop(Counter *counter, const Op *op) {
    Scalar again = {true, 1};
    assign(counter, &op->results, &op->operands, op->results.count);
    while (again.known && again.bits && counter->steps_left >= 0) {
        follow_body(counter, op, op->regions[0]);
        again = scalar_of(counter, operand(op->regions[0]->last, 0));
    }
    return again.known;
}

static bool follow_control(Counter *counter, const Op *op) {
    if (op->code != OP_IF)
        return op->code == OP_FOR ? follow_for(counter, op) : op->code == OP_LOOP && follow_loop(counter, op);
    Scalar condition = scalar_of(counter, operand(op, 0));
    if (condition.known)
        follow_body(counter, op, op->regions[!condition.bits]);
    return condition.known;
}

static void follow(Counter *counter, const Region *region) {
    for (const Op *op = region->first; op && --counter->steps_left >= 0; op = op->next) {
        if (op->code == OP_MMA) {
            Type a = operand(op, 0)->type;
            counter->flops += 2.0 * type_size(result(op, 0)->type) * a.shape[a.rank - 1];
        } else if (op->regions[0] && !follow_control(counter, op)) {
            for (int i = 0; i < op->results.count; i++)
                counter->values[result(op, i)->id].known = false;
            if (holds_mma(op))
                counter->steps_left = -1;
        } else if (!op->regions[0] && op->results.count == 1) {
            counter->values[result(op, 0)->id] = evaluate(counter, op);
        }
    }
}

static void count(Compilation *compilation, void *data) {
    Counter *counter = data;
    const Call *call = counter->call;
    const Kernel *kernel = call->instance->kernel;
    if (!holds_mma(&(Op){.regions = {kernel->body}}))
        return;
    counter->values = ARENA_ARRAY(&compilation->arena, Scalar, kernel->value_count);
    for (int i = 0; i < kernel->parameters.count; i++)
        counter->values[kernel->parameters.items[i].value->id] = (Scalar){true, call->parameters[i]};
    int64_t blocks = call->grid[0] * call->grid[1] * call->grid[2];
    int64_t samples = blocks < SAMPLED_BLOCKS ? blocks : SAMPLED_BLOCKS;
    for (int64_t sample = 0; sample < samples && counter->steps_left >= 0; sample++) {
        int64_t index = sample * blocks / samples;
        for (int axis = 0; axis < 3; index /= call->grid[axis++])
            counter->block[axis] = index % call->grid[axis];
        follow(counter, kernel->body);
    }
    counter->flops =
        samples && counter->steps_left >= 0 ? counter->flops / (double)samples * (double)blocks : 0;
}

tilec_status count_flops(const Call *call, double *flops) {
    Counter counter = {.call = call, .steps_left = MAX_STEPS};
    TRY(run_briefly(NULL, count, &counter, TILEC_ERROR_PROGRAM));
    *flops = counter.flops;
    return TILEC_OK;
}
