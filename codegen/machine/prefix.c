#include "codegen/machine/prefix.h"

#include "codegen/machine/access.h"

Prefix carry_prefix(Prefix prefix, LinearMap elements) {
    LinearMap axis = linear_compose(elements, linear_of_mask(prefix.axis));
    if (!prefix.axis)
        return prefix;
    return axis.columns[0] && linear_contiguous(axis, axis.columns[0]) == axis.count
               ? (Prefix){linear_reach(axis), prefix.count}
               : WHOLE_TILE;
}

static Value *behind_widening(Value *value) {
    int64_t number;
    while ((is_defined_by(value, OP_CAST) && value->facts.never_wraps) ||
           (is_defined_by(value, OP_MAXIMUM) && constant_integer(operand(value->op, 1), &number) && !number &&
            is_never_negative(operand(value->op, 0))))
        value = operand(value->op, 0);
    return value;
}

// n, if the access ends at minimum(corner + n, extent) along `axis`; otherwise 0.
static int64_t kept_along(const Op *op, int axis) {
    Value *upper = axis_operand(op, axis, AXIS_UPPER), *corner = axis_operand(op, axis, AXIS_INDEX);
    const Op *least = upper ? behind_widening(upper)->op : NULL;
    if (!least || least->code != OP_MINIMUM ||
        behind_widening(operand(least, 1)) != op->memory.array->extents[axis])
        return 0;
    const Op *end = behind_widening(operand(least, 0))->op;
    int64_t count;
    return end && end->code == OP_ADD && result(end, 0)->facts.never_wraps &&
                   behind_widening(operand(end, 0)) == behind_widening(corner) &&
                   constant_integer(operand(end, 1), &count)
               ? count
               : 0;
}

Prefix kept_prefix(const Op *op) {
    Type type = accessed_type(op);
    for (int axis = type.rank - 1; axis >= 0 && (op->code == OP_LOAD || op->code == OP_STORE); axis--) {
        int64_t count = kept_along(op, axis);
        if (count > 0 && count < type.shape[axis])
            return (Prefix){linear_reach(axis_bits(type, axis)), (int)count};
    }
    return WHOLE_TILE;
}

int position_along(Prefix prefix, uint32_t element) {
    return prefix.axis ? (int)((element & prefix.axis) >> __builtin_ctz(prefix.axis)) : 0;
}

int share_of(int whole, Prefix part) {
    return part.axis ? (whole >> linear_of_mask(part.axis).count) * part.count : whole;
}
