// The rules of `simplify` that concern shapes.
#include "ir/passes/simplify/simplifier.h"

#include "support/bits.h"

static Value *broadcast_source(Value *value) {
    return is_defined_by(value, OP_BROADCAST) ? operand(value->op, 0) : value;
}

static Type with_leading_unit_axes(Type type, int rank) {
    Type padded = {type.dtype, rank, {0}};
    int added = rank - type.rank;
    for (int axis = 0; axis < rank; axis++)
        padded.shape[axis] = axis < added ? 1 : type.shape[axis - added];
    return padded;
}

static Value *reshaped(Simplifier *simplifier, Value *value, Type shape) {
    return simple_unary(simplifier, OP_RESHAPE, type_with_dtype(shape, value->type.dtype), value);
}

static Value *broadcast_to(Simplifier *simplifier, Value *value, Type shape) {
    return simple_unary(simplifier, OP_BROADCAST, type_with_dtype(shape, value->type.dtype), value);
}

Value *compute_before_broadcast(Simplifier *simplifier, const Op *op) {
    Type type = result(op, 0)->type, small = scalar_type(type.dtype);
    for (int i = 0; i < op->operands.count; i++) {
        Type source = broadcast_source(operand(op, i))->type;
        small = with_leading_unit_axes(small, max_int(small.rank, source.rank));
        source = with_leading_unit_axes(source, small.rank);
        for (int axis = 0; axis < small.rank; axis++)
            small.shape[axis] = max_int(small.shape[axis], source.shape[axis]);
    }
    if (same_shape(small, type))
        return NULL;
    Value *operands[3];
    for (int i = 0; i < op->operands.count; i++)
        operands[i] = broadcast_to(simplifier, broadcast_source(operand(op, i)), small);
    return broadcast_to(simplifier, simple_value(simplifier, op->code, small, op->operands.count, operands),
                        type);
}

static bool only_adds_leading_axes(const Value *value) {
    if (!is_defined_by(value, OP_RESHAPE))
        return false;
    Type source = operand(value->op, 0)->type;
    return source.rank <= value->type.rank &&
           same_shape(with_leading_unit_axes(source, value->type.rank), value->type);
}

static Value *simplify_broadcast(Simplifier *simplifier, Value *input, Type type) {
    if (same_shape(input->type, type))
        return input;
    if (is_defined_by(input, OP_BROADCAST) || only_adds_leading_axes(input))
        return broadcast_to(simplifier, operand(input->op, 0), type);
    if (input->type.rank && type_size(input->type) == 1)
        return broadcast_to(simplifier, reshaped(simplifier, input, scalar_type(type.dtype)), type);
    if (input->type.rank && type_size(input->type) == type_size(type))
        return reshaped(simplifier, input, type);
    return NULL;
}

// Broadcasts last, if each new axis runs over only copies or only distinct elements.
static Value *reshape_before_broadcast(Simplifier *simplifier, Value *input, Type type) {
    Value *source = broadcast_source(input);
    Type padded = with_leading_unit_axes(source->type, input->type.rank), small = type;
    int distinct = 0; // the bits of the flat index that select an element of the source
    for (int axis = 0; axis < padded.rank; axis++)
        distinct = distinct * input->type.shape[axis] + padded.shape[axis] - 1;
    for (int axis = type.rank - 1; axis >= 0; axis--) {
        small.shape[axis] = distinct % type.shape[axis] + 1;
        if (small.shape[axis] != 1 && small.shape[axis] != type.shape[axis])
            return NULL;
        distinct /= type.shape[axis];
    }
    return broadcast_to(simplifier, source->type.rank ? reshaped(simplifier, source, small) : source, type);
}

static Value *simplify_reshape(Simplifier *simplifier, Value *input, Type type) {
    if (same_shape(input->type, type))
        return input;
    if (!input->type.rank)
        return broadcast_to(simplifier, input, type);
    if (is_defined_by(input, OP_RESHAPE))
        return reshaped(simplifier, operand(input->op, 0), type);
    return is_defined_by(input, OP_BROADCAST) ? reshape_before_broadcast(simplifier, input, type) : NULL;
}

