#include "codegen/machine/access.h"

#include "codegen/model/hardware.h"
#include "support/bits.h"

enum { MAX_REMAINDER_DEPTH = 6 };

bool has_short_axes(const Array *array) {
    return array->facts.small || array->facts.mappable;
}

bool reads_tile(const Op *op) {
    return op && (op->code == OP_LOAD || op->code == OP_GATHER);
}

bool is_never_negative(const Value *value) {
    return value->facts.bounded && value->facts.lowest >= 0;
}

static int bytes_of_run(int log2_elements, int element_bytes) {
    return min_int(VECTOR_BYTES, element_bytes << min_int(log2_elements, 4));
}

static int divisor_bytes(const Value *index, int element_bytes) {
    return bytes_of_run(index->facts.log2_divisor, element_bytes);
}

// How many low bits of tile axis `axis` step through neighbouring elements, from an aligned start.
static int contiguous_bits(const Op *op, const Access *access, int axis) {
    const Array *array = access->array;
    int unit_axis = array->facts.unit_axis;
    if (unit_axis < 0)
        return 0;
    const Value *index = axis_operand(op, unit_axis, AXIS_INDEX);
    int bits = log2_of((uint64_t)access->type.shape[axis]);
    if (access->is_box)
        return axis == unit_axis ? min_int(bits, index->facts.log2_divisor) : 0;
    bits = min_int(bits, index->facts.log2_contiguous[axis]);
    for (int other = 0; other < array->rank; other++)
        if (other != unit_axis)
            bits = min_int(bits, axis_operand(op, other, AXIS_INDEX)->facts.log2_constant[axis]);
    return bits;
}

// Whether the index of the array's unit axis changes along tile axis `axis`.
static bool moves_along_memory(const Op *op, const Access *access, int axis) {
    int unit_axis = access->array->facts.unit_axis;
    if (unit_axis < 0 || access->type.shape[axis] == 1)
        return false;
    return access->is_box ? axis == unit_axis
                          : !axis_operand(op, unit_axis, AXIS_INDEX)->facts.log2_constant[axis];
}

static int choose_axis(const Op *op, const Access *access) {
    int best = access->type.rank - 1, best_score = -1;
    for (int axis = access->type.rank - 1; axis >= 0; axis--) {
        int score = (access->type.shape[axis] > 1) + moves_along_memory(op, access, axis) +
                    contiguous_bits(op, access, axis);
        if (score > best_score) {
            best = axis;
            best_score = score;
        }
    }
    return best;
}

// `index` modulo 2^`bits`, or -1 if that is not known.
static int remainder_of(const Value *index, int bits, int depth) {
    const Op *op = index->op;
    int mask = (1 << bits) - 1;
    if (index->facts.log2_divisor >= bits)
        return 0;
    if (!op || depth > MAX_REMAINDER_DEPTH)
        return -1;
    if (op->code == OP_CONSTANT)
        return (int)(op->bits & (uint64_t)mask);
    if (op->code == OP_CAST && dtype_is(operand(op, 0)->type.dtype, KIND_INTEGER))
        return remainder_of(operand(op, 0), bits, depth + 1);
    if (op->code != OP_ADD && op->code != OP_SUB)
        return -1;
    int left = remainder_of(operand(op, 0), bits, depth + 1),
        right = remainder_of(operand(op, 1), bits, depth + 1);
    return left < 0 || right < 0 ? -1 : (op->code == OP_ADD ? left + right : left - right) & mask;
}

// Each aligned vector must be wholly inside or wholly outside.
static int find_shift(const Op *op, const Access *access) {
    const ArrayFacts *facts = &access->array->facts;
    int elements = VECTOR_BYTES / dtype_bytes(access->type.dtype);
    if (op->code != OP_LOAD || facts->alignment < VECTOR_BYTES || facts->extent_alignment < VECTOR_BYTES ||
        access->type.shape[access->axis] < elements || axis_operand(op, access->axis, AXIS_LOWER) ||
        axis_operand(op, access->axis, AXIS_UPPER))
        return 0;
    return max_int(0,
                   remainder_of(axis_operand(op, access->axis, AXIS_INDEX), log2_of((uint64_t)elements), 0));
}

Access describe_access(const Op *op) {
    const Array *array = op->memory.array;
    int element_bytes = dtype_bytes(array->dtype);
    Access access = {.array = array,
                     .type = accessed_type(op),
                     .is_box = op->code == OP_LOAD || op->code == OP_STORE,
                     .alignment = element_bytes,
                     .edge_alignment = element_bytes};
    access.axis = choose_axis(op, &access);
    if (access.axis < 0 || !moves_along_memory(op, &access, access.axis))
        return access;
    access.has_unit_stride = true;
    const Value *lower = axis_operand(op, array->facts.unit_axis, AXIS_LOWER);
    const Value *upper = axis_operand(op, array->facts.unit_axis, AXIS_UPPER);
    int alignment = min_int(array->facts.alignment,
                            bytes_of_run(contiguous_bits(op, &access, access.axis), element_bytes));
    if (lower)
        alignment = min_int(alignment, divisor_bytes(lower, element_bytes));
    int edge = upper ? divisor_bytes(upper, element_bytes) : array->facts.extent_alignment;
    access.alignment = max_int(element_bytes, alignment);
    access.edge_alignment = max_int(element_bytes, min_int(alignment, edge));
    access.shift = find_shift(op, &access);
    return access;
}

LinearMap memory_order(const Access *access) {
    if (access->axis < 0)
        return (LinearMap){0};
    LinearMap nearest = axis_bits(access->type, access->axis);
    return linear_join(nearest,
                       linear_without(linear_run(1, element_bits(access->type)), linear_reach(nearest)));
}

int max_vector_bits(const Access *access) {
    return log2_of((uint64_t)(access->alignment / dtype_bytes(access->type.dtype)));
}

int max_register_vector_bits(const Access *access) {
    return access->shift ? log2_of((uint64_t)(VECTOR_BYTES / dtype_bytes(access->type.dtype)))
                         : max_vector_bits(access);
}

int vector_bits(const Access *access, const Layout *layout) {
    LinearMap order = memory_order(access);
    int bits = 0;
    while (bits < max_register_vector_bits(access) &&
           linear_find(&layout->registers, order.columns[bits]) >= 0)
        bits++;
    return bits;
}

Layout layout_by_runs(const Access *access, int bits, Team team) {
    LinearMap order = memory_order(access);
    Layout layout = blocked_layout(linear_range(order, bits, order.count), 0, team);
    layout.registers = linear_join(linear_range(order, 0, bits), layout.registers);
    return layout;
}

bool is_coalesced(const Access *access, const Layout *layout) {
    if (!access->has_unit_stride)
        return true;
    LinearMap nearest = axis_bits(access->type, access->axis),
              lanes = linear_range(layout->threads, 0, LANE_BITS);
    int bits = vector_bits(access, layout);
    while (bits < nearest.count && linear_find(&lanes, nearest.columns[bits]) >= 0)
        bits++;
    return bits == nearest.count || dtype_bytes(access->type.dtype) << bits >= SECTOR_BYTES;
}

int uniform_bits(const Access *access, const Value *value) {
    return access->axis < 0 ? 0 : value->facts.log2_constant[access->axis];
}
