// Needs: the checker's IR. Leaves: only `extract`s with constant indices, and only sorts of unsigned keys
// that ascend and give no positions. It runs before the optimizer, which tidies the arithmetic that it adds.
#include "codegen/layout/parts.h"
#include "codegen/lower/passes.h"
#include "codegen/lower/tiles.h"
#include "codegen/machine/build_ir.h"
#include "ir/passes/passes.h"

enum { MAX_VIEWS = 16 }; // between a load and a part of it

Type around_axis(Type type, int axis) {
    Type around = {type.dtype, 3, {1, 1, 1}};
    for (int i = 0; i < type.rank; i++)
        around.shape[(i >= axis) + (i > axis)] *= type.shape[i];
    return around;
}

Value *insert_take(const Cursor *cursor, Value *tile, int axis, Value *index) {
    Type type = tile->type;
    type.shape[axis] = index->type.rank ? index->type.shape[axis] : 1;
    Value *taken =
        insert_value(cursor, OP_TAKE, type, 2, (Value *[]){tile, insert_broadcast(cursor, index, type)});
    taken->op->axis = axis;
    return taken;
}

Value *insert_plain_reduction(const Cursor *cursor, Opcode code, Value *tile, int axis) {
    Kernel *kernel = cursor->kernel;
    Type type = scalar_type(tile->type.dtype), scalar = type;
    for (int i = 0; i < tile->type.rank; i++)
        if (i != axis)
            type.shape[type.rank++] = tile->type.shape[i];
    Value *reduced = insert_unary(cursor, OP_REDUCE, type, tile);
    reduced->op->fold.axis = axis;
    reduced->op->fold.commutes = true;
    Cursor inside = open_region(kernel, reduced->op);
    Value *earlier = add_argument(kernel, inside.region, scalar);
    Value *later = add_argument(kernel, inside.region, scalar);
    add_operand(kernel, inside.before, insert_binary(&inside, code, earlier, later));
    return reduced;
}

// The `extract` keeps the whole of each axis whose index is not constant, and a `take` then picks along it.
static void expand_extract(Kernel *kernel, Op *op) {
    Value *old = result(op, 0);
    Type whole = operand(op, 0)->type, part = old->type, kept = part;
    bool varies[MAX_RANK] = {0}, any_varies = false;
    for (int axis = 0; axis < whole.rank; axis++)
        any_varies |= varies[axis] = !constant_integer(operand(op, 1 + axis), &(int64_t){0});
    if (!any_varies)
        return;
    Cursor cursor = cursor_before(kernel, op);
    Value *zero = insert_number(&cursor, DTYPE_I64, 0), *inside = NULL,
          *operands[1 + MAX_RANK] = {operand(op, 0)};
    for (int axis = 0; axis < whole.rank; axis++) {
        operands[1 + axis] = varies[axis] ? zero : operand(op, 1 + axis);
        kept.shape[axis] = varies[axis] ? whole.shape[axis] : part.shape[axis];
    }
    Value *tile = insert_value(&cursor, OP_EXTRACT, kept, 1 + whole.rank, operands);
    for (int axis = 0; axis < whole.rank; axis++) {
        if (!varies[axis])
            continue;
        Value *index = operand(op, 1 + axis);
        Type parts = around_axis(kept, axis);
        parts.shape[1] /= part.shape[axis];
        parts.shape[2] *= part.shape[axis];
        kept.shape[axis] = part.shape[axis];
        tile = insert_take(&cursor, insert_reshape(&cursor, tile, parts), 1,
                           insert_cast(&cursor, index, DTYPE_I32));
        Value *count = insert_number(&cursor, DTYPE_I64, parts.shape[1]);
        inside = insert_conjunction(&cursor, inside, insert_comparison(&cursor, OP_LE, zero, index));
        inside = insert_conjunction(&cursor, inside, insert_comparison(&cursor, OP_LT, index, count));
    }
    supersede(old, insert_where(&cursor, inside, insert_reshape(&cursor, tile, part),
                                insert_constant(&cursor, part.dtype, 0)));
    remove_op(op);
}

static bool is_inside(const Op *extract) {
    for (int axis = 0; axis < result(extract, 0)->type.rank; axis++) {
        int64_t index, count = operand(extract, 0)->type.shape[axis] / result(extract, 0)->type.shape[axis];
        if (!constant_integer(operand(extract, 1 + axis), &index) || index < 0 || index >= count)
            return false;
    }
    return true;
}

// The elements whose bits `fixed` are those of `first`.
typedef struct Selection {
    uint32_t fixed, first;
} Selection;

