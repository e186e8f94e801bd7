// Needs: products as machine operations. Leaves: a mark on each quotient whose dividend is the sums of a
// product and serves nothing else. The language leaves the last bits of those open, so nothing is gained by
// rounding the hardest cases of such a division correctly.
#include <math.h>

#include "codegen/lower/passes.h"
#include "codegen/mma/plan.h"
#include "ir/passes/patterns.h"
#include "ir/scalar.h"

enum { MODERATE_EXPONENT = 100 };

static bool is_sums(const Value *value, const int *uses) {
    if (uses[value->id] != 1 || !value->op)
        return false;
    if (!is_loop(value->op))
        return is_machine(value->op, MACHINE_MMA);
    Carried carried = carried_value(value->op, value->index);
    return is_machine(carried.yielded->op, MACHINE_MMA) && uses[carried.yielded->id] == 1 &&
           is_zero_tile(carried.initial);
}

static bool is_moderate(Value *divisor) {
    const Op *op = behind_views(divisor)->op;
    if (!op)
        return false;
    if (op->code == OP_CONSTANT)
        return fabs(logb(scalar_to_double(DTYPE_F32, op->bits))) < MODERATE_EXPONENT;
    return op->code == OP_SQRT || op->code == OP_RSQRT ||
           (op->code == OP_CAST && dtype_is(operand(op, 0)->type.dtype, KIND_INTEGER));
}

void loosen_quotients(Backend *backend) {
    const int *uses = count_uses(backend->kernel);
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (op->code == OP_DIV && result(op, 0)->type.dtype == DTYPE_F32 && is_sums(operand(op, 0), uses))
            info_of(backend, result(op, 0))->division =
                is_moderate(operand(op, 1)) ? DIVIDE_SUMS_BY_MODERATE : DIVIDE_SUMS;
}
