// Under @fast_math, makes `exp(scores * scale - peak)` one multiply-add and one power of two for each
// element, where it would take three operations first. The scale moves past masks and the `max` that finds
// the peak, so that the scaled scores are never needed. Needs: simplified IR. Leaves: broadcasts for
// `simplify` to move, and dead code.
#include <math.h>

#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"
#include "ir/scalar.h"

enum { MAX_DEPTH = 6 };

static const double LOG2_E = 1.4426950408889634;

static bool masks_out(const Op *op) {
    return op && op->code == OP_WHERE && constant_real(operand(op, 2)) == -INFINITY;
}

// Whether each element is a product's sum, perhaps scaled, or else -inf. A fused subtraction is off by the
// rounding of its terms, which is fatal where a mask or a bias has made them 1e30.
static bool is_scores(Value *value, int depth) {
    const Op *op = value->op;
    uint64_t bits;
    if (!op || !depth)
        return false;
    if (is_loop(op))
        return constant_bits(carried_value(op, value->index).initial, &bits) && !bits &&
               is_defined_by(carried_value(op, value->index).yielded, OP_MMA);
    switch (op->code) {
    case OP_MMA:
        return (constant_bits(operand(op, 2), &bits) && !bits) || is_scores(operand(op, 2), depth - 1);
    case OP_TANH: return true;
    case OP_MUL: return is_scores(operand(op, 0), depth - 1) || is_scores(operand(op, 1), depth - 1);
    case OP_CAST:
    case OP_PERMUTE: return is_scores(operand(op, 0), depth - 1);
    case OP_IF:
        return is_scores(operand(op->regions[0]->last, value->index), depth - 1) &&
               is_scores(operand(op->regions[1]->last, value->index), depth - 1);
    default: return masks_out(op) && is_scores(operand(op, 1), depth - 1);
    }
}

// The side of a product that has fewer distinct elements than the other, or -1.
static int scale_side(const Value *value) {
    for (int side = 0; side < 2 && is_defined_by(value, OP_MUL); side++)
        if (is_defined_by(operand(value->op, side), OP_BROADCAST) &&
            !is_defined_by(operand(value->op, 1 - side), OP_BROADCAST))
            return side;
    return -1;
}

static bool is_root_of_integer(const Value *value, Opcode root) {
    return is_defined_by(value, root) && is_defined_by(operand(value->op, 0), OP_CAST) &&
           dtype_is(operand(operand(value->op, 0)->op, 0)->type.dtype, KIND_INTEGER);
}

static bool is_positive(Value *scalar, int depth) {
    if (constant_real(scalar) > 0)
        return true;
    if (is_defined_by(scalar, OP_DIV) && is_root_of_integer(operand(scalar->op, 1), OP_SQRT))
        return constant_real(operand(scalar->op, 0)) > 0;
    if (depth && is_defined_by(scalar, OP_MUL))
        return is_positive(operand(scalar->op, 0), depth - 1) &&
               is_positive(operand(scalar->op, 1), depth - 1);
    return is_root_of_integer(scalar, OP_RSQRT);
}

static Value *insert_real(const Cursor *cursor, double number, Type type) {
    return insert_splat(cursor, insert_constant(cursor, DTYPE_F32, scalar_from_double(DTYPE_F32, number)),
                        type);
}

static Value *insert_scaled(const Cursor *cursor, Value *tile, Value *scalar) {
    return insert_binary(cursor, OP_MUL, tile, insert_splat(cursor, scalar, tile->type));
}

// Any other scale would turn the order or the mask round, so a branch applies it on the spot and leaves 1.
static void leave_positive_scale(const Cursor *cursor, Value **tile, Value **scale) {
    Kernel *kernel = cursor->kernel;
    Value *can_wait = insert_binary(cursor, OP_LT, insert_real(cursor, 0, (*scale)->type), *scale);
    can_wait->name = "is_positive";
    Op *branch = insert_op(cursor, OP_IF, 1, &can_wait);
    for (int r = 0; r < 2; r++) {
        Cursor inside = {kernel, branch->regions[r] = add_region(kernel, branch), NULL, cursor->pos};
        Value *yielded = r ? insert_scaled(&inside, *tile, *scale) : *tile;
        insert_op(&inside, OP_YIELD, 1, &yielded);
    }
    *tile = add_result(kernel, branch, (*tile)->type);
    *scale = insert_value(cursor, OP_WHERE, (*scale)->type, 3,
                          (Value *[]){can_wait, *scale, insert_real(cursor, 1, (*scale)->type)});
}

