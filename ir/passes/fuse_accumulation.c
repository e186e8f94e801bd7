// Turns `acc + a @ b` into `mma(a, b, acc)`, which saves a second accumulator and a wait for the product.
// Needs: IR fresh from the builder. Leaves: dead code.
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

// Only the last bits change, and for the tensor cores those are free anyway. But f32 and f64 products are as
// exact as any other arithmetic, and a sum of fp8 products is kept apart on purpose, for its precision.
static bool may_fuse(const Kernel *kernel, DType input) {
    if (input == DTYPE_F32 || input == DTYPE_F64)
        return kernel->fast_math;
    return input != DTYPE_F8E4M3 && input != DTYPE_F8E5M2;
}

static bool is_bare_product(const Kernel *kernel, const Value *value) {
    uint64_t start;
    return is_defined_by(value, OP_MMA) && constant_bits(operand(value->op, 2), &start) && start == 0 &&
           may_fuse(kernel, operand(value->op, 0)->type.dtype);
}

void fuse_accumulation(Kernel *kernel) {
    const int *uses = count_uses(kernel);
    FOR_EACH_NESTED_OP (op, kernel->body) {
        for (int side = 1; side >= 0 && op->code == OP_ADD; side--) {
            const Value *product = operand(op, side);
            if (!is_bare_product(kernel, product) || uses[product->id] != 1 ||
                product->op->parent != op->parent)
                continue;
            Value *acc = operand(op, 1 - side);
            op->code = OP_MMA;
            op->pos = product->op->pos;
            op->operands.items[0] = operand(product->op, 0);
            op->operands.items[1] = operand(product->op, 1);
            add_operand(kernel, op, acc);
        }
    }
}
