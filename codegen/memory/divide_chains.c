// Needs: the layouts of products. Leaves: the large tiles that are loaded around a loop of products, such as
// a residual, in parts that fit the loop's slots. The producer sends them as if they were further operands,
// so they take no shared memory of their own. The arithmetic on each part follows it at once, so they take
// few registers. Where an epilogue has several such tiles or several results, its stores go part by part as
// well. So does arithmetic that would need too many registers for a whole tile, even with no load.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/chains.h"
#include "codegen/memory/passes.h"
#include "codegen/mma/plan.h"
#include "ir/passes/passes.h"

enum { MAX_CHAINS = 8 };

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
    return insert_extract(&chain->end, whole, type, chain->axis, first / width);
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
    info_of(chain->backend, part)->division = info_of(chain->backend, result(op, 0))->division;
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

void divide_chains(Backend *backend) {
    const Op *product = NULL;
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        product = is_mma_with(op, MMA_WGMMA) ? op : product;
    const Op *loop = product ? enclosing_loop(backend, product) : NULL;
    if (!loop)
        return;
    int slot_bytes = lendable_slot_bytes(backend, product), divided = 0;
    for (Op *op = loop->parent->first; op && divided < MAX_CHAINS;) {
        Chain chain = find_chain(backend, op, product, slot_bytes);
        if (chain.ops.count) {
            divide(&chain);
            divided++;
        }
        op = chain.ops.count ? chain.end.before : op->next;
    }
    if (divided) {
        remove_dead_code(backend->kernel);
        list_global_accesses(backend);
    }
}
