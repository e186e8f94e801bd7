#include "codegen/memory/disjoint.h"

#include <stdlib.h>

#include "codegen/machine/build_ir.h"

enum { MAX_FACTOR_BITS = 30, MAX_STEPS = 32 };

// `factor` * `base` + `constant`, plus things that do not change in the loop that was asked about.
typedef struct Affine {
    const Value *base;
    int64_t factor, constant;
} Affine;

static bool small_constant(Value *value, int64_t *number) {
    return constant_integer(value, number) && llabs(*number) <= INT64_C(1) << MAX_FACTOR_BITS;
}

static bool is_outside(const Value *value, const Op *loop) {
    return loop && !region_contains(loop->regions[0], defining_region(value));
}

// Corners are clamped only where that leaves their boxes wholly outside the array, so the clamps do not
// count.
static bool is_confinement(const Op *op, int64_t number) {
    return (op->code == OP_MINIMUM && number >= INT64_C(1) << SMALL_EXTENT_BITS) ||
           (op->code == OP_MAXIMUM && number <= -(INT64_C(1) << MAX_TILE_BITS));
}

// Whether `op` gives its first operand, for all that matters to a corner.
static bool keeps_corner(const Op *op) {
    int64_t number;
    if (op->code != OP_CAST)
        return op->operands.count == 2 && small_constant(operand(op, 1), &number) &&
               is_confinement(op, number);
    const IntegerFacts *from = &operand(op, 0)->facts;
    const Op *input = operand(op, 0)->op;
    return (input && input->code != OP_CAST && keeps_corner(input) &&
            result(op, 0)->type.dtype == DTYPE_I32 && result(op, 0)->facts.bounded) ||
           (from->bounded && from->lowest >= 0 && from->highest <= INT32_MAX &&
            dtype_is(result(op, 0)->type.dtype, KIND_INTEGER) && dtype_bytes(result(op, 0)->type.dtype) >= 4);
}

static Affine affine_form(const Value *value, const Op *loop) {
    Affine form = {value, 1, 0};
    for (int steps = 0;
         form.base->op && steps < MAX_STEPS && llabs(form.factor) <= INT64_C(1) << MAX_TILE_BITS; steps++) {
        const Op *op = form.base->op;
        int64_t number = 0;
        if (op->code == OP_CONSTANT && small_constant(result(op, 0), &number))
            return (Affine){NULL, 0, form.constant + form.factor * number};
        // A clamp that has been scaled or moved since is the program's own.
        if (keeps_corner(op) && (op->code == OP_CAST ? operand(op, 0)->facts.bounded || !steps
                                                     : form.factor == 1 && !form.constant)) {
            form.base = operand(op, 0);
            continue;
        }
        if ((op->code != OP_ADD && op->code != OP_SUB && op->code != OP_MUL) ||
            !(form.base->facts.never_wraps || form.base->type.dtype == DTYPE_I64))
            break;
        int fixed = small_constant(operand(op, 1), &number) ||
                    (!small_constant(operand(op, 0), &number) && is_outside(operand(op, 1), loop));
        bool is_constant = small_constant(operand(op, fixed), &number);
        if (!is_constant && (op->code == OP_MUL || !is_outside(operand(op, fixed), loop)))
            break;
        bool subtracts = op->code == OP_SUB;
        if (op->code != OP_MUL && is_constant)
            form.constant += form.factor * (subtracts && fixed ? -number : number);
        form.factor *= op->code == OP_MUL ? number : subtracts && !fixed ? -1 : 1;
        form.base = operand(op, !fixed);
    }
    return form;
}

static bool changes_in_a_loop(const Backend *backend, const Value *value) {
    const Region *region = value ? defining_region(value) : NULL;
    return region && enclosing_loop(backend, region->last);
}

// A corner as another plus a constant, as the parts of a divided store have.
static Affine shifted_form(const Value *corner) {
    int64_t number;
    return is_defined_by(corner, OP_ADD) && corner->facts.never_wraps &&
                   small_constant(operand(corner->op, 1), &number)
               ? (Affine){operand(corner->op, 0), 1, number}
               : (Affine){corner, 1, 0};
}

bool are_disjoint(const Backend *backend, const Op *first, const Op *second) {
    if (first->memory.array != second->memory.array)
        return false;
    for (int axis = 0; axis < first->memory.array->rank; axis++) {
        const Value *one = axis_operand(first, axis, AXIS_INDEX),
                    *other = axis_operand(second, axis, AXIS_INDEX);
        Affine a = shifted_form(one), b = shifted_form(other);
        if (a.base != b.base) {
            a = affine_form(one, NULL);
            b = affine_form(other, NULL);
        }
        if (a.base == b.base && a.factor == b.factor && !changes_in_a_loop(backend, a.base) &&
            (a.constant + accessed_type(first).shape[axis] <= b.constant ||
             b.constant + accessed_type(second).shape[axis] <= a.constant))
            return true;
    }
    return false;
}

// Each loop around it must move it on, by its own length at least, along an axis that no loop further in
// moves.
bool never_repeats(const Backend *backend, const Op *store) {
    for (const Op *loop = enclosing_loop(backend, store); loop; loop = enclosing_loop(backend, loop)) {
        bool moves_on = false;
        for (int axis = 0; axis < store->memory.array->rank && loop->code == OP_FOR; axis++) {
            Affine form = affine_form(axis_operand(store, axis, AXIS_INDEX), loop);
            moves_on |= form.base == loop->regions[0]->arguments.items[0] &&
                        llabs(form.factor) >= accessed_type(store).shape[axis];
        }
        if (!moves_on)
            return false;
    }
    return true;
}
