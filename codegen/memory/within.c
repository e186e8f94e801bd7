#include "codegen/memory/within.h"

#include "codegen/machine/build_ir.h"
#include "ir/passes/facts/range.h"

static Value *insert_test(const Cursor *cursor, Opcode code, Value *left, Value *right) {
    bool always_holds = range_of(left).highest + (code == OP_LT) <= range_of(right).lowest;
    return always_holds ? insert_constant(cursor, DTYPE_BOOL, 1)
                        : insert_comparison(cursor, code, left, right);
}

// Whether `count` elements from `index` lie within the bounds of `axis`; NULL when none is asked about.
static Value *insert_within(const Cursor *cursor, const Op *op, int axis, Value *index, int count,
                            Edges edges) {
    const Array *array = op->memory.array;
    Value *lower = axis_operand(op, axis, AXIS_LOWER), *upper = axis_operand(op, axis, AXIS_UPPER);
    if (edges >= EDGES_OF_VIEW_AND_START && !lower && !is_never_negative(index))
        lower = insert_number(cursor, index->type.dtype, 0);
    if (edges == EDGES_ALL && !upper) {
        upper = insert_cast(cursor, array->extents[axis], has_short_axes(array) ? DTYPE_I32 : DTYPE_I64);
        int64_t extent;
        if (constant_integer(array->extents[axis], &extent))
            upper = insert_number(cursor, upper->type.dtype, extent);
    }
    Value *within = lower ? insert_test(cursor, OP_LE, lower, index) : NULL;
    if (!upper)
        return within;
    Value *last = count > 1 ? insert_exact_number(cursor, OP_ADD, index, count - 1) : index;
    return insert_conjunction(cursor, within, insert_test(cursor, OP_LT, last, upper));
}

Value *insert_box_within(const Cursor *cursor, const Op *op, Edges edges) {
    Type type = accessed_type(op);
    Value *all = NULL;
    for (int axis = 0; axis < type.rank; axis++) {
        Value *corner = axis_operand(op, axis, AXIS_INDEX);
        all =
            insert_conjunction(cursor, all, insert_within(cursor, op, axis, corner, type.shape[axis], edges));
    }
    return all;
}

Value *insert_elements_within(const Cursor *cursor, const Op *op, Edges edges) {
    Type type = accessed_type(op);
    Value *all = NULL;
    for (int axis = 0; axis < op->memory.array->rank; axis++) {
        Value *index = axis_operand(op, axis, AXIS_INDEX);
        if (op->code == OP_LOAD && type.shape[axis] > 1) {
            Value *positions = insert_positions(cursor, index->type.dtype, type, axis);
            index = insert_exact(cursor, OP_ADD, insert_broadcast(cursor, index, positions->type), positions);
        }
        Value *within = insert_within(cursor, op, axis, index, 1, edges);
        if (within)
            all = insert_conjunction(cursor, all, insert_broadcast(cursor, within, type));
    }
    return all;
}