static bool moves_only_unit_axes(Type type, const int *permutation) {
    for (int axis = 0, last = -1; axis < type.rank; axis++) {
        if (type.shape[axis] == 1)
            continue;
        if (permutation[axis] < last)
            return false;
        last = permutation[axis];
    }
    return true;
}

static Value *simplify_permute(Simplifier *simplifier, Value *input, Type type, const int *permutation) {
    if (moves_only_unit_axes(type, permutation))
        return reshaped(simplifier, input, type);
    if (is_defined_by(input, OP_PERMUTE)) {
        int both[MAX_RANK] = {0};
        for (int axis = 0; axis < type.rank; axis++)
            both[axis] = input->op->permutation[permutation[axis]];
        return simple_permute(simplifier, operand(input->op, 0), both);
    }
    if (!is_defined_by(input, OP_BROADCAST))
        return NULL;
    Value *source = operand(input->op, 0);
    source = reshaped(simplifier, source, with_leading_unit_axes(source->type, type.rank));
    return broadcast_to(simplifier, simple_permute(simplifier, source, permutation), type);
}

static Value *simplify_extract(Simplifier *simplifier, const Op *op) {
    Value *input = operand(op, 0);
    Type type = result(op, 0)->type;
    for (int axis = 0; axis < type.rank; axis++) {
        int64_t index;
        if (!constant_integer(operand(op, 1 + axis), &index))
            return NULL;
        if (index < 0 || index >= input->type.shape[axis] / type.shape[axis])
            return simple_constant(simplifier, type, 0);
    }
    if (same_shape(input->type, type))
        return input;
    return splat_source(input) ? broadcast_to(simplifier, splat_source(input), type) : NULL;
}

static Value *simplify_take(Simplifier *simplifier, const Op *op) {
    Value *input = operand(op, 0), *splat = splat_source(input);
    bool has_choice = !splat && input->type.shape[op->axis] > 1;
    return has_choice ? NULL : broadcast_to(simplifier, splat ? splat : input, result(op, 0)->type);
}

static Type with_batch_in_rows(Type type) {
    return (Type){type.dtype, 2, {type.shape[0] * type.shape[1], type.shape[2]}};
}

// With one `b` for the whole batch, the batches of `a` are only more rows.
static Value *simplify_mma(Simplifier *simplifier, const Op *op) {
    Value *a = operand(op, 0), *b = broadcast_source(operand(op, 1)), *acc = operand(op, 2);
    if (acc->type.rank != 3 || with_leading_unit_axes(b->type, 3).shape[0] != 1)
        return NULL;
    Type matrix = {b->type.dtype, 2, {a->type.shape[2], acc->type.shape[2]}};
    b = reshaped(simplifier, b, with_batch_in_rows(with_leading_unit_axes(b->type, 3)));
    Value *operands[3];
    operands[0] = reshaped(simplifier, a, with_batch_in_rows(a->type));
    operands[1] = broadcast_to(simplifier, b, matrix);
    operands[2] = reshaped(simplifier, acc, with_batch_in_rows(acc->type));
    return reshaped(simplifier, simple_value(simplifier, OP_MMA, operands[2]->type, 3, operands), acc->type);
}

Value *simplify_shapes(Simplifier *simplifier, const Op *op) {
    Type type = result(op, 0)->type;
    switch (op->code) {
    case OP_ARANGE: return type.shape[0] == 1 ? simple_constant(simplifier, type, 0) : NULL;
    case OP_BROADCAST: return simplify_broadcast(simplifier, operand(op, 0), type);
    case OP_RESHAPE: return simplify_reshape(simplifier, operand(op, 0), type);
    case OP_PERMUTE: return simplify_permute(simplifier, operand(op, 0), type, op->permutation);
    case OP_EXTRACT: return simplify_extract(simplifier, op);
    case OP_TAKE: return simplify_take(simplifier, op);
    case OP_MMA: return simplify_mma(simplifier, op);
    case OP_REDUCE:
    case OP_SCAN:
        return operand(op, 0)->type.shape[op->fold.axis] == 1 ? reshaped(simplifier, operand(op, 0), type)
                                                              : NULL;
    default: return NULL;
    }
}
