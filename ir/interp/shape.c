// Operations that rearrange the elements of tiles.
#include "ir/interp/state.h"
#include "ir/interp/strided.h"

static HostArray array_of(const Interpreter *interp, const Value *value) {
    return row_major_array(buffer_of(interp, value), value->type);
}

static void copy_to_result(const Interpreter *interp, const Op *op, const HostArray *from) {
    HostArray to = array_of(interp, result(op, 0));
    copy_box(result(op, 0)->type, &to, from);
}

void run_broadcast(const Interpreter *interp, const Op *op) {
    Type type = operand(op, 0)->type;
    int added_axes = result(op, 0)->type.rank - type.rank;
    HostArray source = array_of(interp, operand(op, 0)), stretched = {.data = source.data};
    for (int axis = 0; axis < type.rank; axis++)
        stretched.strides[added_axes + axis] = type.shape[axis] == 1 ? 0 : source.strides[axis];
    copy_to_result(interp, op, &stretched);
}

void run_permute(const Interpreter *interp, const Op *op) {
    HostArray source = array_of(interp, operand(op, 0)), permuted = {.data = source.data};
    for (int axis = 0; axis < result(op, 0)->type.rank; axis++)
        permuted.strides[axis] = source.strides[op->permutation[axis]];
    copy_to_result(interp, op, &permuted);
}

void run_cat(const Interpreter *interp, const Op *op) {
    Type half = operand(op, 0)->type;
    HostArray to = array_of(interp, result(op, 0));
    for (int i = 0; i < 2; i++) {
        HostArray from = array_of(interp, operand(op, i));
        copy_box(half, &to, &from);
        to.data = element_at(to.data, half.dtype, half.shape[op->axis] * to.strides[op->axis]);
    }
}

void run_extract(const Interpreter *interp, const Op *op) {
    Type whole = operand(op, 0)->type, part = result(op, 0)->type;
    HostArray from = array_of(interp, operand(op, 0));
    for (int axis = 0; axis < whole.rank; axis++) {
        int64_t index = read_integer(interp, operand(op, 1 + axis));
        if (index < 0 || index >= whole.shape[axis] / part.shape[axis]) {
            fill_value(interp, result(op, 0), 0);
            return;
        }
        from.data = element_at(from.data, whole.dtype, index * part.shape[axis] * from.strides[axis]);
    }
    copy_to_result(interp, op, &from);
}
