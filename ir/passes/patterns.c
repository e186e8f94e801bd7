// Questions about values and operations that several passes ask.
#include "ir/passes/patterns.h"

#include <math.h>

#include "ir/scalar.h"

Value *splat_source(Value *value) {
    if (is_defined_by(value, OP_BROADCAST))
        value = operand(value->op, 0);
    return value->type.rank ? NULL : value;
}

bool constant_bits(Value *value, uint64_t *bits) {
    const Value *scalar = splat_source(value);
    if (!scalar || !is_defined_by(scalar, OP_CONSTANT))
        return false;
    *bits = scalar->op->bits;
    return true;
}

double constant_real(Value *value) {
    uint64_t bits;
    return constant_bits(value, &bits) ? scalar_to_double(value->type.dtype, bits) : NAN;
}

bool constant_integer(Value *value, int64_t *number) {
    DType dtype = value->type.dtype;
    uint64_t bits;
    if (!dtype_is(dtype, KIND_INTEGER | KIND_BOOL) || !constant_bits(value, &bits))
        return false;
    *number = scalar_to_int(dtype, bits);
    return dtype != DTYPE_U64 || *number >= 0;
}

Value *insert_splat(const Cursor *cursor, Value *scalar, Type type) {
    if (!type.rank)
        return scalar;
    return insert_unary(cursor, OP_BROADCAST, type_with_dtype(type, scalar->type.dtype), scalar);
}

bool is_pure(const Op *op) {
    if (op->code == OP_LOAD || op->code == OP_GATHER)
        return op->memory.array->role == ARRAY_INPUT && !op->memory.array->facts.overlaps;
    return !opcode_has(op->code, OP_WRITES | OP_OBSERVED) && !is_loop(op) && op->code != OP_IF &&
           op->code != OP_YIELD;
}

bool is_loop(const Op *op) {
    return op->code == OP_FOR || op->code == OP_LOOP;
}

bool is_control(const Op *op) {
    return op->code == OP_IF || is_loop(op);
}

Opcode plain_combiner(const Op *fold) {
    const Region *region = fold->regions[0];
    const Op *op = region->first;
    bool plain = region->arguments.count == 2 && op->next == region->last && op->operands.count == 2 &&
                 operand(op, 0) == region->arguments.items[0] &&
                 operand(op, 1) == region->arguments.items[1] && operand(region->last, 0)->op == op;
    return plain ? op->code : OP_COUNT;
}

bool is_memory_op(const Op *op) {
    return opcode_has(op->code, OP_READS | OP_WRITES);
}

Type accessed_type(const Op *op) {
    return (op->results.count ? result(op, 0) : operand(op, MEMORY_VALUE))->type;
}

bool is_view(const Op *op) {
    return op && (op->code == OP_BROADCAST || op->code == OP_RESHAPE || op->code == OP_PERMUTE);
}

Value *behind_views(const Value *value) {
    while (value && is_view(value->op))
        value = operand(value->op, 0);
    return (Value *)value;
}

static Value *counted_from_end(ValueList list, int place) {
    return list.items[list.count - place];
}

Carried carried_value(const Op *loop, int index) {
    const Region *body = loop->regions[0];
    int place = loop->results.count - index;
    return (Carried){counted_from_end(loop->operands, place), counted_from_end(body->arguments, place),
                     counted_from_end(body->last->operands, place), result(loop, index)};
}
