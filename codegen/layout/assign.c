// Needs: the final schedule. Leaves: a layout for every tile, and each operand with the threads that its
// user needs. A tile that is cheap is rematerialized in the other layout, and the rest are converted.
#include "codegen/algebra/banks.h"
#include "codegen/layout/infer.h"
#include "codegen/layout/passes.h"
#include "codegen/machine/build_ir.h"
#include "ir/passes/passes.h"

enum {
    MAX_INDEX_DEPTH = 24,
    MAX_REREAD_DEPTH = 5, // a read, its mask, a cast and two views
    MAX_THREAD_ELEMENTS = 256,
    // Elements computed by one thread, summed over all operations. NVRTC takes about a minute for this many.
    MAX_CODE_SIZE = 1 << 18,
    // A conversion writes and reads each word, and waits for a barrier.
    CONVERSION_CYCLES_PER_WORD = 3,
};

// How a tile could be made again.
typedef struct Recipe {
    int depth;    // of the operations, or 0 if it cannot
    bool rereads; // they start from a read of shared memory, and not only from indices
} Recipe;

typedef struct Need {
    Op *op;
    int index; // of the operand
    Layout layout;
} Need;

typedef VEC(Need) Needs;

typedef struct Assigner {
    Backend *backend;
    Recipe *recipes;     // by id
    ValueList *variants; // by id: the same tile in other layouts
} Assigner;

static Recipe find_recipe(const Assigner *assigner, const Op *op) {
    if (is_machine(op, MACHINE_READ))
        return (Recipe){1, true};
    if (!opcode_has(op->code, OP_ELEMENTWISE) && !is_view(op) && op->code != OP_CAT && op->code != OP_ARANGE)
        return (Recipe){0};
    if (op->code == OP_RANDOM_BITS) // dearer than any conversion
        return (Recipe){0};
    int depth = 1, reread_depth = 0;
    for (int i = 0; i < op->operands.count; i++) {
        Recipe input = assigner->recipes[operand(op, i)->id];
        if ((type_size(operand(op, i)->type) > 1 && !input.depth) || (input.rereads && reread_depth))
            return (Recipe){0};
        depth = max_int(depth, 1 + input.depth);
        reread_depth = input.rereads ? 1 + input.depth : reread_depth;
    }
    if (!reread_depth)
        return (Recipe){depth <= MAX_INDEX_DEPTH ? depth : 0, false};
    bool is_cheap = reread_depth <= MAX_REREAD_DEPTH && !opcode_has(op->code, OP_COSTLY);
    return (Recipe){is_cheap ? reread_depth : 0, is_cheap};
}

// The tile was placed for its first reader, so the lanes of another may collide.
static bool can_reread(const Op *read, const Layout *layout) {
    int bytes = dtype_bytes(result(read, 0)->type.dtype),
        words = max_int(4, bytes * register_count(layout) / 4);
    return layout_cycles(layout, swizzled_offsets(&machine_of(read)->tile), bytes) <=
           CONVERSION_CYCLES_PER_WORD * words;
}

// The bytes that a cast adds to each element.
static int growth(const Op *op) {
    return op && op->code == OP_CAST
               ? dtype_bytes(result(op, 0)->type.dtype) - dtype_bytes(operand(op, 0)->type.dtype)
               : 0;
}

static bool is_worth_rematerializing(const Assigner *assigner, const Value *value, const Layout *layout) {
    if (is_machine(value->op, MACHINE_READ))
        return can_reread(value->op, layout);
    // What is broadcast or widened is smaller, and what is reshaped may be wanted so in its other shapes too.
    bool is_reshaped = is_defined_by(value, OP_RESHAPE) && !is_view(operand(value->op, 0)->op);
    return assigner->recipes[value->id].depth || is_defined_by(value, OP_BROADCAST) ||
           growth(value->op) > 0 || is_reshaped;
}

// Among `variants`, one that came through a buffer from which the tile can also be read in `layout`.
static const Value *find_exchanged(Backend *backend, const ValueList *variants, const Layout *layout) {
    for (int i = 0; i < variants->count; i++) {
        const Op *read = variants->items[i]->op;
        if (exchanged_by(read, MACHINE_READ) && can_reread(read, layout) &&
            !crosses_blocks(layout_of(backend, result(read, 0)), layout, team_of(backend, read->parent)))
            return variants->items[i];
    }
    return NULL;
}

static Value *in_layout(Assigner *assigner, Value *value, const Layout *layout, SourcePos user);

// Repeats the operation that defines `value`. Its operands are as they were before this pass, or twins of
// those.
static Value *rematerialize(Assigner *assigner, const Value *value, const Layout *layout, SourcePos user) {
    Backend *backend = assigner->backend;
    Op *op = value->op;
    Layout source = is_view(op) || op->code == OP_CAT ? relabel_layout(*layout, view_source(op)) : *layout;
    Cursor cursor = cursor_after(backend->kernel, op);
    Op *copy = clone_op(&cursor, op, &(ValueMap){0});
    for (int i = 0; i < copy->operands.count && op->code != OP_MACHINE; i++)
        copy->operands.items[i] = in_layout(assigner, operand(op, i), &source, user);
    set_layout(backend, result(copy, 0), *layout);
    return result(copy, 0);
}

