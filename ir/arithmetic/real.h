// What each operation means on floats. All are worked out as doubles: a format with less than half as many
// digits still gets the correctly rounded sum, difference, product, quotient and square root.
#ifndef TILEC_IR_ARITHMETIC_REAL_H
#define TILEC_IR_ARITHMETIC_REAL_H

#include "ir/arithmetic/formats.h"
#include "ir/ir.h"

static inline double floor_remainder(double a, double b) {
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

// The sum settles the remaining cases: it is NaN if either is, and -0 only if both are.
static inline double real_maximum(double a, double b) {
    return a > b || (a == b && a != 0) ? a : a < b ? b : a + b;
}

static inline double fused_multiply_add(DType dtype, double a, double b, double c) {
    if (dtype == DTYPE_F64)
        return fma(a, b, c);
    if (dtype == DTYPE_F32)
        return fmaf((float)a, (float)b, (float)c);
    // The product of 16-bit floats is exact, and Knuth's two-sum recovers what the addition loses.
    double product = a * b, sum = product + c, part_of_c = sum - product;
    return round_to_odd(sum, (product - (sum - part_of_c)) + (c - part_of_c));
}

static inline double reciprocal_sqrt(double x) {
    return 1 / sqrt(x);
}

// The exponential never overflows, so results too small for a normal number are still right.
static inline double logistic(double x) {
    double small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

#define ARGUMENTS_1 (a)
#define ARGUMENTS_2 (a, b)
#define ARGUMENTS_3 (a, b, c)
#define CALL_CASE(code, function, arguments)                                                                 \
    case code: return function arguments;

// A test gives 0 or 1. Inlining leaves one case in each of the caller's loops.
__attribute__((always_inline)) static inline double apply_real(Opcode code, DType dtype, double a, double b,
                                                               double c) {
    switch (code) {
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_DIV: return a / b;
    case OP_MOD: return floor_remainder(a, b);
    case OP_NEG: return -a;
    case OP_EQ: return a == b;
    case OP_NE: return a != b;
    case OP_LT: return a < b;
    case OP_LE: return a <= b;
    case OP_MAXIMUM: return real_maximum(a, b);
    case OP_MINIMUM: return -real_maximum(-a, -b);
    case OP_ABS: return fabs(a);
    case OP_FMA: return fused_multiply_add(dtype, a, b, c);
    case OP_ISNAN: return isnan(a) != 0;
    case OP_ISINF: return isinf(a) != 0;
    case OP_FLOOR: return floor(a);
    case OP_CEIL: return ceil(a);
    case OP_TRUNC: return trunc(a);
    case OP_ROUND: return rint(a);
#define OP(id, name, flags)
#define MATH(id, name, arity, function, ...) CALL_CASE(OP_##id, function, ARGUMENTS_##arity)
#include "ir/ops.def"
    default: return NAN;
    }
}

#endif
