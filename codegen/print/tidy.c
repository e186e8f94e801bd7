// Folds what the back end's own passes left constant, as when they peel the first iteration off a loop. NVRTC
// would fold it too, but a reader should not have to.
#include "codegen/machine/build_ir.h"
#include "codegen/print/printer.h"
#include "codegen/print/scalar_parts.h"
#include "ir/arithmetic/arithmetic.h"
#include "ir/passes/passes.h"
#include "ir/scalar.h"

static bool has_bits(const Value *value, uint64_t bits) {
    return constant_behind(value) && constant_behind(value)->bits == bits;
}

// Whether the operand on `side` leaves the other as it is.
static bool is_identity(const Op *op, int side) {
    const Value *value = operand(op, side);
    DType dtype = value->type.dtype;
    bool is_integer = dtype_is(dtype, KIND_INTEGER);
    switch (op->code) {
    case OP_ADD: return is_integer && has_bits(value, 0);
    case OP_SUB:
    case OP_SHL:
    case OP_SHR: return is_integer && side == 1 && has_bits(value, 0);
    case OP_MUL: return is_integer && has_bits(value, 1);
    case OP_MAXIMUM: return has_bits(value, scalar_lowest(dtype));
    case OP_MINIMUM: return has_bits(value, scalar_highest(dtype));
    default: return false;
    }
}

static void fold(Op *op) {
    Value *value = result(op, 0);
    uint64_t bits[MAX_ARITY];
    bool is_constant = !value->type.rank && dtype_is(value->type.dtype, KIND_INTEGER | KIND_BOOL);
    for (int i = 0; i < op->operands.count; i++) {
        is_constant &= is_defined_by(operand(op, i), OP_CONSTANT);
        bits[i] = is_constant ? operand(op, i)->op->bits : 0;
    }
    if (is_constant) {
        Operation operation = operation_of(op);
        op->bits = apply_to_bits(&operation, bits);
        op->code = OP_CONSTANT;
        op->operands.count = 0;
        return;
    }
    for (int side = 0; side < 2 && op->operands.count == 2 && !value->replacement; side++)
        if (is_identity(op, side))
            supersede(value, operand(op, !side));
}

void fold_late_constants(Kernel *kernel) {
    FOR_EACH_NESTED_OP (op, kernel->body) {
        for (int i = 0; i < op->operands.count; i++)
            op->operands.items[i] = current_value(operand(op, i));
        if (opcode_has(op->code, OP_ELEMENTWISE))
            fold(op);
    }
    remove_dead_code(kernel);
}
