// Does in 32 bits the i64 arithmetic whose operands and results are known to fit.
// Needs: valid facts. Leaves: valid facts, and casts where the widths meet, for `simplify` to merge.
// Parameters keep their types, and are cast at the top of the body. An i32 loop's variable `never_wraps`.
#include "ir/passes/facts/counters.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

typedef struct Narrower {
    Kernel *kernel;
    Value **parameter_casts; // by id
} Narrower;

static bool fits(const Value *value) {
    return value->type.dtype != DTYPE_I64 || range_fits(range_of(value), DTYPE_I32);
}

static bool all_fit(ValueList values, int first, int count) {
    for (int i = first; i < first + count; i++)
        if (!fits(values.items[i]))
            return false;
    return true;
}

static void narrow(Value *value) {
    if (value->type.dtype == DTYPE_I64)
        value->type.dtype = DTYPE_I32;
}

static Value *with_facts(Value *value) {
    value->facts = facts_of_result(value->op);
    return value;
}

static Value *converted(Narrower *narrower, Op *user, Value *value, DType dtype) {
    if (value->type.dtype == dtype)
        return value;
    bool is_parameter = !defining_region(value) && dtype == DTYPE_I32;
    Value **known = is_parameter ? &narrower->parameter_casts[value->id] : NULL;
    if (known && *known)
        return *known;
    Cursor cursor = cursor_before(narrower->kernel, is_parameter ? narrower->kernel->body->first : user);
    Value *cast = with_facts(insert_cast(&cursor, value, dtype));
    if (known) {
        cast->name = value->name;
        *known = cast;
    }
    return cast;
}

static void convert_operand(Narrower *narrower, Op *op, int index, DType dtype) {
    op->operands.items[index] = converted(narrower, op, operand(op, index), dtype);
}

// For an operand that may have either width.
static void narrow_operand(Narrower *narrower, Op *op, int index) {
    const Value *value = operand(op, index);
    if (value && value->type.dtype == DTYPE_I64 && fits(value))
        convert_operand(narrower, op, index, DTYPE_I32);
}

// Whether the result is the same at either width, given that it and the operands fit both.
static bool is_width_blind(const Op *op) {
    switch (op->code) {
    case OP_BITCAST:
    case OP_MUL_HI: return false;
    case OP_POPCOUNT: return range_of(operand(op, 0)).lowest >= 0;
    case OP_SHL: return result(op, 0)->facts.never_wraps;
    default: return true;
    }
}

// Operands from `first` up to `end` were all i64, or all of another type, and so was the result or a bool.
static void narrow_together(Narrower *narrower, Op *op, int first, int end, bool were_wide) {
    if (!were_wide)
        return;
    bool narrows = fits(result(op, 0)) && all_fit(op->operands, first, end - first) && is_width_blind(op);
    for (int i = first; i < end; i++)
        convert_operand(narrower, op, i, narrows ? DTYPE_I32 : DTYPE_I64);
    if (narrows)
        narrow(result(op, 0));
}

// Some operands may have been narrowed already, so it takes one that has not to tell a wide comparison.
static bool is_wide(const Op *op) {
    if (op->code == OP_BITCAST)
        return dtype_bytes(result(op, 0)->type.dtype) == 8 &&
               dtype_is(operand(op, 0)->type.dtype, KIND_SIGNED);
    if (!opcode_has(op->code, OP_GIVES_BOOL))
        return result(op, 0)->type.dtype == DTYPE_I64;
    return operand(op, 0)->type.dtype == DTYPE_I64 ||
           operand(op, op->operands.count - 1)->type.dtype == DTYPE_I64;
}

// A tile that stays clear of the ends of i32 compares with any scalar as with the nearest i32.
static void clamp_compared_scalar(Narrower *narrower, Op *op, int side) {
    Value *scalar = splat_source(operand(op, side));
    const Value *tile = operand(op, 1 - side);
    if (!scalar || fits(scalar) || !tile->type.rank ||
        !range_fits(range_sum(range_of(tile), (Range){-1, 1}), DTYPE_I32))
        return;
    Cursor cursor = cursor_before(narrower->kernel, op);
    Value *lowest = with_facts(insert_integer(&cursor, DTYPE_I64, INT32_MIN));
    Value *highest = with_facts(insert_integer(&cursor, DTYPE_I64, INT32_MAX));
    scalar = with_facts(insert_binary(&cursor, OP_MAXIMUM, scalar, lowest));
    scalar = with_facts(insert_binary(&cursor, OP_MINIMUM, scalar, highest));
    op->operands.items[side] = with_facts(insert_splat(&cursor, scalar, tile->type));
}

