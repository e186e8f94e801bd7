// Lets the interior tiles of a loop skip their masks. Where a mask compares index tiles, a test on the least
// and greatest indices shows whether it keeps every element, and the mask is only built when that fails.
// Needs: simplified IR and valid facts. Leaves: no valid facts.
#include "ir/passes/common_code.h"
#include "ir/passes/masks/mask_test.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

// Below this, a thread has so few elements that the test costs as much as the mask.
enum { MIN_GUARDED_ELEMENTS = 1024 };

typedef struct Guarder {
    Kernel *kernel;
    int *use_counts; // by id, for the values that were there at the start
    Op **guards;     // likewise: the `if` that a `where` has become
    bool *is_factor; // likewise: it goes into a product as it is
    int old_value_count;
    ValueMap copies; // empty between uses
} Guarder;

// Copies the tile operations behind `value`, so that they run only where the cursor is. `MaskTest` has seen
// that they are few and cheap.
static Value *copy_tiles(Guarder *guarder, const Cursor *cursor, Value *value, ValueList *copied) {
    if (!value->type.rank || mapped_value(&guarder->copies, value) != value)
        return mapped_value(&guarder->copies, value);
    for (int i = 0; i < value->op->operands.count; i++)
        copy_tiles(guarder, cursor, operand(value->op, i), copied);
    VEC_PUSH(kernel_arena(guarder->kernel), copied, value);
    return result(clone_op(cursor, value->op, &guarder->copies), 0);
}

// Moves `op` to the end of the branch for edge tiles, together with its mask.
static void sink(Guarder *guarder, Op *op, int mask_index, const Op *guard) {
    Cursor edge = {guarder->kernel, guard->regions[1], guard->regions[1]->last, op->pos};
    ValueList copied = {0};
    op->operands.items[mask_index] = copy_tiles(guarder, &edge, operand(op, mask_index), &copied);
    for (int i = 0; i < copied.count; i++)
        map_value(guarder->kernel, &guarder->copies, copied.items[i], NULL);
    place_op(&edge, op);
}

// An `if` whose branches both yield `kept`, or nothing when that is NULL.
static Op *insert_guard(const Cursor *cursor, Value *test, Value *kept) {
    Op *guard = insert_op(cursor, OP_IF, 1, &test);
    for (int r = 0; r < 2; r++) {
        Cursor inside = {cursor->kernel, add_region(cursor->kernel, guard), NULL, cursor->pos};
        insert_op(&inside, OP_YIELD, kept != NULL, &kept);
    }
    if (kept)
        add_result(cursor->kernel, guard, kept->type);
    return guard;
}

// The guard of an earlier `where` that feeds only this one, and can take it in.
static Op *joinable_guard(const Guarder *guarder, const Op *where, const Value *kept) {
    Op *guard = kept->id < guarder->old_value_count ? guarder->guards[kept->id] : NULL;
    return guard && guard->parent == where->parent && guarder->use_counts[kept->id] == 1 ? guard : NULL;
}

static void guard_where(Guarder *guarder, Op *where) {
    // Of the two choices, a splat is most likely the filler.
    int kept_index = splat_source(operand(where, 1)) && !splat_source(operand(where, 2)) ? 2 : 1;
    Cursor cursor = cursor_before(guarder->kernel, where);
    Value *test = insert_mask_test(&cursor, operand(where, 0), kept_index == 1);
    if (!test)
        return;
    Value *masked = result(where, 0);
    Op *guard = joinable_guard(guarder, where, operand(where, kept_index));
    if (guard) {
        guard->operands.items[0] = insert_binary(&cursor, OP_AND, operand(guard, 0), test);
        place_op(&cursor, guard);
    } else {
        guard = insert_guard(&cursor, test, operand(where, kept_index));
    }
    // The old result will stand for the guard's, so the `where` gets a new one.
    Value **edge_value = &guard->regions[1]->last->operands.items[0];
    where->operands.items[kept_index] = *edge_value;
    where->results.count = 0;
    *edge_value = add_result(guarder->kernel, where, masked->type);
    (*edge_value)->name = masked->name;
    sink(guarder, where, 0, guard);
    replace_value(masked, result(guard, 0));
    if (masked->id < guarder->old_value_count)
        guarder->guards[masked->id] = guard;
}

static void guard_store(Guarder *guarder, Op *store) {
    Cursor cursor = cursor_before(guarder->kernel, store);
    Value *test = insert_mask_test(&cursor, operand(store, MEMORY_MASK), true);
    if (!test)
        return;
    const Op *guard = insert_guard(&cursor, test, NULL);
    Cursor interior = cursor_before(guarder->kernel, guard->regions[0]->last);
    clone_op(&interior, store, &guarder->copies)->operands.items[MEMORY_MASK] = NULL;
    sink(guarder, store, MEMORY_MASK, guard);
}

// The load itself stays outside the branches, where it can be pipelined, and its mask becomes a `where`.
static void guard_load(Guarder *guarder, Op *load) {
    Cursor cursor = cursor_after(guarder->kernel, load);
    Value *mask = operand(load, MEMORY_MASK), *pad = operand(load, MEMORY_OTHER), *masked = result(load, 0);
    // A factor is better masked where it lands than brought to registers.
    if (guarder->is_factor[masked->id] || !insert_mask_test(&cursor, mask, true))
        return;
    load->operands.items[MEMORY_MASK] = NULL;
    load->results.count = 0;
    Value *whole = add_result(guarder->kernel, load, masked->type);
    pad = insert_splat(&cursor, pad ? pad : insert_constant(&cursor, masked->type.dtype, 0), masked->type);
    Value *chosen = insert_value(&cursor, OP_WHERE, masked->type, 3, (Value *[]){mask, whole, pad});
    replace_value(masked, chosen);
    guard_where(guarder, chosen->op);
}

static void guard_op(Guarder *guarder, Op *op) {
    bool is_box = op->code == OP_LOAD || op->code == OP_STORE;
    const Value *mask = op->code == OP_WHERE ? operand(op, 0) : is_box ? operand(op, MEMORY_MASK) : NULL;
    if (!mask || type_size(mask->type) < MIN_GUARDED_ELEMENTS)
        return;
    if (op->code == OP_LOAD)
        guard_load(guarder, op);
    else if (op->code == OP_STORE)
        guard_store(guarder, op);
    else if (!dtype_is(result(op, 0)->type.dtype, KIND_BOOL))
        guard_where(guarder, op);
}

static void guard_region(Guarder *guarder, const Region *region, bool in_loop) {
    for (Op *op = region->first, *next; op; op = next) {
        next = op->next;
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            guard_region(guarder, op->regions[r], in_loop || is_loop(op));
        if (in_loop)
            guard_op(guarder, op);
    }
}

static bool *find_factors(Kernel *kernel) {
    bool *is_factor = ARENA_ARRAY(kernel_arena(kernel), bool, kernel->value_count);
    FOR_EACH_NESTED_OP (op, kernel->body) {
        for (int side = 0; side < 2 && op->code == OP_MMA; side++)
            is_factor[behind_views(operand(op, side))->id] = true;
    }
    return is_factor;
}

void guard_masks(Kernel *kernel) {
    Guarder guarder = {.kernel = kernel,
                       .use_counts = count_uses(kernel),
                       .guards = ARENA_ARRAY(kernel_arena(kernel), Op *, kernel->value_count),
                       .is_factor = find_factors(kernel),
                       .old_value_count = kernel->value_count};
    guard_region(&guarder, kernel->body, false);
    apply_replacements(kernel->body);
    // Otherwise the copies of the masks would be merged with their originals again.
    remove_dead_code(kernel);
}
