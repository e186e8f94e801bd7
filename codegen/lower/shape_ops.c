// Needs: the builder's IR. Leaves: no `cat` and no `extract`.
//
// Both become selections by position. Where the positions lie in registers the selections fold away, and
// elsewhere the layouts supply the exchange between threads, so neither needs code of its own.
#include "codegen/build_ir.h"
#include "codegen/passes.h"

// `type` as [the axes before `axis`, `parts`, what is left].
static Type split_at(Type type, int axis, int parts) {
    int before = 1;
    for (int i = 0; i < axis; i++)
        before *= type.shape[i];
    return (Type){type.dtype, 3, {before, parts, type_size(type) / before / parts}};
}

static Value *expand_cat(const Cursor *cursor, const Op *op) {
    Type whole = split_at(result(op, 0)->type, op->axis, 2),
         half = split_at(operand(op, 0)->type, op->axis, 1);
    Value *first = insert_broadcast(cursor, insert_reshape(cursor, operand(op, 0), half), whole);
    Value *second = insert_reshape(cursor, operand(op, 1), half);
    Value *positions = insert_positions(cursor, DTYPE_I64, whole, 1);
    Value *is_first = insert_comparison(cursor, OP_EQ, positions, insert_number(cursor, DTYPE_I64, 0));
    return insert_reshape(cursor, insert_where(cursor, is_first, first, second), result(op, 0)->type);
}

static Value *insert_or_along_middle(const Cursor *cursor, Value *tile) {
    Kernel *kernel = cursor->kernel;
    Type type = tile->type, scalar = scalar_type(type.dtype);
    Value *merged =
        insert_unary(cursor, OP_REDUCE, (Type){type.dtype, 2, {type.shape[0], type.shape[2]}}, tile);
    merged->op->fold.axis = 1;
    merged->op->fold.commutes = true;
    Cursor inside = open_region(kernel, merged->op);
    Value *earlier = add_argument(kernel, inside.region, scalar);
    Value *later = add_argument(kernel, inside.region, scalar);
    add_operand(kernel, inside.before, insert_binary(&inside, OP_OR, earlier, later));
    return merged;
}

static Value *insert_bitcast(const Cursor *cursor, Value *value, DType dtype) {
    if (value->type.dtype == dtype)
        return value;
    return insert_unary(cursor, OP_BITCAST, type_with_dtype(value->type, dtype), value);
}

static Value *expand_extract(const Cursor *cursor, const Op *op) {
    static const DType WORDS[] = {DTYPE_U8, DTYPE_U16, DTYPE_U32, DTYPE_U64};
    Type wanted = result(op, 0)->type;
    DType word =
        wanted.dtype == DTYPE_BOOL ? DTYPE_BOOL : WORDS[log2_of((uint64_t)dtype_bytes(wanted.dtype))];
    Value *tile = insert_bitcast(cursor, operand(op, 0), word);
    for (int axis = 0; axis < wanted.rank; axis++) {
        Type type = tile->type, split = split_at(type, axis, type.shape[axis] / wanted.shape[axis]);
        Value *index = insert_cast(cursor, operand(op, 1 + axis), DTYPE_I64);
        Value *is_chosen =
            insert_comparison(cursor, OP_EQ, insert_positions(cursor, DTYPE_I64, split, 1), index);
        tile = insert_where(cursor, is_chosen, insert_reshape(cursor, tile, split),
                            insert_number(cursor, word, 0));
        if (split.shape[1] > 1)
            tile = insert_or_along_middle(cursor, tile);
        type.shape[axis] = wanted.shape[axis];
        tile = insert_reshape(cursor, tile, type);
    }
    return insert_bitcast(cursor, tile, wanted.dtype);
}

void expand_shape_ops(Kernel *kernel) {
    for (Op *op = kernel->body->first, *next; op; op = next) {
        next = next_nested_op(op, kernel->body);
        if (op->code != OP_CAT && op->code != OP_EXTRACT)
            continue;
        Cursor cursor = cursor_before(kernel, op);
        supersede(result(op, 0), op->code == OP_CAT ? expand_cat(&cursor, op) : expand_extract(&cursor, op));
        remove_op(op);
    }
    apply_replacements(kernel->body);
}
