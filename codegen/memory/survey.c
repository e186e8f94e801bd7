// Needs: facts. Leaves: which arrays the kernel writes, which loads may be issued ahead of their place or
// are the last of several passes, and what the layouts of coalesced tiles have in common.
#include "codegen/memory/passes.h"
#include "codegen/memory/slice.h"
#include "ir/passes/patterns.h"

typedef struct Effects {
    uint64_t written;
    bool acquires;
} Effects;

static void add_effects(Effects *effects, const Op *op) {
    if (!is_memory_op(op))
        return;
    const MemoryAccess *memory = &op->memory;
    if (opcode_has(op->code, OP_WRITES))
        effects->written |= UINT64_C(1) << memory->array->index | memory->array->facts.overlaps;
    if (op->code == OP_ATOMIC && (memory->order == ORDER_ACQUIRE || memory->order == ORDER_ACQ_REL))
        effects->acquires = true;
}

static void mark_early_loads(Backend *backend) {
    Effects earlier = {0};
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        // All that a loop does may come before any of its loads.
        if (is_loop(op) && !enclosing_loop(backend, op))
            FOR_EACH_NESTED_OP (inner, op->regions[0])
                add_effects(&earlier, inner);
        if (reads_tile(op))
            info_of(backend, result(op, 0))->is_early =
                !earlier.acquires && !(earlier.written >> op->memory.array->index & 1);
        add_effects(&earlier, op);
    }
    backend->survey.written_arrays = earlier.written;
    backend->survey.acquires = earlier.acquires;
}

void list_global_accesses(Backend *backend) {
    backend->survey.global_accesses.count = 0;
    const int *uses = count_uses(backend->kernel);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (is_memory_op(op) && (op->code == OP_ATOMIC || is_written(backend, op->memory.array)))
            VEC_PUSH(backend->arena, &backend->survey.global_accesses, op);
        if (op->code == OP_ATOMIC && op->results.count)
            info_of(backend, result(op, 0))->is_used = uses[result(op, 0)->id];
    }
}

static bool differs_in_every_block(Backend *backend, const Op *load) {
    unsigned axes = slice_of(backend, backend->kernel->body, load).block_axes;
    for (int axis = 0; axis < AXES; axis++)
        if (!(axes >> axis & 1) && !has_one_block(backend, axis))
            return false;
    return true;
}

// A row that is too long for a tile is gone over in one loop after another.
static void mark_last_reads(Backend *backend) {
    const Op *first_loop[MAX_ARRAYS] = {0}, *last_loop[MAX_ARRAYS] = {0};
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (op->code == OP_MMA)
            return;
        if (op->code != OP_LOAD || !enclosing_loop(backend, op))
            continue;
        int array = op->memory.array->index;
        last_loop[array] = enclosing_loop(backend, op);
        first_loop[array] = first_loop[array] ? first_loop[array] : last_loop[array];
    }
    for (int array = 0; array < backend->kernel->arrays.count; array++) {
        if (first_loop[array] == last_loop[array])
            continue;
        FOR_EACH_OP (op, last_loop[array]->regions[0])
            if (op->code == OP_LOAD && op->memory.array->index == array &&
                differs_in_every_block(backend, op))
                backend->survey.rereads = info_of(backend, result(op, 0))->is_last_read = true;
    }
}

// Tiles of one size tend to meet in elementwise operations, so giving them one vector width saves
// conversions.
static void choose_vector_widths(Backend *backend) {
    for (int size = 0; size <= MAX_TILE_BITS; size++)
        backend->survey.vector_bits[size] = log2_of(VECTOR_BYTES);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (!is_memory_op(op) || op->code == OP_ATOMIC)
            continue;
        Access access = describe_access(op);
        int *bits = &backend->survey.vector_bits[element_bits(access.type)];
        if (access.is_box && access.has_unit_stride)
            *bits = min_int(*bits, max_register_vector_bits(&access));
    }
}

static void find_folded_bits(Backend *backend) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        for (int i = 0; i < op->results.count && is_loop(op); i++)
            backend->survey.carried_sizes |= (uint32_t)type_size(result(op, i)->type);
        if (op->code != OP_REDUCE && op->code != OP_SCAN)
            continue;
        int size = element_bits(operand(op, 0)->type);
        backend->survey.folded_bits[size] |= linear_reach(folded_bits(op));
        if (enclosing_loop(backend, op)) {
            backend->survey.folded_in_loops[size] |= linear_reach(folded_bits(op));
            backend->survey.scans_in_loops |= op->code == OP_SCAN;
        }
    }
}

static bool repeats_rows(Backend *backend) {
    bool *is_data = ARENA_ARRAY(backend->arena, bool, backend->kernel->value_count);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        bool from_data = reads_tile(op);
        for (int i = 0; i < op->operands.count; i++)
            from_data |= operand(op, i) && operand(op, i)->type.rank && is_data[operand(op, i)->id];
        for (int i = 0; i < op->results.count; i++)
            is_data[result(op, i)->id] = from_data;
        if (op->code == OP_BROADCAST && from_data && linear_contiguous(view_source(op), 1) > LANE_BITS)
            return true;
    }
    return false;
}

static bool data_steers(Backend *backend) {
    Slice control = new_slice(backend, backend->kernel->body);
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (op->code == OP_YIELD)
            slice_add_place(&control, op);
    return control.is_blocked;
}

void survey_memory(Backend *backend) {
    mark_early_loads(backend);
    list_global_accesses(backend);
    mark_last_reads(backend);
    choose_vector_widths(backend);
    find_folded_bits(backend);
    backend->survey.repeats_rows = repeats_rows(backend);
    backend->survey.data_steers = data_steers(backend);
}
