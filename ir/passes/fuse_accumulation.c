// Turns `acc + a @ b` into `mma(a, b, acc)`, which saves a second accumulator and a wait for the product.
// So it does with `acc - a @ b`, and with a sum of several products.
// Needs: IR fresh from the builder. Leaves: dead code.
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

enum { MAX_TERMS = 4 };

// Only the last bits change, and for the tensor cores those are free anyway. But f32 and f64 products are as
// exact as any other arithmetic, and a sum of fp8 products is kept apart on purpose, for its precision.
static bool may_fuse(const Kernel *kernel, Opcode code, DType input) {
    if (code == OP_SUB)
        return input == DTYPE_F16 || input == DTYPE_BF16;
    if (input == DTYPE_F32 || input == DTYPE_F64)
        return kernel->fast_math;
    return input != DTYPE_F8E4M3 && input != DTYPE_F8E5M2;
}

// The products that make up one side of `sum` and nothing else, the last first. Gives 0 if it has other
// terms.
static int find_terms(const Kernel *kernel, const int *uses, const Op *sum, int side, Op **terms) {
    // Putting several off until the other side is ready only pays if that is an accumulator as well.
    const Op *other = operand(sum, 1 - side)->op;
    int most = !other || other->code == OP_MMA ? MAX_TERMS : 1;
    Value *value = operand(sum, side);
    for (int count = 0; count < most; count++) {
        if (!is_defined_by(value, OP_MMA) || uses[value->id] != 1 || value->op->parent != sum->parent ||
            !may_fuse(kernel, sum->code, operand(value->op, 0)->type.dtype))
            break;
        terms[count] = value->op;
        value = operand(value->op, 2);
        uint64_t start;
        if (constant_bits(value, &start) && start == 0)
            return count + 1;
    }
    return 0;
}

static void fuse(Kernel *kernel, Op *sum, Value *acc, Op *const *terms, int count) {
    Cursor cursor = cursor_before(kernel, sum);
    for (int i = count - 1; i >= 0; i--) {
        Value **factors = terms[i]->operands.items;
        if (sum->code == OP_SUB)
            factors[0] = insert_unary(&cursor, OP_NEG, factors[0]->type, factors[0]);
        factors[2] = acc;
        acc = result(terms[i], 0);
        place_op(&cursor, terms[i]);
    }
    // The sum's own value stands for the last product, so that its users need no change.
    sum->code = OP_MMA;
    sum->pos = terms[0]->pos;
    sum->operands = terms[0]->operands;
    remove_op(terms[0]);
}

void fuse_accumulation(Kernel *kernel) {
    const int *uses = count_uses(kernel);
    FOR_EACH_NESTED_OP (op, kernel->body) {
        for (int side = 1; side >= 0 && (op->code == OP_ADD || (op->code == OP_SUB && side)); side--) {
            Op *terms[MAX_TERMS];
            int count = find_terms(kernel, uses, op, side, terms);
            if (count)
                fuse(kernel, op, operand(op, 1 - side), terms, count);
        }
    }
}
