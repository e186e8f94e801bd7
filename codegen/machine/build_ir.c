#include "codegen/machine/build_ir.h"

#include "ir/passes/patterns.h"
#include "ir/scalar.h"

Value *insert_number(const Cursor *cursor, DType dtype, int64_t number) {
    Value *value = insert_integer(cursor, dtype, number);
    value->facts = (IntegerFacts){.bounded = true, .lowest = number, .highest = number};
    return value;
}

bool is_number(const Value *value, int64_t number) {
    return is_defined_by(value, OP_CONSTANT) && scalar_to_int(value->type.dtype, value->op->bits) == number;
}

Value *insert_exact(const Cursor *cursor, Opcode code, Value *left, Value *right) {
    if (((code == OP_ADD || code == OP_SUB) && is_number(right, 0)) ||
        ((code == OP_MUL || code == OP_DIV) && is_number(right, 1)))
        return left;
    if ((code == OP_ADD && is_number(left, 0)) || (code == OP_MUL && is_number(left, 1)))
        return right;
    if (code == OP_MOD && is_number(right, 1))
        return insert_number(cursor, left->type.dtype, 0);
    Value *value = insert_binary(cursor, code, left, right);
    value->facts.never_wraps = true;
    return value;
}

Value *insert_exact_number(const Cursor *cursor, Opcode code, Value *left, int64_t right) {
    return insert_exact(cursor, code, left, insert_number(cursor, left->type.dtype, right));
}

Value *insert_comparison(const Cursor *cursor, Opcode code, Value *left, Value *right) {
    DType dtype = left->type.dtype == right->type.dtype ? left->type.dtype : DTYPE_I64;
    Type shape = left->type.rank ? left->type : right->type;
    left = insert_broadcast(cursor, insert_cast(cursor, left, dtype), shape);
    right = insert_broadcast(cursor, insert_cast(cursor, right, dtype), shape);
    return insert_binary(cursor, code, left, right);
}

static bool is_true(Value *condition) {
    uint64_t bits;
    return constant_bits(condition, &bits) && bits;
}

Value *insert_conjunction(const Cursor *cursor, Value *left, Value *right) {
    if (!left || !right)
        return left ? left : right;
    return is_true(left) ? right : is_true(right) ? left : insert_binary(cursor, OP_AND, left, right);
}

static Value *insert_view(const Cursor *cursor, Opcode code, Value *value, Type shape) {
    if (same_shape(value->type, shape))
        return value;
    return insert_unary(cursor, code, type_with_dtype(shape, value->type.dtype), value);
}

Value *insert_reshape(const Cursor *cursor, Value *value, Type shape) {
    return insert_view(cursor, OP_RESHAPE, value, shape);
}

Value *insert_broadcast(const Cursor *cursor, Value *value, Type shape) {
    return insert_view(cursor, OP_BROADCAST, value, shape);
}

Value *insert_extract(const Cursor *cursor, Value *whole, Type part, int axis, int index) {
    Value *operands[1 + MAX_RANK] = {whole};
    for (int i = 0; i < part.rank; i++)
        operands[1 + i] = insert_number(cursor, DTYPE_I64, i == axis ? index : 0);
    return insert_value(cursor, OP_EXTRACT, part, 1 + part.rank, operands);
}

Value *insert_positions(const Cursor *cursor, DType dtype, Type shape, int axis) {
    Value *positions = insert_value(cursor, OP_ARANGE, (Type){dtype, 1, {shape.shape[axis]}}, 0, NULL);
    for (int other = 0; other < shape.rank; other++)
        if (other != axis)
            shape.shape[other] = 1;
    return insert_reshape(cursor, positions, shape);
}

Value *insert_where(const Cursor *cursor, Value *condition, Value *chosen, Value *otherwise) {
    Type type = chosen->type;
    condition = insert_broadcast(cursor, condition, type);
    otherwise = insert_broadcast(cursor, otherwise, type);
    return insert_value(cursor, OP_WHERE, type, 3, (Value *[]){condition, chosen, otherwise});
}

Cursor open_region(Kernel *kernel, Op *owner) {
    Cursor inside = {kernel, add_region(kernel, owner), NULL, owner->pos};
    inside.before = insert_op(&inside, OP_YIELD, 0, NULL);
    return inside;
}

Cursor insert_if(const Cursor *cursor, Value *condition) {
    Op *op = insert_op(cursor, OP_IF, 1, &condition);
    Cursor inside = open_region(cursor->kernel, op);
    open_region(cursor->kernel, op);
    return inside;
}

Cursor insert_for(const Cursor *cursor, Value *lo, Value *hi, Value *step) {
    Cursor inside = open_region(cursor->kernel, insert_op(cursor, OP_FOR, 3, (Value *[]){lo, hi, step}));
    add_argument(cursor->kernel, inside.region, lo->type);
    return inside;
}

Cursor cursor_at_start(Kernel *kernel, Region *region) {
    return (Cursor){kernel, region, region->first, region->owner ? region->owner->pos : kernel->pos};
}

void supersede(Value *old, Value *replacement) {
    if (old == replacement)
        return;
    old->replacement = replacement;
    if (!replacement->name)
        replacement->name = old->name;
}

int leading_operands(const Op *loop) {
    return loop->code == OP_FOR ? 3 : 0;
}

int leading_arguments(const Op *loop) {
    return loop->code == OP_FOR;
}

int leading_yields(const Op *owner) {
    return owner->code == OP_LOOP;
}
