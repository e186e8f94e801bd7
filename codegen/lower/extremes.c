// Needs: no layouts yet. Leaves: no `max` or `min` beside an `argmax` or `argmin` of the same tile, since
// that finds the extreme on its way.
#include "codegen/lower/passes.h"
#include "codegen/lower/tiles.h"
#include "codegen/machine/build_ir.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

enum { MAX_COMPARED = 8 }; // of the earlier reductions of one tile, so that the pass takes linear time

static bool gives_same_extreme(const Op *plain, const Op *indexed) {
    return indexed->fold.extreme && indexed->operands.count == 2 && plain->fold.axis == indexed->fold.axis &&
           plain->parent == indexed->parent && !result(plain, 0)->replacement &&
           plain_combiner(plain) == indexed->fold.extreme;
}

// The positions that an `argmax` reduces are made of views of an `arange`, so they can be made anywhere.
static Value *make_again(const Cursor *cursor, Value *value) {
    if (!value->op)
        return value;
    ValueMap map = {0};
    for (int i = 0; i < value->op->operands.count; i++)
        map_value(cursor->kernel, &map, operand(value->op, i), make_again(cursor, operand(value->op, i)));
    return result(clone_op(cursor, value->op, &map), 0);
}

static void share(Kernel *kernel, Op *plain, Op *indexed, bool plain_is_first) {
    if (plain_is_first) {
        Cursor cursor = cursor_before(kernel, plain);
        indexed->operands.items[1] = make_again(&cursor, operand(indexed, 1));
        place_op(&cursor, indexed);
    }
    // The winner's value differs from the extreme only in the sign of a zero, which compares the same.
    Region *region = indexed->regions[0];
    Cursor inside = cursor_before(kernel, region->last);
    region->last->operands.items[0] =
        insert_binary(&inside, indexed->fold.extreme, region->arguments.items[0], region->arguments.items[2]);
    supersede(result(plain, 0), result(indexed, 0));
}

void share_extremes(Backend *backend) {
    Kernel *kernel = backend->kernel;
    OpList *reductions = ARENA_ARRAY(backend->arena, OpList, kernel->value_count); // by the id of their tile
    bool has_shared = false;
    for (Op *op = kernel->body->first, *next; op; op = next) {
        next = op->code == OP_REDUCE ? op->next : next_nested_op(op, kernel->body);
        if (op->code != OP_REDUCE)
            continue;
        OpList *earlier = &reductions[operand(op, 0)->id];
        for (int i = max_int(0, earlier->count - MAX_COMPARED); i < earlier->count; i++) {
            Op *other = earlier->items[i];
            bool is_indexed = gives_same_extreme(other, op);
            if (is_indexed || gives_same_extreme(op, other)) {
                share(kernel, is_indexed ? other : op, is_indexed ? op : other, is_indexed);
                has_shared = true;
                break;
            }
        }
        VEC_PUSH(backend->arena, earlier, op);
    }
    if (has_shared) {
        apply_replacements(kernel->body);
        remove_dead_code(kernel);
    }
}
