#include "codegen/memory/slice.h"

#include "codegen/machine/build_ir.h"
#include "codegen/memory/transfer.h"
#include "ir/passes/patterns.h"

Slice new_slice(Backend *backend, const Region *scope) {
    return (Slice){.backend = backend, .scope = scope};
}

bool slice_has(const Slice *slice, const Value *value) {
    return is_mapped(&slice->members, value);
}

static bool enters(const Slice *slice, const Op *control) {
    for (int i = 0; i < slice->controls.count; i++)
        if (slice->controls.items[i] == control)
            return true;
    return false;
}

static void mark(Slice *slice, Value *value) {
    if (!value || slice_has(slice, value) || !region_contains(slice->scope, defining_region(value)))
        return;
    map_value(slice->backend->kernel, &slice->members, value, value);
    VEC_PUSH(slice->backend->arena, &slice->unvisited, value);
}

static void mark_region(Slice *slice, const Region *region) {
    for (; region != slice->scope && !enters(slice, region->owner); region = region->owner->parent) {
        const Op *control = region->owner;
        if (!is_control(control))
            continue;
        VEC_PUSH(slice->backend->arena, &slice->controls, control);
        for (int i = 0; i < (control->code == OP_IF ? 1 : leading_operands(control)); i++)
            mark(slice, operand(control, i));
        if (control->code == OP_LOOP)
            mark(slice, operand(control->regions[0]->last, 0));
    }
}

static void visit_argument(Slice *slice, const Value *argument) {
    const Op *loop = argument->region->owner;
    int carried = argument->index - leading_arguments(loop);
    if (!is_control(loop) || carried < 0)
        return;
    if (argument->region == slice->scope) {
        slice->is_blocked = true;
        return;
    }
    mark(slice, carried_value(loop, carried).initial);
    mark(slice, carried_value(loop, carried).yielded);
}

static bool can_repeat(Slice *slice, const Op *op) {
    if (reads_tile(op)) {
        const ValueInfo *info = info_of(slice->backend, result(op, 0));
        // Two readings of memory that another block may write could differ.
        return info->is_early && !info->transfer && !is_written(slice->backend, op->memory.array);
    }
    return machine_has(op, IS_PURE) || !opcode_has(op->code, OP_READS | OP_WRITES | OP_OBSERVED);
}

static void visit_result(Slice *slice, const Value *value) {
    const Op *op = value->op;
    if (op->code == OP_IF) {
        mark_region(slice, op->regions[0]);
        mark(slice, operand(op->regions[0]->last, value->index));
        mark(slice, operand(op->regions[1]->last, value->index));
    } else if (is_control(op)) {
        mark(slice, carried_value(op, value->index).argument);
    } else if (!can_repeat(slice, op)) {
        slice->is_blocked = true;
    } else {
        slice->uses_place |= machine_has(op, IS_PURE);
        slice->has_loads |= reads_tile(op);
        if (op->code == OP_BID)
            slice->block_axes |= 1u << op->axis;
        for (int i = 0; i < op->operands.count; i++)
            mark(slice, operand(op, i));
        for (const Op *inner = op->regions[0] ? op->regions[0]->first : NULL; inner;
             inner = next_nested_op(inner, op->regions[0]))
            for (int i = 0; i < inner->operands.count; i++)
                if (!region_contains(op->regions[0], defining_region(operand(inner, i))))
                    mark(slice, operand(inner, i));
    }
}

static void close_slice(Slice *slice) {
    while (slice->unvisited.count) {
        const Value *value = slice->unvisited.items[--slice->unvisited.count];
        slice->has_tiles |= type_size(value->type) > 1;
        mark_region(slice, defining_region(value));
        if (value->op)
            visit_result(slice, value);
        else
            visit_argument(slice, value);
    }
}

void slice_add_place(Slice *slice, const Op *op) {
    mark_region(slice, op->parent);
    close_slice(slice);
}

void slice_add_inputs(Slice *slice, const Op *op) {
    for (int i = 0; i < op->operands.count; i++)
        mark(slice, operand(op, i));
    const Transfer *transfer = transfer_of(slice->backend, op);
    for (int i = 0; transfer && i < transfer->corners.count; i++)
        mark(slice, transfer->corners.items[i]);
    slice_add_place(slice, op);
}

Slice slice_of(Backend *backend, const Region *scope, const Op *op) {
    Slice slice = new_slice(backend, scope);
    slice_add_inputs(&slice, op);
    return slice;
}

typedef struct Cloner {
    const Slice *slice;
    ValueMap *map;
    SliceVisitor *visit;
    void *context;
} Cloner;

static void clone_region(const Cloner *cloner, const Region *region, const Cursor *cursor);

static bool needs_result(const Slice *slice, const Op *control, int index) {
    if (control->code == OP_IF)
        return slice_has(slice, result(control, index));
    return slice_has(slice, carried_value(control, index).argument);
}

static void map_to_twin(const Cloner *cloner, const Value *original, Value *twin) {
    twin->name = original->name;
    twin->facts = original->facts;
    map_value(cloner->slice->backend->kernel, cloner->map, original, twin);
}

// Copies an `if` or a loop with only the results that the slice needs.
static void clone_control(const Cloner *cloner, const Op *op, const Cursor *cursor) {
    Kernel *kernel = cursor->kernel;
    Op *copy = insert_op(cursor, op->code, 0, NULL);
    copy->pos = op->pos;
    int first_initial = op->code == OP_IF ? 1 : leading_operands(op);
    for (int i = 0; i < op->operands.count; i++)
        if (i < first_initial || needs_result(cloner->slice, op, i - first_initial))
            add_operand(kernel, copy, mapped_value(cloner->map, operand(op, i)));
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++) {
        const Region *region = op->regions[r];
        Cursor inside = open_region(kernel, copy);
        for (int i = 0; i < region->arguments.count; i++) {
            const Value *argument = region->arguments.items[i];
            if (i < leading_arguments(op) || slice_has(cloner->slice, argument))
                map_to_twin(cloner, argument, add_argument(kernel, inside.region, argument->type));
        }
        clone_region(cloner, region, &inside);
        for (int i = 0; i < region->last->operands.count; i++)
            if (i < leading_yields(op) || needs_result(cloner->slice, op, i - leading_yields(op)))
                add_operand(kernel, inside.before, mapped_value(cloner->map, operand(region->last, i)));
    }
    for (int i = 0; i < op->results.count; i++)
        if (needs_result(cloner->slice, op, i))
            map_to_twin(cloner, result(op, i), add_result(kernel, copy, result(op, i)->type));
}

static void clone_region(const Cloner *cloner, const Region *region, const Cursor *cursor) {
    FOR_EACH_OP (op, region) {
        bool is_needed = false;
        for (int i = 0; i < op->results.count; i++)
            is_needed |= slice_has(cloner->slice, result(op, i));
        if (is_control(op) && enters(cloner->slice, op))
            clone_control(cloner, op, cursor);
        else if (is_needed)
            clone_op(cursor, op, cloner->map);
        else if (cloner->visit)
            cloner->visit(cloner->context, op, cursor, cloner->map);
    }
}

void clone_slice(const Slice *slice, const Cursor *cursor, ValueMap *map, SliceVisitor *visit,
                 void *context) {
    clone_region(&(Cloner){slice, map, visit, context}, slice->scope, cursor);
}
