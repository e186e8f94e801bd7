#include "codegen/machine/quotients.h"

#include <math.h>

#include "ir/passes/patterns.h"

enum { MIN_DIVIDEND_BITS = 2, MAX_DIVIDEND_BITS = 6 };

LinearMap run_of_dividends(Backend *backend, const Op *op) {
    if (op->code != OP_DIV || result(op, 0)->type.dtype != DTYPE_F32 || backend->kernel->fast_math)
        return (LinearMap){0};
    Value *divisor = operand(op, 1);
    int exponent;
    // A power of two needs no more than its reciprocal.
    if (!is_defined_by(divisor, OP_BROADCAST) || fabs(frexp(constant_real(divisor), &exponent)) == 0.5)
        return (LinearMap){0};
    LinearMap run = linear_within(layout_of(backend, result(op, 0))->registers,
                                  linear_unused_inputs(view_source(divisor->op)));
    return linear_range(run, 0, run.count < MIN_DIVIDEND_BITS ? 0 : MAX_DIVIDEND_BITS);
}
