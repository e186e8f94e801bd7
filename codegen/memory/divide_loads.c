// Needs: the layouts of products. Leaves: the large tiles that are loaded around a loop of products, such as
// a residual, in parts that fit the loop's slots. The producer sends them as if they were further operands,
// so they take no shared memory of their own. The arithmetic on each part follows it at once, so they take
// few registers. Where an epilogue has several such tiles or several results, its stores go part by part as
// well.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/passes.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "ir/passes/passes.h"

enum { MAX_LOADS = 8, MAX_PARTS = 8, MAX_CHAIN = 48 };
enum { PART_REGISTERS = 16 }; // for each value of a chain that holds several beside the sums

// Loads of one shape, and the elementwise operations and the stores that follow from them.
typedef struct Chain {
    Backend *backend;
    OpList ops;  // the first is a load
    Cursor end;  // before the first other operation that needs one of them
    int axis;    // along which it is divided
    int widest;  // part
    int wanted;  // columns; the others are never seen
    bool is_cut; // or they lie beyond where the loads end
} Chain;

static bool can_take_tma(Backend *backend, const Op *load) {
    return load && load->code == OP_LOAD && load->memory.array->facts.mappable &&
           describe_access(load).alignment == VECTOR_BYTES && info_of(backend, result(load, 0))->is_early &&
           load->memory.copy == HINT_AUTO;
}

