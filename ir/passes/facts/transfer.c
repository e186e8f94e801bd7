// The facts of an operation's result, from those of its operands.
#include "ir/passes/facts/transfer.h"

#include "ir/passes/patterns.h"
#include "ir/scalar.h"
#include "support/bits.h"

static int trailing_zeros(Wide number) {
    uint64_t low = (uint64_t)number;
    return low ? __builtin_ctzll(low) : 64;
}

static int log2_extent(Type type, int axis) {
    return log2_of((uint64_t)type.shape[axis]);
}

IntegerFacts make_facts(Type type, Range range, int log2_divisor) {
    IntegerFacts facts = {.log2_divisor = (uint8_t)min_int(log2_divisor, MAX_LOG2_DIVISOR)};
    set_range(&facts, type.dtype, range);
    if (!facts.bounded || facts.lowest != facts.highest)
        return facts;
    facts.log2_divisor = (uint8_t)min_int(trailing_zeros(facts.lowest), MAX_LOG2_DIVISOR);
    for (int axis = 0; axis < type.rank; axis++)
        facts.log2_constant[axis] = (uint8_t)log2_extent(type, axis);
    return facts;
}

static IntegerFacts any_of_type(Type type) {
    return make_facts(type, range_of_dtype(type.dtype), 0);
}

IntegerFacts merge_facts(Type type, const IntegerFacts *a, const IntegerFacts *b) {
    Range range = range_of_dtype(type.dtype);
    if (a->bounded && b->bounded)
        range = range_union((Range){a->lowest, a->highest}, (Range){b->lowest, b->highest});
    IntegerFacts facts = make_facts(type, range, min_int(a->log2_divisor, b->log2_divisor));
    for (int axis = 0; axis < type.rank; axis++) {
        facts.log2_constant[axis] = (uint8_t)min_int(a->log2_constant[axis], b->log2_constant[axis]);
        facts.log2_contiguous[axis] = (uint8_t)min_int(a->log2_contiguous[axis], b->log2_contiguous[axis]);
    }
    return facts;
}

// The count of a shift if it is one constant below the width, or else -1.
static int constant_shift(const Op *op) {
    Range count = range_of(operand(op, 1));
    int bits = 8 * dtype_bytes(result(op, 0)->type.dtype);
    return count.lowest == count.highest && count.lowest >= 0 && count.lowest < bits ? (int)count.lowest : -1;
}

static int log2_divisor_of_quotient(int log2_dividend, Range divisor) {
    bool is_shift =
        divisor.lowest == divisor.highest && divisor.lowest > 0 && is_power_of_two((uint64_t)divisor.lowest);
    return is_shift ? max_int(log2_dividend - trailing_zeros(divisor.lowest), 0) : 0;
}

static int elementwise_log2_divisor(const Op *op) {
    int of[3] = {0};
    for (int i = 0; i < op->operands.count; i++)
        of[i] = operand(op, i)->facts.log2_divisor;
    switch (op->code) {
    case OP_NEG:
    case OP_ABS:
    case OP_BITCAST:
    case OP_CAST: return result(op, 0)->type.dtype == DTYPE_BOOL ? 0 : of[0];
    case OP_ADD:
    case OP_SUB:
    case OP_MOD:
    case OP_OR:
    case OP_XOR:
    case OP_MINIMUM:
    case OP_MAXIMUM: return min_int(of[0], of[1]);
    case OP_AND: return max_int(of[0], of[1]);
    case OP_MUL: return of[0] + of[1];
    case OP_FMA: return min_int(of[0] + of[1], of[2]);
    case OP_WHERE: return min_int(of[1], of[2]);
    case OP_SHL: return of[0] + max_int(constant_shift(op), 0);
    case OP_SHR: return constant_shift(op) < 0 ? 0 : max_int(of[0] - constant_shift(op), 0);
    case OP_DIV:
    case OP_CDIV: return log2_divisor_of_quotient(of[0], range_of(operand(op, 1)));
    default: return 0;
    }
}

// The largest groups in which `run` counts up while `edge + offset` stays one multiple of their size. Such a
// group lies wholly on one side of that number, and moving it by that number keeps it aligned.
static int aligned_groups(const Value *run, const Value *edge, int offset, int axis) {
    Range range = range_of(edge);
    int log2_divisor = range.lowest == range.highest ? trailing_zeros(range.lowest + offset)
                       : offset                      ? 0
                                                     : edge->facts.log2_divisor;
    return min_int(run->facts.log2_contiguous[axis], min_int(edge->facts.log2_constant[axis], log2_divisor));
}

// Groups in which the result is constant although an operand is not.
static int log2_constant_over_runs(const Op *op, int axis) {
    const Value *a = operand(op, 0), *b = operand(op, op->operands.count - 1);
    switch (op->code) {
    case OP_LT: return max_int(aligned_groups(a, b, 0, axis), aligned_groups(b, a, 1, axis));
    case OP_LE: return max_int(aligned_groups(a, b, 1, axis), aligned_groups(b, a, 0, axis));
    case OP_DIV: return range_of(b).lowest >= 0 ? aligned_groups(a, b, 0, axis) : 0;
    case OP_AND: return aligned_groups(a, b, 0, axis);
    case OP_SHR: return min_int(a->facts.log2_contiguous[axis], max_int(constant_shift(op), 0));
    default: return 0;
    }
}

