// Removes what no effect depends on: operations, results of ifs and folds, and values carried round loops.
// Needs: nothing. Leaves: facts valid.
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"

typedef struct Liveness {
    Arena *arena;
    bool *live; // by id
    ValueList pending;
} Liveness;

static void mark(Liveness *liveness, Value *value) {
    if (!value || liveness->live[value->id])
        return;
    liveness->live[value->id] = true;
    VEC_PUSH(liveness->arena, &liveness->pending, value);
}

static void mark_list(Liveness *liveness, ValueList list, int count) {
    for (int i = 0; i < count; i++)
        mark(liveness, list.items[i]);
}

// Whether each result has operands, arguments and yields of its own, which can go with it.
static bool has_separable_results(const Op *op) {
    return op->regions[0] && op->code != OP_MACHINE;
}

// Marks what `op` needs whichever of its results are used.
static void mark_essentials(Liveness *liveness, const Op *op) {
    if (!has_separable_results(op) || op->code == OP_IF)
        mark_list(liveness, op->operands, op->operands.count);
    else if (op->code == OP_FOR)
        mark_list(liveness, op->operands, 3);
    else if (op->code == OP_LOOP)
        mark(liveness, operand(op->regions[0]->last, 0));
}

static bool has_own_effect(const Op *op) {
    return opcode_has(op->code, OP_WRITES | OP_OBSERVED);
}

// Returns whether the region has an effect.
static bool mark_effects(Liveness *liveness, const Region *region) {
    bool any = false;
    FOR_EACH_OP (op, region) {
        bool has_effect = has_own_effect(op);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            has_effect |= mark_effects(liveness, op->regions[r]);
        if (has_effect)
            mark_essentials(liveness, op);
        any |= has_effect;
    }
    if (!region->owner || !has_separable_results(region->owner))
        mark_list(liveness, region->last->operands, region->last->operands.count);
    return any;
}

static void mark_sources_of_result(Liveness *liveness, const Op *op, int index) {
    mark_essentials(liveness, op);
    if (is_loop(op)) {
        mark(liveness, carried_value(op, index).initial);
        mark(liveness, carried_value(op, index).yielded);
    } else if (has_separable_results(op)) {
        if (op->code != OP_IF)
            mark(liveness, operand(op, index));
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            mark(liveness, operand(op->regions[r]->last, index));
    }
}

// An argument is kept or dropped together with the result that it goes with.
static void mark_result_of_argument(Liveness *liveness, const Value *argument) {
    const Op *owner = argument->region->owner;
    int index = argument->index - (owner->code == OP_FOR);
    if (has_separable_results(owner) && index >= 0)
        mark(liveness, result(owner, index % owner->results.count));
}

// The last `groups` runs of `list` each have an item for every result of `op`. Drops those of dead results.
static void drop_dead_items(const Liveness *liveness, const Op *op, ValueList *list, int groups) {
    int count = op->results.count, first = list->count - groups * count, kept = first;
    for (int i = first; i < list->count; i++)
        if (liveness->live[result(op, (i - first) % count)->id])
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static void renumber(ValueList list) {
    for (int i = 0; i < list.count; i++)
        list.items[i]->index = i;
}

static void drop_dead_results(const Liveness *liveness, Op *op) {
    bool is_if = op->code == OP_IF;
    drop_dead_items(liveness, op, &op->operands, !is_if);
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++) {
        Region *region = op->regions[r];
        drop_dead_items(liveness, op, &region->arguments, is_if ? 0 : is_loop(op) ? 1 : 2);
        drop_dead_items(liveness, op, &region->last->operands, 1);
        renumber(region->arguments);
    }
    drop_dead_items(liveness, op, &op->results, 1);
    renumber(op->results);
}

// Returns whether the region has an effect.
static bool sweep(const Liveness *liveness, Region *region) {
    bool any = false;
    for (Op *op = region->first; op != region->last; op = op->next) {
        bool has_effect = has_own_effect(op), is_used = false;
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            has_effect |= sweep(liveness, op->regions[r]);
        for (int i = 0; i < op->results.count; i++)
            is_used |= liveness->live[result(op, i)->id];
        if (!has_effect && !is_used)
            remove_op(op);
        else if (has_separable_results(op))
            drop_dead_results(liveness, op);
        any |= has_effect;
    }
    return any;
}

void remove_dead_code(Kernel *kernel) {
    Arena *arena = kernel_arena(kernel);
    Liveness liveness = {.arena = arena, .live = ARENA_ARRAY(arena, bool, kernel->value_count)};
    mark_effects(&liveness, kernel->body);
    while (liveness.pending.count) {
        const Value *value = liveness.pending.items[--liveness.pending.count];
        if (value->op)
            mark_sources_of_result(&liveness, value->op, value->index);
        else if (value->region)
            mark_result_of_argument(&liveness, value);
    }
    sweep(&liveness, kernel->body);
}
