// The rules of `simplify` for elementwise operations. Without `fast_math` none changes a bit of any result.
#include <math.h>

#include "ir/passes/simplify/simplifier.h"
#include "ir/scalar.h"

static Value *fold_constants(Simplifier *simplifier, const Op *op) {
    DType dtypes[3];
    uint64_t bits[3];
    for (int i = 0; i < op->operands.count; i++) {
        dtypes[i] = operand(op, i)->type.dtype;
        if (!constant_bits(operand(op, i), &bits[i]))
            return NULL;
    }
    Type type = result(op, 0)->type;
    return simple_constant(simplifier, type, scalar_apply(op->code, type.dtype, dtypes, bits));
}

static bool is_integral(const Value *value) {
    return dtype_is(value->type.dtype, KIND_INTEGER | KIND_BOOL);
}

static Value *negation(Simplifier *simplifier, Value *condition) {
    return simple_unary(simplifier, OP_NOT, condition->type, condition);
}

static bool holds_every_value_of(DType to, DType from) {
    if (from == DTYPE_BOOL)
        return dtype_is(to, KIND_NUMBER);
    if (dtype_bytes(to) <= dtype_bytes(from))
        return false;
    if (dtype_is(from, KIND_FLOAT))
        return dtype_is(to, KIND_FLOAT);
    return dtype_is(from, KIND_INTEGER) &&
           dtype_is(to, dtype_is(from, KIND_SIGNED) ? KIND_SIGNED : KIND_INTEGER);
}

static Value *simplify_cast(Simplifier *simplifier, Value *input, Type type) {
    DType middle = input->type.dtype;
    if (middle == type.dtype)
        return input;
    if (!is_defined_by(input, OP_CAST))
        return NULL;
    Value *source = operand(input->op, 0);
    bool keeps_low_bits = dtype_is(source->type.dtype, KIND_INTEGER) && dtype_is(middle, KIND_INTEGER) &&
                          dtype_is(type.dtype, KIND_INTEGER) &&
                          dtype_bytes(type.dtype) <= dtype_bytes(middle);
    if (!keeps_low_bits && !holds_every_value_of(middle, source->type.dtype))
        return NULL;
    return simple_unary(simplifier, OP_CAST, type, source);
}

static Value *simplify_not(Simplifier *simplifier, Value *input) {
    const Op *op = input->op;
    if (is_defined_by(input, OP_NOT))
        return operand(op, 0);
    if (is_defined_by(input, OP_EQ) || is_defined_by(input, OP_NE))
        return simple_binary(simplifier, op->code == OP_EQ ? OP_NE : OP_EQ, operand(op, 0), operand(op, 1));
    if ((is_defined_by(input, OP_LT) || is_defined_by(input, OP_LE)) && is_integral(operand(op, 0)))
        return simple_binary(simplifier, op->code == OP_LT ? OP_LE : OP_LT, operand(op, 1), operand(op, 0));
    return NULL;
}

static Value *simplify_where(Simplifier *simplifier, Value *condition, Value *yes, Value *no) {
    uint64_t bits;
    if (constant_bits(condition, &bits))
        return bits ? yes : no;
    if (yes == no)
        return yes;
    if (is_defined_by(condition, OP_NOT))
        return simple_value(simplifier, OP_WHERE, yes->type, 3,
                            (Value *[]){operand(condition->op, 0), no, yes});
    if (yes->type.dtype != DTYPE_BOOL)
        return NULL;
    if (constant_bits(yes, &bits))
        return simple_binary(simplifier, bits ? OP_OR : OP_AND,
                             bits ? condition : negation(simplifier, condition), no);
    if (constant_bits(no, &bits))
        return simple_binary(simplifier, bits ? OP_OR : OP_AND,
                             bits ? negation(simplifier, condition) : condition, yes);
    return NULL;
}

static Value *simplify_equal_operands(Simplifier *simplifier, const Op *op) {
    switch (op->code) {
    case OP_AND:
    case OP_OR:
    case OP_MINIMUM:
    case OP_MAXIMUM: return operand(op, 0);
    case OP_EQ:
    case OP_LE: return simple_constant(simplifier, result(op, 0)->type, true);
    case OP_NE:
    case OP_LT:
    case OP_SUB:
    case OP_XOR:
    case OP_MOD: return simple_constant(simplifier, result(op, 0)->type, 0);
    default: return NULL;
    }
}

// (x + a) + b is x + (a + b), and so on.
static Value *merge_constants(Simplifier *simplifier, Opcode code, Value *left, Value *right) {
    uint64_t bits;
    if (!opcode_has(code, OP_COMMUTES) || opcode_has(code, OP_GIVES_BOOL) || code == OP_MUL_HI ||
        !is_defined_by(left, code) || !constant_bits(operand(left->op, 1), &bits))
        return NULL;
    return simple_binary(simplifier, code, operand(left->op, 0),
                         simple_binary(simplifier, code, operand(left->op, 1), right));
}

