// Needs: mma plans and the team. Leaves: where a loop only accumulates a reduction, each thread accumulating
// its own part, and the threads combining theirs once after the loop.
//
//   for { c = c * d + sum(x) }   becomes   for { parts = parts * d + (x summed within threads) }  c =
//   sum(parts)
#include "codegen/layout/infer.h"
#include "codegen/lower/passes.h"
#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "ir/passes/facts/finite.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

typedef struct Accumulation {
    Op *loop;
    int position;
    Op *update, *reduce;
    Value *decay; // or NULL
} Accumulation;

static bool is_idempotent(Opcode code) {
    return code == OP_MAXIMUM || code == OP_MINIMUM || code == OP_AND || code == OP_OR;
}

static Op *single_reduction(const int *uses, Value *value, const Op *update) {
    while (uses[value->id] == 1 && is_defined_by(value, OP_RESHAPE))
        value = operand(value->op, 0);
    Op *op = value->op;
    bool matches = uses[value->id] == 1 && is_defined_by(value, OP_REDUCE) && op->parent == update->parent &&
                   op->operands.count == 1 && op->fold.commutes &&
                   op->regions[0]->first->code == update->code &&
                   op->regions[0]->first->next == op->regions[0]->last;
    return matches ? op : NULL;
}

static bool match_accumulator(const int *uses, Value *value, Accumulation *found) {
    const Value *carried = carried_value(found->loop, found->position).argument;
    found->decay = NULL;
    if (found->update->code == OP_ADD && is_defined_by(value, OP_MUL) && uses[value->id] == 1) {
        int matrix = operand(value->op, 1) == carried;
        found->decay = operand(value->op, !matrix);
        value = operand(value->op, matrix);
        // Most threads' parts start at zero, and an infinite factor would make NaN of those.
        if (dtype_is(value->type.dtype, KIND_FLOAT) && !is_never_infinite(found->decay))
            return false;
    }
    return value == carried && uses[carried->id] == 1;
}

static bool match(const Kernel *kernel, const int *uses, Accumulation *found) {
    Value *next = carried_value(found->loop, found->position).yielded;
    Op *update = found->update = next->op;
    if (!update || uses[next->id] != 1 || update->parent != found->loop->regions[0])
        return false;
    bool may_reorder = kernel->fast_math || dtype_is(next->type.dtype, KIND_INTEGER);
    if (!is_idempotent(update->code) && !(update->code == OP_ADD && may_reorder))
        return false;
    for (int matrix = 0; matrix < 2; matrix++) {
        found->reduce = single_reduction(uses, operand(update, matrix), update);
        if (found->reduce && match_accumulator(uses, operand(update, !matrix), found))
            return true;
    }
    return false;
}

// `tile` as [the bits in neither set, `spread`, `own`], or NULL if that takes too many axes.
static Value *insert_regrouped(const Cursor *cursor, Value *tile, uint32_t spread, uint32_t own) {
    Type runs = scalar_type(tile->type.dtype), permuted = runs, grouped = {runs.dtype, 3, {1, 1, 1}};
    int groups[MAX_RANK] = {0}, permutation[MAX_RANK];
    for (int bit = element_bits(tile->type) - 1; bit >= 0; bit--) {
        int group = spread >> bit & 1 ? 1 : own >> bit & 1 ? 2 : 0;
        if (!runs.rank || groups[runs.rank - 1] != group) {
            if (runs.rank == MAX_RANK)
                return NULL;
            groups[runs.rank] = group;
            runs.shape[runs.rank++] = 1;
        }
        runs.shape[runs.rank - 1] *= 2;
        grouped.shape[group] *= 2;
    }
    for (int group = 0; group < 3; group++)
        for (int axis = 0; axis < runs.rank; axis++)
            if (groups[axis] == group) {
                permutation[permuted.rank] = axis;
                permuted.shape[permuted.rank++] = runs.shape[axis];
            }
    Value *moved = insert_unary(cursor, OP_PERMUTE, permuted, insert_reshape(cursor, tile, runs));
    for (int axis = 0; axis < runs.rank; axis++)
        moved->op->permutation[axis] = permutation[axis];
    return insert_reshape(cursor, moved, grouped);
}

