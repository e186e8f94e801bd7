#include "codegen/memory/runs.h"

#include "codegen/machine/build_ir.h"

enum { MAX_INDEX_STEPS = 128 }; // operations that are repeated for one index of a corner

static bool is_scalar(const Value *value) {
    return !value || !value->type.rank;
}

// Whether one element of `value` can be worked out by itself.
static bool has_elements(const Value *value, int *steps) {
    if (is_scalar(value))
        return true;
    const Op *op = value->op;
    if (!op || --*steps < 0 ||
        !(is_view(op) || op->code == OP_ARANGE || op->code == OP_GATHER ||
          opcode_has(op->code, OP_ELEMENTWISE)))
        return false;
    // A second reading has to agree with the first.
    if (op->code == OP_GATHER && (op->memory.array->role != ARRAY_INPUT || op->memory.array->facts.overlaps))
        return false;
    for (int i = 0; i < op->operands.count; i++)
        if (!has_elements(operand(op, i), steps))
            return false;
    return true;
}

static Value *insert_element(const Cursor *cursor, Value *value, uint32_t element) {
    if (is_scalar(value))
        return value;
    const Op *op = value->op;
    if (op->code == OP_ARANGE)
        return insert_number(cursor, value->type.dtype, element);
    if (is_view(op)) {
        LinearMap source = view_source(op);
        return insert_element(cursor, operand(op, 0), linear_apply(&source, element));
    }
    Op scalar = *op;
    scalar.operands = scalar.results = (ValueList){0};
    for (int i = 0; i < op->operands.count; i++)
        add_operand(cursor->kernel, &scalar, insert_element(cursor, operand(op, i), element));
    Value *one =
        add_result(cursor->kernel, clone_op(cursor, &scalar, &(ValueMap){0}), scalar_type(value->type.dtype));
    one->facts = (IntegerFacts){value->facts.bounded, value->facts.lowest, value->facts.highest,
                                value->facts.never_wraps, .log2_divisor = value->facts.log2_divisor};
    return one;
}

// The axis of the array that counts up along axis `along` of the tile, and for how many bits, while the
// others stand still.
static int find_moving_axis(const Op *op, int along, int *bits) {
    int moving = -1;
    for (int axis = 0; axis < op->memory.array->rank; axis++) {
        const IntegerFacts *facts = &axis_operand(op, axis, AXIS_INDEX)->facts;
        bool moves = moving < 0 && facts->log2_contiguous[along];
        *bits = min_int(*bits, moves ? facts->log2_contiguous[along] : facts->log2_constant[along]);
        moving = moves ? axis : moving;
    }
    return moving;
}

bool find_runs(const Op *op, BoxRuns *runs) {
    const Array *array = op->memory.array;
    *runs = (BoxRuns){.box = describe_access(op)};
    Type tile = runs->box.type, *box = &runs->box.type;
    if (!array->facts.mappable || runs->box.alignment < VECTOR_BYTES || operand(op, MEMORY_MASK) ||
        operand(op, MEMORY_OTHER))
        return false;
    *box = (Type){tile.dtype, array->rank, {0}};
    for (int axis = 0; axis < array->rank; axis++) {
        box->shape[axis] = 1;
        if (axis_operand(op, axis, AXIS_LOWER) || axis_operand(op, axis, AXIS_UPPER) ||
            !has_elements(axis_operand(op, axis, AXIS_INDEX), &(int){MAX_INDEX_STEPS}))
            return false;
    }
    for (int along = 0, previous = -1; along < tile.rank; along++) {
        LinearMap elements = axis_bits(tile, along);
        if (!elements.count)
            continue;
        int bits = elements.count, moving = find_moving_axis(op, along, &bits);
        if (moving <= previous || (along == runs->box.axis && bits < elements.count))
            return false;
        box->shape[previous = moving] = tile.shape[along];
        runs->starts = linear_join(linear_range(elements, bits, elements.count), runs->starts);
    }
    runs->box.is_box = true;
    runs->box.axis = array->facts.unit_axis;
    return true;
}

// A run starts at a multiple of its length, so one that lies beyond 32 bits is still wholly outside when it
// is moved to a nearer multiple.
void insert_corner(const Cursor *cursor, const Op *op, uint32_t element, Value **corner) {
    for (int axis = 0; axis < op->memory.array->rank; axis++) {
        Value *tile = axis_operand(op, axis, AXIS_INDEX), *index = insert_element(cursor, tile, element);
        IntegerFacts facts = index->facts;
        if (index->type.dtype != DTYPE_I32) {
            index = insert_exact_number(cursor, OP_MAXIMUM, index, -(INT64_C(1) << SMALL_EXTENT_BITS));
            index = insert_cast(
                cursor, insert_exact_number(cursor, OP_MINIMUM, index, INT64_C(1) << SMALL_EXTENT_BITS),
                DTYPE_I32);
            index->facts =
                (IntegerFacts){facts.bounded && facts.lowest >= 0, 0, INT32_MAX, .log2_divisor = 0};
        }
        for (int along = 0; along < tile->type.rank; along++)
            if (index->facts.log2_divisor < tile->facts.log2_contiguous[along] &&
                axis == op->memory.array->facts.unit_axis)
                index->facts.log2_divisor = tile->facts.log2_contiguous[along];
        corner[axis] = index;
    }
}
