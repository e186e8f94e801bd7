#include "codegen/memory/chains.h"

#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "ir/passes/passes.h"

enum {
    MAX_PARTS = 8,
    PART_REGISTERS = 16, // for each value of a chain that holds several beside the sums
    // One or two exact functions, as in GELU or SiLU, fit beside this many sums.
    CROWDING_SUMS = 128,
    CROWDING_FUNCTIONS = 3,
};

static bool can_take_tma(Backend *backend, const Op *load) {
    return load && load->code == OP_LOAD && load->memory.array->facts.mappable &&
           describe_access(load).alignment == VECTOR_BYTES && info_of(backend, result(load, 0))->is_early &&
           load->memory.copy == HINT_AUTO;
}

int lendable_slot_bytes(Backend *backend, const Op *product) {
    // With two teams, the slots are the other's as soon as the loop ends.
    if (backend->plan.teams > 1 || backend->kernel->hints.copy)
        return 0;
    int largest = 0;
    FOR_EACH_OP (op, enclosing_loop(backend, product)->regions[0]) {
        for (int i = 0; i < 2 && is_mma_with(op, MMA_WGMMA); i++) {
            const Value *tile = look_through_views(operand(op, i), NULL);
            if (can_take_tma(backend, tile->op) && tile->op->parent == op->parent)
                largest = max_int(largest, share_of(type_bytes(tile->type), info_of(backend, tile)->needed));
        }
    }
    return largest ? 1 << log2_of((uint64_t)largest) : 0;
}

static bool is_operand(const Kernel *kernel, const Value *tile) {
    FOR_EACH_NESTED_OP (op, kernel->body)
        for (int i = 0; i < 2 && is_machine(op, MACHINE_MMA); i++)
            if (look_through_views(operand(op, i), NULL) == tile)
                return true;
    return false;
}

int place_in_chain(const Chain *chain, const Value *value) {
    for (int i = 0; value && i < chain->ops.count; i++)
        if (value->op == chain->ops.items[i])
            return i;
    return -1;
}

// The chain of `load` alone. It has no operations if the load cannot be divided.
static Chain start_at_load(Backend *backend, Op *load, int axis, int slot_bytes) {
    if (!can_take_tma(backend, load) || type_bytes(result(load, 0)->type) <= MAX_AUXILIARY_BYTES)
        return (Chain){0};
    const Value *tile = result(load, 0);
    int columns = tile->type.shape[axis];
    bool ends_early = kept_prefix(load).axis && !operand(load, MEMORY_OTHER);
    Prefix wanted = ends_early ? kept_prefix(load) : info_of(backend, tile)->needed;
    bool is_cut = wanted.axis && wanted.axis == linear_reach(axis_bits(tile->type, axis)) &&
                  wanted.count % WIDTH_STEP == 0;
    Chain chain = {backend,
                   .slot_bytes = slot_bytes,
                   .axis = axis,
                   .widest = slot_bytes / (type_bytes(tile->type) / columns),
                   .wanted = is_cut ? wanted.count : columns,
                   .is_cut = is_cut && ends_early};
    if (chain.widest >= max_int(WIDTH_STEP, columns / MAX_PARTS) && !operand(load, MEMORY_MASK) &&
        !is_operand(backend->kernel, tile) && may_use(backend, ALLOW_STAGING))
        VEC_PUSH(backend->arena, &chain.ops, load);
    return chain;
}

static bool follows_from(const Chain *chain, const Op *op, int first_operand) {
    for (int i = first_operand; i < op->operands.count; i++)
        if (place_in_chain(chain, operand(op, i)) >= 0)
            return true;
    return false;
}

static bool is_same_box(const Op *a, const Op *b) {
    for (int axis = 0; a->memory.array == b->memory.array && axis < a->memory.array->rank; axis++)
        if (axis_operand(a, axis, AXIS_INDEX) != axis_operand(b, axis, AXIS_INDEX))
            return false;
    return a->memory.array == b->memory.array;
}

// Whether the parts of `op` can take turns with those of the chain's accesses, or else go before them all.
static bool commutes_with(const Chain *chain, const Op *op, bool joins) {
    for (int i = 0; i < chain->ops.count; i++) {
        const Op *other = chain->ops.items[i];
        if (is_memory_op(other) && (op->code == OP_STORE || other->code == OP_STORE) &&
            arrays_may_overlap(op->memory.array, other->memory.array) && !(joins && is_same_box(op, other)))
            return false;
    }
    return true;
}

static bool can_join(Chain *chain, Op *access) {
    Type type = accessed_type(access), own = accessed_type(chain->ops.items[0]);
    own.dtype = type.dtype;
    if (!same_type(type, own) || operand(access, MEMORY_MASK) || follows_from(chain, access, MEMORY_OTHER) ||
        !commutes_with(chain, access, true))
        return false;
    if (access->code == OP_STORE) {
        Prefix kept = kept_prefix(access);
        return follows_from(chain, access, MEMORY_VALUE) &&
               (!axis_operand(access, chain->axis, AXIS_UPPER) ||
                (kept.axis == linear_reach(axis_bits(type, chain->axis)) && kept.count == chain->wanted));
    }
    Chain other = start_at_load(chain->backend, access, chain->axis, chain->slot_bytes);
    if (!other.ops.count || other.wanted != chain->wanted || other.is_cut != chain->is_cut)
        return false;
    chain->widest = min_int(chain->widest, other.widest);
    return true;
}