static Value *insert_reduction(const Cursor *cursor, const Op *model, Value *tile) {
    Op *reduce = clone_op(cursor, model, &(ValueMap){0});
    Value *reduced = result(reduce, 0);
    reduce->operands.items[0] = tile;
    reduce->fold.axis = tile->type.rank - 1;
    *reduced = (Value){reduced->id, tile->type, .op = reduce};
    reduced->type.shape[--reduced->type.rank] = 0;
    return reduced;
}

static Value *insert_for_each_part(const Cursor *cursor, Value *value, Type parts) {
    return insert_broadcast(
        cursor, insert_reshape(cursor, value, (Type){parts.dtype, 2, {parts.shape[0], 1}}), parts);
}

static void defer(Backend *backend, const Accumulation *found) {
    Kernel *kernel = backend->kernel;
    Op *loop = found->loop;
    Value *tile = operand(found->reduce, 0);
    uint32_t folded = linear_reach(folded_bits(found->reduce));
    uint32_t spread = folded & linear_reach(layout_of(backend, tile)->threads);
    Cursor inside = cursor_before(kernel, found->update), before = cursor_before(kernel, loop),
           after = cursor_after(kernel, loop);
    Value *regrouped = spread ? insert_regrouped(&inside, tile, spread, folded & ~spread) : NULL;
    if (!regrouped)
        return;
    Value *own = insert_reduction(&inside, found->reduce, regrouped);
    Type parts = own->type;

    Carried carried = carried_value(loop, found->position);
    Value *initial = insert_for_each_part(&before, carried.initial, parts);
    if (!is_idempotent(found->update->code) && !is_zero_tile(carried.initial)) {
        Value *positions = insert_positions(&before, DTYPE_I32, parts, 1);
        Value *is_first = insert_comparison(&before, OP_EQ, positions, insert_number(&before, DTYPE_I32, 0));
        initial = insert_where(&before, is_first, initial, insert_constant(&before, parts.dtype, 0));
    }
    loop->operands.items[leading_operands(loop) + found->position] = initial;

    // The old values keep their type until they are found dead, so the loop gets new ones.
    Value *argument = new_value(kernel, parts), *final = new_value(kernel, parts);
    *argument = (Value){argument->id, parts, carried.argument->name, .region = loop->regions[0],
                        .index = carried.argument->index};
    *final = (Value){final->id, parts, .op = loop, .index = found->position};
    loop->regions[0]->arguments.items[argument->index] = argument;
    loop->results.items[found->position] = final;
    Value *kept = found->decay ? insert_binary(&inside, OP_MUL, argument,
                                               insert_for_each_part(&inside, found->decay, parts))
                               : argument;
    loop->regions[0]->last->operands.items[leading_yields(loop) + found->position] =
        insert_binary(&inside, found->update->code, kept, own);
    supersede(carried.argument, carried.initial);
    Value *whole =
        insert_reshape(&after, insert_reduction(&after, found->reduce, final), carried.result->type);
    whole->facts = carried.result->facts;
    supersede(carried.result, whole);
}

void defer_folds(Backend *backend) {
    Kernel *kernel = backend->kernel;
    const int *uses = count_uses(kernel);
    VEC(Accumulation) accumulations = {0};
    FOR_EACH_NESTED_OP (op, kernel->body) {
        for (int i = 0; is_loop(op) && i < op->results.count; i++) {
            Accumulation found = {.loop = op, .position = i};
            if (match(kernel, uses, &found))
                VEC_PUSH(backend->arena, &accumulations, found);
        }
    }
    if (accumulations.count)
        infer_layouts(backend);
    for (int i = 0; i < accumulations.count; i++)
        defer(backend, &accumulations.items[i]);
    apply_replacements(kernel->body);
    remove_dead_code(kernel);
}