static int elementwise_log2_contiguous(const Op *op, int axis) {
    const Value *a = operand(op, 0), *b = operand(op, op->operands.count - 1);
    DType dtype = result(op, 0)->type.dtype;
    switch (op->code) {
    case OP_ADD:
    case OP_OR:
    case OP_XOR: return max_int(aligned_groups(a, b, 0, axis), aligned_groups(b, a, 0, axis));
    case OP_SUB: return aligned_groups(a, b, 0, axis);
    case OP_AND: return aligned_groups(a, b, 1, axis);
    case OP_MOD: return range_of(b).lowest > 0 ? aligned_groups(a, b, 0, axis) : 0;
    case OP_CAST: return min_int(a->facts.log2_contiguous[axis], 8 * dtype_bytes(dtype) - 1);
    case OP_WHERE:
        return min_int(a->facts.log2_constant[axis],
                       min_int(operand(op, 1)->facts.log2_contiguous[axis], b->facts.log2_contiguous[axis]));
    default: return 0;
    }
}

// Floats have no facts, but a splat of one is still constant.
static int log2_constant_in_operands(const Op *op, int axis) {
    int log2_constant = log2_extent(result(op, 0)->type, axis);
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i) && !splat_source(operand(op, i)))
            log2_constant = min_int(log2_constant, operand(op, i)->facts.log2_constant[axis]);
    return log2_constant;
}

static IntegerFacts facts_of_elementwise(const Op *op) {
    Type type = result(op, 0)->type;
    IntegerFacts facts = any_of_type(type);
    bool of_integers = has_integer_facts(operand(op, 0));
    if (of_integers) {
        Range range = unwrapped_range(op);
        bool fits = range_fits(range, type.dtype);
        facts = make_facts(type, fits ? range : range_of_dtype(type.dtype), elementwise_log2_divisor(op));
        facts.never_wraps = fits;
    }
    for (int axis = 0; axis < type.rank; axis++) {
        int log2_constant = max_int(facts.log2_constant[axis], log2_constant_in_operands(op, axis));
        facts.log2_constant[axis] =
            (uint8_t)max_int(log2_constant, of_integers ? log2_constant_over_runs(op, axis) : 0);
        if (of_integers && type.dtype != DTYPE_BOOL)
            facts.log2_contiguous[axis] = (uint8_t)elementwise_log2_contiguous(op, axis);
    }
    return facts;
}

static void copy_groups(IntegerFacts *to, int axis, const Value *from, int from_axis) {
    to->log2_constant[axis] = from->facts.log2_constant[from_axis];
    to->log2_contiguous[axis] = from->facts.log2_contiguous[from_axis];
}

// A group spans the low bits of an axis's index, so it can be followed through the bits of the flat index.
static void reshape_groups(IntegerFacts *facts, Type type, const Value *input) {
    uint64_t constant_bits = 0;
    uint8_t contiguous_from_bit[64] = {0};
    for (int axis = input->type.rank - 1, bit = 0; axis >= 0; bit += log2_extent(input->type, axis--)) {
        constant_bits |= ((UINT64_C(1) << input->facts.log2_constant[axis]) - 1) << bit;
        contiguous_from_bit[bit] = input->facts.log2_contiguous[axis];
    }
    for (int axis = type.rank - 1, bit = 0; axis >= 0; bit += log2_extent(type, axis--)) {
        int limit = log2_extent(type, axis);
        facts->log2_constant[axis] = (uint8_t)min_int(limit, trailing_zeros(~(constant_bits >> bit)));
        facts->log2_contiguous[axis] = (uint8_t)min_int(limit, contiguous_from_bit[bit]);
    }
}

static IntegerFacts facts_of_rearrangement(const Op *op) {
    const Value *input = operand(op, 0);
    Type type = result(op, 0)->type;
    IntegerFacts facts = make_facts(type, range_of(input), input->facts.log2_divisor);
    if (op->code == OP_RESHAPE) {
        reshape_groups(&facts, type, input);
        return facts;
    }
    for (int axis = 0; axis < type.rank; axis++) {
        int from = op->code == OP_PERMUTE ? op->permutation[axis] : axis - (type.rank - input->type.rank);
        if (from >= 0 && input->type.shape[from] == type.shape[axis])
            copy_groups(&facts, axis, input, from);
        else
            facts.log2_constant[axis] = (uint8_t)log2_extent(type, axis);
    }
    return facts;
}

static IntegerFacts facts_of_read(const Op *op) {
    Type type = result(op, 0)->type;
    IntegerFacts facts = any_of_type(type);
    if (op->code == OP_GATHER && is_pure(op))
        for (int axis = 0; axis < type.rank; axis++)
            facts.log2_constant[axis] = (uint8_t)log2_constant_in_operands(op, axis);
    return facts;
}

IntegerFacts facts_of_result(const Op *op) {
    Type type = result(op, 0)->type;
    if (opcode_has(op->code, OP_ELEMENTWISE))
        return facts_of_elementwise(op);
    switch (op->code) {
    case OP_CONSTANT: {
        Wide number = type.dtype == DTYPE_U64 ? (Wide)op->bits : scalar_to_int(type.dtype, op->bits);
        return make_facts(type, (Range){number, number}, trailing_zeros(number));
    }
    case OP_ARANGE: {
        IntegerFacts facts = make_facts(type, (Range){0, type.shape[0] - 1}, 0);
        facts.log2_contiguous[0] = (uint8_t)log2_extent(type, 0);
        return facts;
    }
    case OP_BROADCAST:
    case OP_RESHAPE:
    case OP_PERMUTE: return facts_of_rearrangement(op);
    case OP_CAT: return merge_facts(type, &operand(op, 0)->facts, &operand(op, 1)->facts);
    case OP_TAKE:
    case OP_SORT: return make_facts(type, range_of(operand(op, 0)), operand(op, 0)->facts.log2_divisor);
    case OP_EXTRACT:
        return make_facts(type, range_union(range_of(operand(op, 0)), (Range){0, 0}),
                          operand(op, 0)->facts.log2_divisor);
    default: return facts_of_read(op);
    }
}