// NULL unless they are a box with rows that can be copied.
static Value *insert_part_load(Kernel *kernel, Op *whole, Selection selection) {
    Type type = result(whole, 0)->type, part = type;
    int64_t offsets[MAX_RANK] = {0};
    for (int axis = 0; axis < part.rank; axis++) {
        LinearMap position = linear_invert(axis_bits(type, axis));
        part.shape[axis] -= (int)linear_apply(&position, selection.fixed);
        offsets[axis] = linear_apply(&position, selection.first);
        bool is_too_narrow = axis == whole->memory.array->facts.unit_axis &&
                             part.shape[axis] < type.shape[axis] &&
                             part.shape[axis] * dtype_bytes(part.dtype) < VECTOR_BYTES;
        if (!is_power_of_two((uint64_t)part.shape[axis]) || is_too_narrow)
            return NULL;
    }
    Cursor cursor = cursor_before(kernel, whole);
    Op *load = clone_op(&cursor, whole, &(ValueMap){0});
    Cursor before = cursor_before(kernel, load);
    result(load, 0)->type = part;
    for (int axis = 0; axis < part.rank; axis++) {
        Value **corner = &load->operands.items[axis_operand_index(axis, AXIS_INDEX)];
        *corner = insert_binary(&before, OP_ADD, *corner,
                                insert_number(&before, (*corner)->type.dtype, offsets[axis]));
    }
    return result(load, 0);
}

// Loads the part by itself, if `whole` is a load, however reshaped and transposed. Otherwise gives NULL.
static Value *insert_loaded_part(const Cursor *cursor, Value *whole, Selection selection, int depth) {
    Op *op = current_value(whole)->op;
    if (!op)
        return NULL;
    if (op->code == OP_LOAD && !operand(op, MEMORY_MASK))
        return insert_part_load(cursor->kernel, op, selection);
    if (!is_view(op) || op->code == OP_BROADCAST || depth == MAX_VIEWS)
        return NULL;
    LinearMap source = view_source(op);
    Selection inner = {linear_apply(&source, selection.fixed), linear_apply(&source, selection.first)};
    Value *part = insert_loaded_part(cursor, operand(op, 0), inner, depth + 1);
    if (!part)
        return NULL;
    Op *view = clone_op(cursor, op, &(ValueMap){0});
    view->operands.items[0] = part;
    for (int axis = 0; axis < whole->type.rank; axis++)
        result(view, 0)->type.shape[axis] >>=
            linear_within(axis_bits(whole->type, axis), selection.fixed).count;
    return result(view, 0);
}

void load_part(Kernel *kernel, Op *extract) {
    if (!is_inside(extract))
        return;
    Cursor cursor = cursor_before(kernel, extract);
    Selection selection = {fixed_bits(extract), first_extracted(extract)};
    Value *part = insert_loaded_part(&cursor, operand(extract, 0), selection, 0);
    if (part)
        supersede(result(extract, 0), insert_reshape(&cursor, part, result(extract, 0)->type));
}

// Tensor cores read a loaded tile where it lands in shared memory, but a part of one would pass through
// registers on its way there.
static void load_parts_of_operands(Kernel *kernel) {
    bool *is_operand = ARENA_ARRAY(kernel_arena(kernel), bool, kernel->value_count);
    OpList extracts = {0};
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (op->code == OP_EXTRACT)
            VEC_PUSH(kernel_arena(kernel), &extracts, op);
        for (int i = 0; i < 2 && op->code == OP_MMA; i++)
            for (const Value *value = operand(op, i); !is_operand[value->id]; value = operand(value->op, 0)) {
                is_operand[value->id] = true;
                if (!is_view(value->op) && !is_defined_by(value, OP_EXTRACT))
                    break;
            }
    }
    for (int i = 0; i < extracts.count; i++)
        if (is_operand[result(extracts.items[i], 0)->id])
            load_part(kernel, extracts.items[i]);
    apply_replacements(kernel->body);
}

void expand_shape_ops(Kernel *kernel) {
    load_parts_of_operands(kernel);
    remove_dead_code(kernel);
    const int *uses = count_uses(kernel);
    for (Op *op = kernel->body->first, *next; op; op = next) {
        next = next_nested_op(op, kernel->body);
        if (op->code == OP_EXTRACT) {
            expand_extract(kernel, op);
        } else if (op->code == OP_SORT) {
            Cursor cursor = cursor_before(kernel, op);
            expand_sort(&cursor, op, op->results.count == 2 && uses[result(op, 1)->id]);
            remove_op(op);
        }
    }
    apply_replacements(kernel->body);
}