static Value *simplify_integer_with_constant(Simplifier *simplifier, const Op *op, uint64_t bits) {
    Value *left = operand(op, 0), *right = operand(op, 1);
    bool all_ones = bits == scalar_from_int(right->type.dtype, -1);
    switch (op->code) {
    case OP_ADD:
    case OP_SUB:
    case OP_XOR:
    case OP_SHL:
    case OP_SHR: return bits == 0 ? left : NULL;
    case OP_MUL:
    case OP_DIV:
    case OP_CDIV: return bits == 1 ? left : bits == 0 ? right : NULL;
    case OP_MOD: return bits <= 1 ? simple_constant(simplifier, left->type, 0) : NULL;
    case OP_AND: return bits == 0 ? right : all_ones ? left : NULL;
    case OP_OR: return bits == 0 ? left : all_ones ? right : NULL;
    default: return NULL;
    }
}

static Value *cancel_terms(Opcode code, Value *left, Value *right) {
    if (code == OP_SUB && is_defined_by(left, OP_ADD))
        for (int i = 0; i < 2; i++)
            if (operand(left->op, i) == right)
                return operand(left->op, 1 - i);
    if (code == OP_ADD && is_defined_by(left, OP_SUB) && operand(left->op, 1) == right)
        return operand(left->op, 0);
    return NULL;
}

static Value *simplify_integer(Simplifier *simplifier, const Op *op) {
    Value *left = operand(op, 0), *right = operand(op, 1);
    uint64_t bits;
    if (left == right)
        return simplify_equal_operands(simplifier, op);
    Value *simpler = cancel_terms(op->code, left, right);
    if (simpler || !constant_bits(right, &bits))
        return simpler;
    simpler = simplify_integer_with_constant(simplifier, op, bits);
    return simpler ? simpler : merge_constants(simplifier, op->code, left, right);
}

static bool has_exact_reciprocal(Value *divisor) {
    DType dtype = divisor->type.dtype;
    uint64_t bits;
    int exponent;
    if (!constant_bits(divisor, &bits))
        return false;
    // Every float type holds 2^-14 to 2^14 as normal numbers, and all but f16 hold far more.
    int limit = dtype == DTYPE_F16 ? 14 : 126;
    return fabs(frexp(scalar_to_double(dtype, bits), &exponent)) == 0.5 && exponent - 1 >= -limit &&
           exponent - 1 <= limit;
}

// Zeros, infinities and NaN come out of x * (1 / y) as they do out of x / y. The 16-bit floats are left
// alone, as a second rounding would show, and so is f64, whose division is never approximated.
static bool may_divide_once(const Simplifier *simplifier, const Value *dividend, const Value *divisor) {
    return simplifier->kernel->fast_math && divisor->type.dtype == DTYPE_F32 &&
           is_defined_by(divisor, OP_BROADCAST) && !is_defined_by(dividend, OP_BROADCAST) &&
           type_size(divisor->type) > 1;
}

static Value *simplify_float(Simplifier *simplifier, const Op *op) {
    Value *left = operand(op, 0), *right = operand(op, 1);
    DType dtype = left->type.dtype;
    uint64_t bits, one = scalar_from_double(dtype, 1);
    if (constant_bits(right, &bits) &&
        ((op->code == OP_MUL && bits == one) || (op->code == OP_SUB && bits == 0) ||
         (op->code == OP_ADD && bits == scalar_from_double(dtype, -0.0))))
        return left;
    if (op->code != OP_DIV || !(has_exact_reciprocal(right) || may_divide_once(simplifier, left, right)))
        return NULL;
    Value *reciprocal =
        simple_binary(simplifier, OP_DIV, simple_constant(simplifier, left->type, one), right);
    return simple_binary(simplifier, OP_MUL, left, reciprocal);
}

static Value *simplify_binary(Simplifier *simplifier, Op *op) {
    uint64_t bits;
    Value *left = operand(op, 0);
    if (opcode_has(op->code, OP_COMMUTES) && constant_bits(left, &bits)) {
        op->operands.items[0] = operand(op, 1);
        op->operands.items[1] = left;
    }
    return is_integral(left) ? simplify_integer(simplifier, op) : simplify_float(simplifier, op);
}

Value *simplify_algebra(Simplifier *simplifier, Op *op) {
    Value *input = operand(op, 0), *folded = fold_constants(simplifier, op);
    Type type = result(op, 0)->type;
    if (folded)
        return folded;
    switch (op->code) {
    case OP_CAST: return simplify_cast(simplifier, input, type);
    case OP_BITCAST: return same_type(input->type, type) ? input : NULL;
    case OP_NOT: return simplify_not(simplifier, input);
    case OP_NEG: return is_defined_by(input, OP_NEG) ? operand(input->op, 0) : NULL;
    case OP_WHERE: return simplify_where(simplifier, input, operand(op, 1), operand(op, 2));
    default: return op->operands.count == 2 ? simplify_binary(simplifier, op) : NULL;
    }
}