// The users of the result of `op` get it times `scale`. Gives what it is without.
static Value *scale_result(Kernel *kernel, Op *op, Value *scale) {
    Value *old = result(op, 0);
    op->results.count = 0;
    Value *unscaled = add_result(kernel, op, old->type);
    Cursor after = cursor_after(kernel, op);
    old->replacement = insert_scaled(&after, unscaled, scale);
    old->replacement->name = old->name;
    return unscaled;
}

static void put_off_scale(Kernel *kernel, Value *scores, const int *uses, Op *peak) {
    Value *product = scores;
    Op *innermost = NULL;
    for (int depth = 0; depth < MAX_DEPTH && masks_out(product->op) && (!innermost || uses[product->id] == 1);
         depth++)
        product = operand(innermost = product->op, 1);
    int side = scale_side(product);
    Value *scale = side < 0 ? NULL : splat_source(operand(product->op, side));
    if (!scale || (innermost ? uses[product->id] != 1 : !peak) || uses[scores->id] != 1 + !!peak)
        return;
    Value *tile = operand(product->op, 1 - side);
    Cursor cursor = cursor_before(kernel, product->op);
    if (!is_positive(scale, MAX_DEPTH))
        leave_positive_scale(&cursor, &tile, &scale);
    if (innermost) {
        innermost->operands.items[1] = tile;
        tile = scale_result(kernel, scores->op, scale);
    } else {
        scores->replacement = insert_scaled(&cursor, tile, scale);
    }
    tile->name = tile->name ? tile->name : scores->name;
    if (peak) {
        peak->operands.items[0] = tile;
        scale_result(kernel, peak, scale);
    }
}

// The scores in `exp(scores - peak)`, or NULL.
static Value *find_scores(const Op *op, const int *uses) {
    if ((op->code != OP_EXP && op->code != OP_EXP2) || result(op, 0)->type.dtype != DTYPE_F32)
        return NULL;
    const Value *exponent = operand(op, 0);
    bool matches = is_defined_by(exponent, OP_SUB) && uses[exponent->id] == 1 &&
                   is_defined_by(operand(exponent->op, 1), OP_BROADCAST) &&
                   is_scores(operand(exponent->op, 0), MAX_DEPTH);
    return matches ? operand(exponent->op, 0) : NULL;
}

static void put_off_scales(Kernel *kernel) {
    const int *uses = count_uses(kernel);
    Op **peaks = ARENA_ARRAY(kernel_arena(kernel), Op *, kernel->value_count); // by the id of their tile
    ValueList found = {0};
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (op->code == OP_REDUCE && plain_combiner(op) == OP_MAXIMUM)
            peaks[operand(op, 0)->id] = op;
        Value *scores = find_scores(op, uses);
        if (scores)
            VEC_PUSH(kernel_arena(kernel), &found, scores);
    }
    for (int i = 0; i < found.count; i++)
        put_off_scale(kernel, found.items[i], uses, peaks[found.items[i]->id]);
    apply_replacements(kernel->body);
    remove_dead_code(kernel);
}

// Rounded towards zero, a finite number stays finite: -3e38 is a common start for a peak.
static Value *insert_offset(const Cursor *cursor, Value *value) {
    return insert_value(
        cursor, with_rounding(OP_FMA, ROUND_ZERO), value->type, 3,
        (Value *[]){value, insert_real(cursor, -LOG2_E, value->type), insert_real(cursor, 0, value->type)});
}

static void change_base(Kernel *kernel, Op *op, const int *uses) {
    Value *scores = find_scores(op, uses), *term = scores ? scores : operand(op, 0);
    int side = uses[term->id] == 1 ? scale_side(term) : -1;
    if (!scores && side < 0)
        return;
    Cursor cursor = cursor_before(kernel, op);
    Value *tile = side < 0 ? term : operand(term->op, 1 - side),
          *factor = insert_real(&cursor, LOG2_E, term->type);
    if (side >= 0)
        factor = insert_binary(&cursor, OP_MUL, operand(term->op, side), factor);
    op->code = OP_EXP2;
    op->operands.items[0] =
        scores
            ? insert_value(&cursor, OP_FMA, term->type, 3,
                           (Value *[]){tile, factor, insert_offset(&cursor, operand(operand(op, 0)->op, 1))})
            : insert_binary(&cursor, OP_MUL, tile, factor);
}

void fold_exponents(Kernel *kernel) {
    if (!kernel->fast_math)
        return;
    put_off_scales(kernel);
    const int *uses = count_uses(kernel);
    OpList powers = {0};
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (op->code == OP_EXP && result(op, 0)->type.dtype == DTYPE_F32)
            VEC_PUSH(kernel_arena(kernel), &powers, op);
    for (int i = 0; i < powers.count; i++)
        change_base(kernel, powers.items[i], uses);
}
