// Needs: the layouts of products. Leaves: the large tiles that are loaded around a loop of products, such as a
// residual, in parts that fit the loop's slots. The producer sends them as if they were further operands, so they
// take no shared memory of their own. The arithmetic on each part follows it at once, so they take few registers.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "codegen/memory/passes.h"
#include "ir/passes/passes.h"

enum { MAX_LOADS = 8, MAX_PARTS = 8, MAX_CHAIN = 48 };

// A load, and the elementwise operations that follow from it.
typedef struct Chain {
    Backend *backend;
    OpList ops;
    Cursor end;  // before the first other operation that needs one of them
    int axis;    // along which it is divided
    int widest;  // part
    int wanted;  // columns; the others are never seen
    bool is_cut; // or they lie beyond where the load ends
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

// It stops short of results that are packed, which can no longer be pinned.
static void extend_chain(Chain *chain) {
    Op *op = chain->ops.items[0]->next;
    for (; op->code != OP_YIELD && !op->regions[0] && !is_memory_op(op) && chain->ops.count < MAX_CHAIN; op = op->next) {
        bool follows = false;
        for (int i = 0; i < op->operands.count; i++)
            follows |= place_in_chain(chain, operand(op, i)) >= 0;
        if (!follows)
            continue;
        DType dtype = op->results.count ? result(op, 0)->type.dtype : DTYPE_BOOL;
        if (!opcode_has(op->code, OP_ELEMENTWISE) || (dtype != DTYPE_BOOL && dtype_bytes(dtype) != 4))
            break;
        VEC_PUSH(chain->backend->arena, &chain->ops, op);
    }
    chain->end = cursor_before(chain->backend->kernel, op);
}

static Type part_type(const Chain *chain, int index, int width) {
    Type type = result(chain->ops.items[index], 0)->type;
    type.shape[chain->axis] = width;
    return type;
}

static Value *insert_part_load(const Chain *chain, int first, int width) {
    const Op *load = chain->ops.items[0];
    Value *start = axis_operand(load, chain->axis, AXIS_INDEX);
    Value *corner = insert_exact_number(&chain->end, OP_ADD, start, first);
    if (first) {
        corner->facts = start->facts;
        corner->facts.highest += first;
        corner->facts.log2_divisor = (uint8_t)min_int(start->facts.log2_divisor, __builtin_ctz((unsigned)first));
    }
    Op *part = insert_op(&chain->end, OP_LOAD, load->operands.count, load->operands.items);
    part->pos = load->pos;
    part->memory = load->memory;
    part->operands.items[axis_operand_index(chain->axis, AXIS_INDEX)] = corner;
    if (chain->is_cut)
        part->operands.items[axis_operand_index(chain->axis, AXIS_UPPER)] = NULL;
    Value *tile = add_result(chain->end.kernel, part, part_type(chain, 0, width));
    *info_of(chain->backend, tile) = (ValueInfo){.is_early = true, .borrows_slot = true};
    return tile;
}

static Value *insert_part_of(const Chain *chain, Value *whole, int first, int width) {
    Type type = whole->type;
    type.shape[chain->axis] = width;
    if (splat_source(whole))
        return insert_broadcast(&chain->end, splat_source(whole), type);
    Value *operands[1 + MAX_RANK] = {whole};
    for (int axis = 0; axis < type.rank; axis++)
        operands[1 + axis] = insert_number(&chain->end, DTYPE_I64, axis == chain->axis ? first / width : 0);
    return insert_value(&chain->end, OP_EXTRACT, type, 1 + type.rank, operands);
}

// NVVM would put the arithmetic off until its results are used, and hold every part until then.
static void insert_part(const Chain *chain, int first, int width, Value **parts) {
    Kernel *kernel = chain->end.kernel;
    Type type = part_type(chain, 0, width);
    parts[0] = first < chain->wanted ? insert_part_load(chain, first, width)
                                     : insert_broadcast(&chain->end, insert_constant(&chain->end, type.dtype, 0), type);
    for (int i = 1; i < chain->ops.count; i++) {
        const Op *op = chain->ops.items[i];
        ValueMap map = {0};
        for (int j = 0; j < op->operands.count; j++) {
            int place = place_in_chain(chain, operand(op, j));
            map_value(kernel, &map, operand(op, j), place < 0 ? insert_part_of(chain, operand(op, j), first, width) : parts[place]);
        }
        parts[i] = result(clone_op(&chain->end, op, &map), 0);
        parts[i]->type = part_type(chain, i, width);
        parts[i]->facts = (IntegerFacts){0};
    }
    Value *last = parts[chain->ops.count - 1];
    if (first < chain->wanted && chain->ops.count > 1 && last->op->code != OP_CAST && last->type.dtype == DTYPE_F32)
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
        parts[i] = insert_value(&chain->end, OP_CAT, part_type(chain, i, width), 2, (Value *[]){parts[i], high[i]});
        parts[i]->op->axis = chain->axis;
    }
}

// Gives the operation after the chain.
static Op *divide_load(Backend *backend, Op *load, int slot_bytes) {
    Value *tile = result(load, 0), *wholes[MAX_CHAIN];
    int axis = describe_access(load).axis, columns = tile->type.shape[axis];
    bool ends_early = kept_prefix(load).axis && !operand(load, MEMORY_OTHER);
    Prefix wanted = ends_early ? kept_prefix(load) : info_of(backend, tile)->needed;
    bool is_cut = wanted.axis && wanted.axis == linear_reach(axis_bits(tile->type, axis)) && wanted.count % WIDTH_STEP == 0;
    Chain chain = {backend, .axis = axis, .widest = slot_bytes / (type_bytes(tile->type) / columns),
                   .wanted = is_cut ? wanted.count : columns, .is_cut = is_cut && ends_early};
    if (chain.widest < max_int(WIDTH_STEP, columns / MAX_PARTS) ||
        operand(load, MEMORY_MASK) || is_operand(backend->kernel, tile) || !may_use(backend, ALLOW_STAGING))
        return load->next;
    info_of(backend, tile)->borrows_slot = true;
    VEC_PUSH(backend->arena, &chain.ops, load);
    extend_chain(&chain);
    insert_columns(&chain, 0, columns, wholes);
    for (int i = 0; i < chain.ops.count; i++) {
        supersede(result(chain.ops.items[i], 0), wholes[i]);
        remove_op(chain.ops.items[i]);
    }
    apply_replacements(backend->kernel->body);
    return chain.end.before;
}

void divide_loads(Backend *backend) {
    Op *loop = NULL;
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        loop = is_mma_with(op, MMA_WGMMA) ? enclosing_loop(backend, op) : loop;
    // With two teams, the slots are the other's as soon as the loop ends.
    int slot_bytes = loop && backend->plan.teams == 1 && !backend->kernel->hints.copy ? largest_operand(backend, loop) : 0;
    int budget = MAX_LOADS;
    for (Op *op = slot_bytes ? loop->parent->first : NULL; op && budget;) {
        bool is_candidate = can_take_tma(backend, op) && type_bytes(result(op, 0)->type) > MAX_AUXILIARY_BYTES;
        budget -= is_candidate;
        op = is_candidate ? divide_load(backend, op, slot_bytes) : op->next;
    }
    if (budget < MAX_LOADS)
        remove_dead_code(backend->kernel);
}
