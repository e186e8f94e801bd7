// Needs: the checker's IR. Leaves: in two halves, each product that a loop scales and adds to sums that take
// half of a multiprocessor's registers. There is room beside those for the results of one half at a time.
//
//   acc += (a @ b) * s   becomes   acc0 += (a0 @ b) * s0;  acc1 += (a1 @ b) * s1
#include "codegen/lower/passes.h"
#include "codegen/lower/tiles.h"
#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "ir/passes/passes.h"

enum { MAX_DEPTH = 8 }; // of the arithmetic between a product and its sums

typedef struct Halver {
    const int *uses;
    Cursor cursor;
    int half;
    const Value *sums; // as the loop carries them in
    Value *half_sums;
} Halver;

// Whether `value` can be made in halves, with nothing left that needs it whole.
static bool is_divisible(const Halver *halver, const Value *value, int depth) {
    const Op *op = value->op;
    return op && op->parent == halver->cursor.region && depth < MAX_DEPTH && halver->uses[value->id] == 1 &&
           (op->code == OP_MMA || opcode_has(op->code, OP_ELEMENTWISE));
}

// A product that is only added needs no registers of its own.
static bool has_scaled_product(const Halver *halver, const Value *value, int depth, bool is_scaled) {
    if (!is_divisible(halver, value, depth))
        return false;
    const Op *op = value->op;
    if (op->code == OP_MMA)
        return is_scaled && is_zero_tile(operand(op, 2));
    for (int i = 0; i < op->operands.count; i++)
        if (has_scaled_product(halver, operand(op, i), depth + 1,
                               is_scaled || (op->code != OP_ADD && op->code != OP_SUB)))
            return true;
    return false;
}

static Type halved(Type type, int axis) {
    type.shape[axis] /= 2;
    return type;
}

static Value *insert_half(const Halver *halver, Value *whole, int axis, int depth) {
    if (axis < 0 || whole->type.shape[axis] == 1)
        return whole;
    if (whole == halver->sums)
        return halver->half_sums;
    const Op *op = whole->op;
    Type type = halved(whole->type, axis);
    if (is_defined_by(whole, OP_BROADCAST) && depth < MAX_DEPTH) {
        Value *source = operand(op, 0);
        source = insert_half(halver, source, axis - (type.rank - source->type.rank), depth + 1);
        return insert_broadcast(&halver->cursor, source, type);
    }
    if (!is_divisible(halver, whole, depth)) {
        Value *part = insert_extract(&halver->cursor, whole, type, axis, halver->half);
        load_part(halver->cursor.kernel, part->op);
        return current_value(part);
    }
    // Of a product's factors, the first has its rows and the second its columns.
    Value *operands[3];
    for (int i = 0; i < op->operands.count; i++)
        operands[i] =
            insert_half(halver, operand(op, i), op->code == OP_MMA && i == !axis ? -1 : axis, depth + 1);
    Op *copy = clone_op(&halver->cursor, op, &(ValueMap){0});
    for (int i = 0; i < op->operands.count; i++)
        copy->operands.items[i] = operands[i];
    result(copy, 0)->type = type;
    return result(copy, 0);
}

static void halve(Halver halver, Op *loop, Carried carried) {
    Kernel *kernel = halver.cursor.kernel;
    Type type = carried.result->type;
    int axis = type.shape[1] > type.shape[0];
    Cursor before = cursor_before(kernel, loop), after = cursor_after(kernel, loop);
    Value *results[2];
    for (halver.half = 0; halver.half < 2; halver.half++) {
        add_operand(kernel, loop,
                    insert_extract(&before, carried.initial, halved(type, axis), axis, halver.half));
        halver.half_sums = add_argument(kernel, loop->regions[0], halved(type, axis));
        halver.half_sums->name = carried.argument->name;
        add_operand(kernel, halver.cursor.before, insert_half(&halver, carried.yielded, axis, 0));
        results[halver.half] = add_result(kernel, loop, halved(type, axis));
    }
    Value *joined = insert_value(&after, OP_CAT, type, 2, results);
    joined->op->axis = axis;
    supersede(carried.result, joined);
}

void halve_scaled_products(Kernel *kernel) {
    remove_dead_code(kernel);
    const int *uses = count_uses(kernel);
    FOR_EACH_NESTED_OP (loop, kernel->body) {
        for (int i = is_loop(loop) ? loop->results.count - 1 : -1; i >= 0; i--) {
            Carried carried = carried_value(loop, i);
            Type type = carried.result->type;
            Halver halver = {uses, cursor_before(kernel, loop->regions[0]->last), .sums = carried.argument};
            if (type.rank == 2 && type_bytes(type) / 4 == REGISTERS_PER_SM / 2 &&
                uses[carried.argument->id] == 1 && has_scaled_product(&halver, carried.yielded, 0, false))
                halve(halver, loop, carried);
        }
    }
    apply_replacements(kernel->body);
    remove_dead_code(kernel);
}
