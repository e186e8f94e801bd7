// Sees the box in an access that is written with index tiles and masks, as it would be with pointers. A
// gather or scatter of neighbouring elements becomes a load or store, and a mask that only bounds it becomes
// bounds. Needs: simplified IR with i64 indices, and valid facts. Leaves: dead code, and no valid facts.
#include "ir/passes/boxes/bounds.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

// A tile whose axes are those of an array, in the order `axes`.
typedef struct Box {
    Type type, reordered;
    int axes[MAX_RANK], places[MAX_RANK]; // each is the other's inverse
} Box;

// Whether the ramps visit each element of `tile` once.
static bool find_box(const Array *array, const Ramp *indices, Type tile, Box *box) {
    *box = (Box){.type = {array->dtype, array->rank, {0}}, .reordered = {array->dtype, array->rank, {0}}};
    int covered = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        int bits = (indices[axis].length - 1) * indices[axis].stride;
        if (!indices[axis].start || covered & bits)
            return false;
        covered |= bits;
        box->type.shape[axis] = indices[axis].length;
        int place = axis;
        for (int before = axis - 1; before >= 0 && bits; before--)
            if (indices[box->axes[before]].length > 1 &&
                indices[box->axes[before]].stride < indices[axis].stride)
                place = before;
        for (int later = axis; later > place; later--)
            box->axes[later] = box->axes[later - 1];
        box->axes[place] = axis;
    }
    for (int place = 0; place < array->rank; place++) {
        box->places[box->axes[place]] = place;
        box->reordered.shape[place] = box->type.shape[box->axes[place]];
    }
    return covered == type_size(tile) - 1;
}

static Value *insert_permuted(const Cursor *cursor, Value *tile, Type shape, const int *permutation) {
    Value *permuted = insert_unary(cursor, OP_PERMUTE, type_with_dtype(shape, tile->type.dtype), tile);
    for (int axis = 0; axis < shape.rank; axis++)
        permuted->op->permutation[axis] = permutation[axis];
    return permuted;
}

static Value *insert_as_box(const Cursor *cursor, Value *tile, const Box *box) {
    tile = insert_unary(cursor, OP_RESHAPE, type_with_dtype(box->reordered, tile->type.dtype), tile);
    return insert_permuted(cursor, tile, box->type, box->places);
}

static void turn_into_box(Kernel *kernel, Op *op, const Ramp *indices, const Box *box) {
    Cursor before = cursor_before(kernel, op), after = cursor_after(kernel, op);
    Value **operands = op->operands.items;
    for (int axis = 0; axis < box->type.rank; axis++)
        operands[axis_operand_index(axis, AXIS_INDEX)] = indices[axis].start;
    if (operands[MEMORY_MASK])
        operands[MEMORY_MASK] = insert_as_box(&before, operands[MEMORY_MASK], box);
    if (op->code == OP_SCATTER) {
        op->code = OP_STORE;
        operands[MEMORY_VALUE] = insert_as_box(&before, operands[MEMORY_VALUE], box);
        return;
    }
    Value *gathered = result(op, 0);
    op->code = OP_LOAD;
    op->results.count = 0;
    Value *loaded = insert_permuted(&after, add_result(kernel, op, box->type), box->reordered, box->axes);
    // The old value moves to the last operation, so its users need not change.
    gathered->op = insert_op(&after, OP_RESHAPE, 1, &loaded);
    VEC_PUSH(kernel_arena(kernel), &gathered->op->results, gathered);
}

void find_boxes(Kernel *kernel) {
    const Ramp *ramps = find_ramps(kernel);
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (!is_memory_op(op))
            continue;
        const Array *array = op->memory.array;
        Type tile = accessed_type(op);
        if (type_size(tile) == 1)
            continue;
        Ramp indices[MAX_RANK];
        for (int axis = 0; axis < array->rank; axis++) {
            Value *index = axis_operand(op, axis, AXIS_INDEX);
            indices[axis] = index->type.rank ? ramps[index->id] : ramp_along(tile, axis, index);
        }
        turn_mask_into_bounds(kernel, op, indices, ramps);
        Box box;
        if ((op->code == OP_GATHER || op->code == OP_SCATTER) && find_box(array, indices, tile, &box))
            turn_into_box(kernel, op, indices, &box);
    }
}