static void narrow_cast(Narrower *narrower, Op *op) {
    if (fits(result(op, 0))) {
        narrow_operand(narrower, op, 0);
        narrow(result(op, 0));
    }
}

static void narrow_memory(Narrower *narrower, Op *op) {
    for (int i = MEMORY_VALUE; i <= MEMORY_OTHER; i++)
        if (operand(op, i))
            convert_operand(narrower, op, i, op->memory.array->dtype);
    for (int i = MEMORY_AXES; i < op->operands.count; i++)
        narrow_operand(narrower, op, i);
}

static void narrow_region(Narrower *narrower, Region *region);

static void convert_to_results(Narrower *narrower, Op *user, const Op *owner) {
    int first = user->operands.count - owner->results.count;
    for (int i = 0; i < owner->results.count; i++)
        convert_operand(narrower, user, first + i, result(owner, i)->type.dtype);
}

static void narrow_loop_variable(Narrower *narrower, Op *loop) {
    Value *variable = loop->regions[0]->arguments.items[0];
    if (all_fit(loop->operands, 0, 3) && loop_counts_within(loop, DTYPE_I32))
        narrow(variable);
    for (int i = 0; i < 3; i++)
        convert_operand(narrower, loop, i, variable->type.dtype);
}

// A result shares its type with the arguments and yields that go with it, and its range covers the yields.
static void narrow_structure(Narrower *narrower, Op *op) {
    ValueList arguments = op->regions[0]->arguments;
    int count = op->results.count, first = op->code == OP_FOR;
    if (op->code == OP_FOR)
        narrow_loop_variable(narrower, op);
    for (int i = 0; i < count; i++) {
        bool narrows = fits(result(op, i));
        for (int at = first + i; at < arguments.count; at += count)
            narrows &= fits(arguments.items[at]);
        if (!narrows)
            continue;
        narrow(result(op, i));
        for (int at = first + i; at < arguments.count; at += count)
            narrow(arguments.items[at]);
    }
    if (op->code != OP_IF)
        convert_to_results(narrower, op, op);
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++) {
        narrow_region(narrower, op->regions[r]);
        convert_to_results(narrower, op->regions[r]->last, op);
    }
}

static void narrow_op(Narrower *narrower, Op *op) {
    bool has_loose_operands = op->code == OP_SHL || op->code == OP_SHR || op->code == OP_EXTRACT ||
                              op->code == OP_TAKE || op->code == OP_HISTOGRAM;
    if (op->regions[0]) {
        narrow_structure(narrower, op);
    } else if (opcode_has(op->code, OP_READS | OP_WRITES)) {
        narrow_memory(narrower, op);
    } else if (opcode_has(op->code, OP_CONVERTS)) {
        narrow_cast(narrower, op);
    } else if (op->code == OP_CONSTANT) {
        if (result(op, 0)->type.dtype == DTYPE_I64 && fits(result(op, 0))) {
            op->bits = (uint32_t)op->bits;
            narrow(result(op, 0));
        }
    } else if (op->results.count) {
        for (int side = 0; side < 2 && op->operands.count == 2 && opcode_has(op->code, OP_GIVES_BOOL); side++)
            clamp_compared_scalar(narrower, op, side);
        narrow_together(narrower, op, op->code == OP_WHERE, has_loose_operands ? 1 : op->operands.count,
                        is_wide(op));
        for (int i = 1; has_loose_operands && i < op->operands.count; i++)
            narrow_operand(narrower, op, i);
    }
}

static void narrow_region(Narrower *narrower, Region *region) {
    FOR_EACH_OP (op, region)
        narrow_op(narrower, op);
}

void narrow_integers(Kernel *kernel) {
    Narrower narrower = {kernel, ARENA_ARRAY(kernel_arena(kernel), Value *, kernel->value_count)};
    narrow_region(&narrower, kernel->body);
}