// Indices are left whole, with their facts.
static bool computes(const Op *op, Type shape) {
    return opcode_has(op->code, OP_ELEMENTWISE) && same_shape(result(op, 0)->type, shape) &&
           (op->code == OP_RANDOM_BITS || !dtype_is(result(op, 0)->type.dtype, KIND_INTEGER));
}

// If it takes no further access, it stops short of results that are packed, which can no longer be pinned.
static Chain extended(Chain chain, bool takes_accesses) {
    Op *op = chain.ops.items[0];
    Type type = accessed_type(op);
    chain.ops = (OpList){0};
    VEC_PUSH(chain.backend->arena, &chain.ops, op);
    for (op = op->next; op->code != OP_YIELD && !op->regions[0] && chain.ops.count < MAX_CHAIN;
         op = op->next) {
        bool joins = false;
        if (op->code == OP_LOAD || op->code == OP_STORE) {
            joins = takes_accesses && can_join(&chain, op);
        } else if (opcode_has(op->code, OP_ELEMENTWISE) &&
                   (follows_from(&chain, op, 0) || (chain.is_long && computes(op, type)))) {
            DType dtype = result(op, 0)->type.dtype;
            joins = takes_accesses || dtype == DTYPE_BOOL || dtype_bytes(dtype) == 4;
        }
        bool can_pass = is_memory_op(op)
                            ? takes_accesses && reads_tile(op) && commutes_with(&chain, op, false)
                            : !takes_accesses || !opcode_has(op->code, OP_OBSERVED);
        if (joins)
            VEC_PUSH(chain.backend->arena, &chain.ops, op);
        else if (!can_pass || follows_from(&chain, op, 0))
            break;
    }
    chain.end = cursor_before(chain.backend->kernel, op);
    return chain;
}

// What the operations after the chain need of it, in bytes for each element.
static int bytes_left(const Chain *chain) {
    const int *uses = count_uses(chain->backend->kernel);
    int bytes = 0;
    for (int i = 0; i < chain->ops.count; i++) {
        const Value *value = chain->ops.items[i]->results.count ? result(chain->ops.items[i], 0) : NULL;
        int outside = value ? uses[value->id] : 0;
        for (int later = i + 1; value && later < chain->ops.count; later++)
            for (int j = 0; j < chain->ops.items[later]->operands.count; j++)
                outside -= operand(chain->ops.items[later], j) == value;
        bytes += outside ? dtype_bytes(value->type.dtype) : 0;
    }
    return bytes;
}

// Whether its arithmetic needs more registers than are left beside the sums. NVVM would do each step for all
// elements before the next.
static bool is_long(Chain start) {
    start.is_long = true;
    OpList ops = extended(start, true).ops;
    int exact_functions = 0;
    for (int i = 0; i < ops.count; i++) {
        if (ops.items[i]->code == OP_RANDOM_BITS)
            return true;
        exact_functions += opcode_has(ops.items[i]->code, OP_COSTLY);
    }
    return exact_functions >= CROWDING_FUNCTIONS && !start.backend->kernel->fast_math;
}

// One load that is combined with the sums leaves its result in their registers, so its parts can be wide.
// Anything more would need registers for whole tiles, unless all the loads and stores go in narrow parts.
static Chain choose_chain(Chain start) {
    Chain lone = extended(start, false), full = extended(start, true);
    int accesses = 0;
    for (int i = 0; i < full.ops.count; i++)
        accesses += is_memory_op(full.ops.items[i]);
    bool ends_in_store = full.ops.items[full.ops.count - 1]->code == OP_STORE;
    if (!start.is_long && accesses == 1)
        return lone;
    Type type = accessed_type(start.ops.items[0]);
    int rows = type_size(type) / type.shape[start.axis],
        narrowest = max_int(WIDTH_STEP, type.shape[start.axis] / MAX_PARTS);
    if (start.is_long || accesses > 2 || !ends_in_store)
        full.widest = min_int(full.widest,
                              max_int(narrowest, PART_REGISTERS * team_threads(start.backend->team) / rows));
    if (start.is_long)
        lone.widest = full.widest;
    return bytes_left(&full) > 4 ? lone : full;
}

Chain find_chain(Backend *backend, Op *op, const Op *product, int slot_bytes) {
    const MmaPlan *plan = machine_of(product)->mma;
    Type type = result(product, 0)->type;
    // Along the instruction's columns, each thread has a share of every part of the sums.
    int axis = type.rank - 1 - is_swapped(plan);
    bool is_crowded = register_count(&plan->acc) >= CROWDING_SUMS && plan->column_bits == plan->columns.count;
    Chain start = {0};
    if (op->code == OP_LOAD)
        start = start_at_load(
            backend, op, same_shape(accessed_type(op), type) ? axis : describe_access(op).axis, slot_bytes);
    if (is_crowded && computes(op, type)) {
        start = (Chain){backend, .slot_bytes = slot_bytes, .axis = axis, .widest = type.shape[axis],
                        .wanted = plan->used_columns};
        VEC_PUSH(backend->arena, &start.ops, op);
    }
    if (!start.ops.count)
        return start;
    start.is_long = is_crowded && same_shape(accessed_type(op), type) && is_long(start);
    return start.is_long || op->code == OP_LOAD ? choose_chain(start) : (Chain){0};
}