static Value *in_layout(Assigner *assigner, Value *value, const Layout *layout, SourcePos user) {
    Backend *backend = assigner->backend;
    ValueInfo *info = info_of(backend, value);
    if (info->original)
        value = info->original;
    if (same_threads(layout_of(backend, value), layout))
        return value;
    ValueList *variants = &assigner->variants[value->id];
    for (int i = 0; i < variants->count; i++)
        if (same_threads(layout_of(backend, variants->items[i]), layout))
            return variants->items[i];
    const Value *exchanged = find_exchanged(backend, variants, layout);
    Value *variant;
    if (exchanged) {
        variant = rematerialize(assigner, exchanged, layout, user);
        variant->facts = value->facts;
    } else if (is_worth_rematerializing(assigner, value, layout)) {
        variant = rematerialize(assigner, value, layout, user);
    } else {
        Cursor cursor = value->op ? cursor_after(backend->kernel, value->op)
                                  : cursor_at_start(backend->kernel, value->region);
        cursor.pos = user;
        variant = convert_layout(backend, &cursor, value, layout);
        variant->facts = value->facts;
    }
    info_of(backend, variant)->original = value;
    VEC_PUSH(backend->arena, variants, variant);
    return variant;
}

static void check_sizes(Backend *backend) {
    int code_size = 0;
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        for (int i = 0; i < op->results.count; i++) {
            int elements = register_count(layout_of(backend, result(op, i)));
            if (elements > MAX_THREAD_ELEMENTS) {
                refuse(backend, op->pos,
                       "a tile of type %s does not fit the GPU: each of its %d threads would hold %d "
                       "elements, and the limit is %d; use smaller tiles",
                       type_name(backend->arena, result(op, i)->type),
                       team_threads(team_of(backend, op->parent)), elements, MAX_THREAD_ELEMENTS);
                return;
            }
            code_size += is_view(op) || op->code == OP_EXTRACT ? 0 : elements;
        }
        if (code_size > MAX_CODE_SIZE)
            report_fatal(
                backend->kernel->compilation, op->pos,
                "the kernel is too long for the GPU: by here a thread works on more than %d elements; use "
                "smaller "
                "tiles, or `for` in place of `unroll for`",
                MAX_CODE_SIZE);
    }
}

static Needs find_unmet_needs(Backend *backend, const Inference *inference) {
    Needs needs = {0};
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        for (int i = 0; i < op->operands.count; i++) {
            Need need = {.op = op, .index = i};
            if (needed_layout(inference, op, i, &need.layout) &&
                !same_threads(layout_of(backend, operand(op, i)), &need.layout))
                VEC_PUSH(backend->arena, &needs, need);
        }
    }
    return needs;
}

// If a tile would be converted only to be narrowed, it is narrowed where it lies, and fewer bytes move.
static bool narrow_before_converting(const Assigner *assigner, const Needs *needs) {
    Backend *backend = assigner->backend;
    int *others = ARENA_ARRAY(backend->arena, int, backend->kernel->value_count);
    for (int i = 0; i < needs->count; i++)
        others[operand(needs->items[i].op, needs->items[i].index)->id] += growth(needs->items[i].op) >= 0;
    bool changed = false;
    for (int i = 0; i < needs->count; i++) {
        const Need *need = &needs->items[i];
        const Value *wide = operand(need->op, need->index);
        if (growth(need->op) < 0 && !others[wide->id] &&
            !is_worth_rematerializing(assigner, wide, &need->layout)) {
            set_layout(backend, result(need->op, 0), *layout_of(backend, wide));
            changed = true;
        }
    }
    return changed;
}

void assign_layouts(Backend *backend) {
    Kernel *kernel = backend->kernel;
    const Inference *inference = infer_layouts(backend);
    check_sizes(backend);
    if (backend->refusal.message)
        return;
    Assigner assigner = {backend, ARENA_ARRAY(backend->arena, Recipe, kernel->value_count),
                         ARENA_ARRAY(backend->arena, ValueList, kernel->value_count)};
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (op->results.count == 1 && type_size(result(op, 0)->type) > 1)
            assigner.recipes[result(op, 0)->id] = find_recipe(&assigner, op);
    // What each operation needs is settled first, since that depends on its operands as they are now.
    Needs needs = find_unmet_needs(backend, inference);
    if (narrow_before_converting(&assigner, &needs))
        needs = find_unmet_needs(backend, inference);
    for (int i = 0; i < needs.count; i++) {
        const Need *need = &needs.items[i];
        Value **slot = &need->op->operands.items[need->index];
        *slot = in_layout(&assigner, *slot, &need->layout, need->op->pos);
    }
    remove_dead_code(kernel);
}
