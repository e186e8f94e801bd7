// Proves that one integer is below another, by swapping each side for a bound on it until they meet.
#include "ir/passes/facts/order.h"

#include "ir/passes/facts/launch.h"
#include "support/bits.h"

enum { MAX_PROOF_STEPS = 64 };

typedef struct Prover {
    const Kernel *kernel;
    int steps_left;
} Prover;

static bool is_exact(const Value *value, Opcode code) {
    return is_defined_by(value, code) && value->facts.never_wraps;
}

// Only splats are followed, since other broadcasts pair different elements.
static const Value *underlying(const Value *value) {
    while ((is_defined_by(value, OP_BROADCAST) && !operand(value->op, 0)->type.rank) ||
           (is_exact(value, OP_CAST) && value->type.dtype != DTYPE_BOOL))
        value = operand(value->op, 0);
    return value;
}

// The loop whose variable `value` is, if that only counts up.
static const Op *rising_loop(const Value *value) {
    const Op *loop = value->region ? value->region->owner : NULL;
    return loop && loop->code == OP_FOR && value->index == 0 && range_of(operand(loop, 2)).lowest >= 0 ? loop
                                                                                                       : NULL;
}

// A value that `value` is known to be below, or NULL.
static const Value *strict_limit(const Prover *prover, const Value *value) {
    if (is_defined_by(value, OP_BID))
        return block_count(prover->kernel, value->op->axis);
    if (is_defined_by(value, OP_MOD) && range_of(operand(value->op, 1)).lowest > 0)
        return operand(value->op, 1);
    return rising_loop(value) ? operand(rising_loop(value), 1) : NULL;
}

// For i * T with i < cdiv(n, T), the corner of a tile: n, which it is below.
static const Value *tiled_length(const Prover *prover, const Value *corner) {
    const Value *count = strict_limit(prover, underlying(operand(corner->op, 0)));
    if (!count || !is_exact(underlying(count), OP_CDIV))
        return NULL;
    const Op *division = underlying(count)->op;
    Range factor = range_of(operand(corner->op, 1)), divisor = range_of(operand(division, 1));
    bool same_size =
        factor.lowest == divisor.highest && factor.highest == divisor.lowest && factor.lowest > 0;
    return same_size ? operand(division, 0) : NULL;
}

static bool prove(Prover *prover, const Value *a, Wide gap, const Value *b);

static bool prove_by_raising(Prover *prover, const Value *a, Wide gap, const Value *b) {
    const Op *op = a->op;
    const Value *limit = is_exact(a, OP_MUL) ? tiled_length(prover, a) : strict_limit(prover, a);
    if (limit)
        return prove(prover, limit, gap - 1, b);
    if (is_defined_by(a, OP_MINIMUM))
        return prove(prover, operand(op, 0), gap, b) || prove(prover, operand(op, 1), gap, b);
    if (is_defined_by(a, OP_MAXIMUM))
        return prove(prover, operand(op, 0), gap, b) && prove(prover, operand(op, 1), gap, b);
    if (is_exact(a, OP_ADD))
        return prove(prover, operand(op, 0), gap + range_of(operand(op, 1)).highest, b) ||
               prove(prover, operand(op, 1), gap + range_of(operand(op, 0)).highest, b);
    if (is_exact(a, OP_SUB))
        return prove(prover, operand(op, 0), gap - range_of(operand(op, 1)).lowest, b);
    if (is_exact(a, OP_DIV) && range_of(operand(op, 0)).lowest >= 0)
        return prove(prover, operand(op, 0), gap, b);
    return false;
}

static bool prove_by_lowering(Prover *prover, const Value *a, Wide gap, const Value *b) {
    const Op *op = b->op;
    if (rising_loop(b))
        return prove(prover, a, gap, operand(rising_loop(b), 0));
    if (is_defined_by(b, OP_NUM_BLOCKS))
        return prove(prover, a, gap, block_count(prover->kernel, op->axis));
    if (is_defined_by(b, OP_MINIMUM))
        return prove(prover, a, gap, operand(op, 0)) && prove(prover, a, gap, operand(op, 1));
    if (is_defined_by(b, OP_MAXIMUM))
        return prove(prover, a, gap, operand(op, 0)) || prove(prover, a, gap, operand(op, 1));
    if (is_exact(b, OP_ADD))
        return prove(prover, a, gap - range_of(operand(op, 1)).lowest, operand(op, 0)) ||
               prove(prover, a, gap - range_of(operand(op, 0)).lowest, operand(op, 1));
    if (is_exact(b, OP_SUB))
        return prove(prover, a, gap + range_of(operand(op, 1)).highest, operand(op, 0));
    return false;
}

static bool prove(Prover *prover, const Value *a, Wide gap, const Value *b) {
    if (prover->steps_left-- <= 0)
        return false;
    a = underlying(a);
    b = underlying(b);
    if (range_of(a).highest + gap <= range_of(b).lowest)
        return true;
    // Two multiples of a step are whole steps apart, so the smallest gap that implies this one will do.
    Wide step = (Wide)1 << min_int(a->facts.log2_divisor, b->facts.log2_divisor);
    gap = floor_quotient(gap - 1, step) * step + 1;
    if (a == b)
        return gap <= 0;
    return prove_by_raising(prover, a, gap, b) || prove_by_lowering(prover, a, gap, b);
}

bool is_provably_ordered(const Kernel *kernel, const Value *a, int gap, const Value *b) {
    Prover prover = {kernel, MAX_PROOF_STEPS};
    return prove(&prover, a, gap, b);
}