// The bytes of the largest operand that `loop` loads for a wgmma, rounded down to a power of two.
static int largest_operand(Backend *backend, const Op *loop) {
    int largest = 0;
    FOR_EACH_OP (op, loop->regions[0]) {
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

static int place_in_chain(const Chain *chain, const Value *value) {
    for (int i = 0; value && i < chain->ops.count; i++)
        if (value->op == chain->ops.items[i])
            return i;
    return -1;
}

// The chain of `load` alone. It has no operations if the load cannot be divided.
static Chain start_chain(Backend *backend, Op *load, int slot_bytes) {
    if (!can_take_tma(backend, load) || type_bytes(result(load, 0)->type) <= MAX_AUXILIARY_BYTES)
        return (Chain){0};
    const Value *tile = result(load, 0);
    int axis = describe_access(load).axis, columns = tile->type.shape[axis];
    bool ends_early = kept_prefix(load).axis && !operand(load, MEMORY_OTHER);
    Prefix wanted = ends_early ? kept_prefix(load) : info_of(backend, tile)->needed;
    bool is_cut = wanted.axis && wanted.axis == linear_reach(axis_bits(tile->type, axis)) &&
                  wanted.count % WIDTH_STEP == 0;
    Chain chain = {backend, .axis = axis, .widest = slot_bytes / (type_bytes(tile->type) / columns),
                   .wanted = is_cut ? wanted.count : columns, .is_cut = is_cut && ends_early};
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

static bool can_join(Chain *chain, Op *access, int slot_bytes) {
    Type type = accessed_type(access), own = accessed_type(chain->ops.items[0]);
    own.dtype = type.dtype;
    if (!same_type(type, own) || operand(access, MEMORY_MASK) || follows_from(chain, access, MEMORY_OTHER) ||
        describe_access(access).axis != chain->axis || !commutes_with(chain, access, true))
        return false;
    if (access->code == OP_STORE) {
        Prefix kept = kept_prefix(access);
        return follows_from(chain, access, MEMORY_VALUE) &&
               (!axis_operand(access, chain->axis, AXIS_UPPER) ||
                (kept.axis == linear_reach(axis_bits(type, chain->axis)) && kept.count == chain->wanted));
    }
    Chain other = start_chain(chain->backend, access, slot_bytes);
    if (!other.ops.count || other.wanted != chain->wanted || other.is_cut != chain->is_cut)
        return false;
    chain->widest = min_int(chain->widest, other.widest);
    return true;
}

// Without `slot_bytes` it takes no further access, and stops short of results that are packed, which can no
// longer be pinned.
static Chain extended(Chain chain, int slot_bytes) {
    Op *op = chain.ops.items[0];
    chain.ops = (OpList){0};
    VEC_PUSH(chain.backend->arena, &chain.ops, op);
    for (op = op->next; op->code != OP_YIELD && !op->regions[0] && chain.ops.count < MAX_CHAIN;
         op = op->next) {
        bool joins = false;
        if (op->code == OP_LOAD || op->code == OP_STORE) {
            joins = slot_bytes && can_join(&chain, op, slot_bytes);
        } else if (opcode_has(op->code, OP_ELEMENTWISE) && follows_from(&chain, op, 0)) {
            DType dtype = result(op, 0)->type.dtype;
            joins = slot_bytes || dtype == DTYPE_BOOL || dtype_bytes(dtype) == 4;
        }
        bool can_pass = is_memory_op(op) ? slot_bytes && reads_tile(op) && commutes_with(&chain, op, false)
                                         : !slot_bytes || !opcode_has(op->code, OP_OBSERVED);
        if (joins)
            VEC_PUSH(chain.backend->arena, &chain.ops, op);
        else if (!can_pass || follows_from(&chain, op, 0))
            break;
    }
    chain.end = cursor_before(chain.backend->kernel, op);
    return chain;
}

// What the operations after the chain need of it, in bytes for each element.
static int bytes_left(const Chain *chain, const int *uses) {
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

// One load that is combined with the sums leaves its result in their registers. Anything more would need
// registers for whole tiles, unless the other loads and the stores are divided too.
static Chain choose_chain(Chain start, int slot_bytes) {
    Chain lone = extended(start, 0), full = extended(start, slot_bytes);
    const int *uses = count_uses(start.backend->kernel);
    int accesses = 0;
    for (int i = 0; i < full.ops.count; i++)
        accesses += is_memory_op(full.ops.items[i]);
    bool is_lone_enough = accesses <= 2 && full.ops.items[full.ops.count - 1]->code == OP_STORE;
    Type type = accessed_type(start.ops.items[0]);
    int rows = type_size(type) / type.shape[start.axis],
        narrowest = max_int(WIDTH_STEP, type.shape[start.axis] / MAX_PARTS);
    full.widest =
        min_int(full.widest, max_int(narrowest, PART_REGISTERS * team_threads(start.backend->team) / rows));
    return accesses == 1 || is_lone_enough || bytes_left(&full, uses) > 4 ? lone : full;
}

static Type part_type(const Chain *chain, const Value *whole, int width) {
    Type type = whole->type;
    type.shape[chain->axis] = width;
    return type;
}

static Op *insert_part_access(const Chain *chain, const Op *access, int first, bool is_cut) {
    Value *start = axis_operand(access, chain->axis, AXIS_INDEX);
    Value *corner = insert_exact_number(&chain->end, OP_ADD, start, first);
    if (first) {
        corner->facts = start->facts;
        corner->facts.never_wraps = true;
        corner->facts.highest += first;
        corner->facts.log2_divisor =
            (uint8_t)min_int(start->facts.log2_divisor, __builtin_ctz((unsigned)first));
    }
    Op *part = insert_op(&chain->end, access->code, access->operands.count, access->operands.items);
    part->pos = access->pos;
    part->memory = access->memory;
    part->operands.items[axis_operand_index(chain->axis, AXIS_INDEX)] = corner;
    if (is_cut)
        part->operands.items[axis_operand_index(chain->axis, AXIS_UPPER)] = NULL;
    return part;
}

static Value *insert_part_load(const Chain *chain, const Op *load, int first, int width) {
    Type type = part_type(chain, result(load, 0), width);
    if (first >= chain->wanted)
        return insert_broadcast(&chain->end, insert_constant(&chain->end, type.dtype, 0), type);
    Value *tile = add_result(chain->end.kernel, insert_part_access(chain, load, first, chain->is_cut), type);
    *info_of(chain->backend, tile) = (ValueInfo){.is_early = true, .borrows_slot = true};
    return tile;
}

static void insert_part_store(const Chain *chain, const Op *store, int first, Value *value) {
    if (first < chain->wanted || !axis_operand(store, chain->axis, AXIS_UPPER))
        insert_part_access(chain, store, first, true)->operands.items[MEMORY_VALUE] = value;
}

static Value *insert_part_of(const Chain *chain, Value *whole, int first, int width) {
    Type type = part_type(chain, whole, width);
    if (splat_source(whole))
        return insert_broadcast(&chain->end, splat_source(whole), type);
    Value *operands[1 + MAX_RANK] = {whole};
    for (int axis = 0; axis < type.rank; axis++)
        operands[1 + axis] = insert_number(&chain->end, DTYPE_I64, axis == chain->axis ? first / width : 0);
    return insert_value(&chain->end, OP_EXTRACT, type, 1 + type.rank, operands);
}

static Value *insert_part_result(const Chain *chain, const Op *op, int first, int width,
                                 Value *const *parts) {
    ValueMap map = {0};
    for (int i = 0; i < op->operands.count; i++) {
        int place = place_in_chain(chain, operand(op, i));
        map_value(chain->end.kernel, &map, operand(op, i),
                  place < 0 ? insert_part_of(chain, operand(op, i), first, width) : parts[place]);
    }
    Value *part = result(clone_op(&chain->end, op, &map), 0);
    part->type = part_type(chain, result(op, 0), width);
    part->facts = (IntegerFacts){0};
    return part;
}

// NVVM would put the arithmetic off until its results are used, and hold every part until then.
static void insert_part(const Chain *chain, int first, int width, Value **parts) {
    for (int i = 0; i < chain->ops.count; i++) {
        const Op *op = chain->ops.items[i];
        parts[i] = op->code == OP_LOAD    ? insert_part_load(chain, op, first, width)
                   : op->code == OP_STORE ? NULL
                                          : insert_part_result(chain, op, first, width, parts);
        if (op->code == OP_STORE)
            insert_part_store(chain, op, first, parts[place_in_chain(chain, operand(op, MEMORY_VALUE))]);
    }
    Value *last = parts[chain->ops.count - 1];
    if (first < chain->wanted && last && last->op->code != OP_LOAD && last->op->code != OP_CAST &&
        last->type.dtype == DTYPE_F32)
        insert_machine(&chain->end, MACHINE_PIN, 1, &last);
}

// Leaves in `parts` the `width` columns from `first` on of each of the chain's results.
static void insert_columns(const Chain *chain, int first, int width, Value **parts) {
    if (first >= chain->wanted || (width <= chain->widest && first + width <= chain->wanted)) {
        insert_part(chain, first, width, parts);
        return;
    }
    Value *high[MAX_CHAIN];
    insert_columns(chain, first, width / 2, parts);
    insert_columns(chain, first + width / 2, width / 2, high);
    for (int i = 0; i < chain->ops.count; i++) {
        if (!parts[i])
            continue;
        parts[i] = insert_value(&chain->end, OP_CAT, part_type(chain, parts[i], width), 2,
                                (Value *[]){parts[i], high[i]});
        parts[i]->op->axis = chain->axis;
    }
}

static void divide(const Chain *chain) {
    Value *wholes[MAX_CHAIN];
    insert_columns(chain, 0, accessed_type(chain->ops.items[0]).shape[chain->axis], wholes);
    for (int i = 0; i < chain->ops.count; i++) {
        if (wholes[i])
            supersede(result(chain->ops.items[i], 0), wholes[i]);
        remove_op(chain->ops.items[i]);
    }
    apply_replacements(chain->backend->kernel->body);
}

void divide_loads(Backend *backend) {
    Op *loop = NULL;
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        loop = is_mma_with(op, MMA_WGMMA) ? enclosing_loop(backend, op) : loop;
    // With two teams, the slots are the other's as soon as the loop ends.
    int slot_bytes =
        loop && backend->plan.teams == 1 && !backend->kernel->hints.copy ? largest_operand(backend, loop) : 0;
    int budget = MAX_LOADS;
    for (Op *op = slot_bytes ? loop->parent->first : NULL; op && budget;) {
        Chain chain = start_chain(backend, op, slot_bytes);
        if (chain.ops.count) {
            chain = choose_chain(chain, slot_bytes);
            divide(&chain);
            budget--;
        }
        op = chain.ops.count ? chain.end.before : op->next;
    }
    if (budget < MAX_LOADS) {
        remove_dead_code(backend->kernel);
        list_global_accesses(backend);
    }
}
