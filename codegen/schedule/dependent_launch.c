// A kernel that starts while the previous one finishes. It may touch no memory until that has, but it may ask
// L2 for what it will load first, and so keep memory busy across the gap between the two.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/transfer.h"
#include "codegen/schedule/passes.h"
#include "ir/arithmetic/arithmetic.h"
#include "ir/passes/patterns.h"
#include "ir/scalar.h"

enum {
    MIN_OWN_BYTES = 4 * KIB,
    // Each row is an instruction. A block that starts late would only be delayed by many short ones.
    MIN_ROW_BYTES = 256,
    MIN_ROW_BYTES_IN_ONE_WAVE = 128,
    LOOP_BYTES = 64 * KIB, // for one block, over the first iterations of its loops
    MAX_ITERATIONS = 4,
    MAX_STEPS = 256, // in following the operands of one load
    // Of a tile that is reduced to this much less, such as some rows of a weight.
    MIN_STREAMED_BYTES = 16 * KIB,
    MIN_REDUCTION = 16,
};

// What a load's corner and bounds are worked out from.
typedef struct Inputs {
    unsigned block_axes; // of CUDA's grid
    int steps;
} Inputs;

static bool is_parameter(const Value *value) {
    return !value->op && !value->region;
}

static const Op *counting_loop(const Value *value) {
    return value->region && value->region->owner->code == OP_FOR && value->index == 0 ? value->region->owner
                                                                                      : NULL;
}

static bool is_foreseeable(Inputs *inputs, Value *value) {
    if (!value || is_parameter(value = current_value(value)))
        return true;
    const Op *op = value->op, *loop = counting_loop(value);
    if (++inputs->steps > MAX_STEPS || value->type.rank)
        return false;
    if (loop)
        return is_foreseeable(inputs, operand(loop, 0)) && is_foreseeable(inputs, operand(loop, 2));
    bool can_move = op && defining_region(value) && !op->parent->owner && !op->regions[0] &&
                    !is_memory_op(op) &&
                    (is_pure(op) || (machine_has(op, IS_PURE) && !machine_has(op, HAS_RING)));
    if (!can_move && !(op && (op->code == OP_CONSTANT || opcode_has(op->code, OP_ELEMENTWISE))))
        return false;
    inputs->block_axes |= (unsigned)(is_machine(op, MACHINE_BLOCK_X) | is_machine(op, MACHINE_BLOCK_Y) << 1 |
                                     is_machine(op, MACHINE_BLOCK_Z) << 2);
    for (int i = 0; i < op->operands.count; i++)
        if (!is_foreseeable(inputs, operand(op, i)))
            return false;
    return true;
}

// Brings scalars before the wait: those of the body are moved, and those of a loop are copied for one
// iteration.
typedef struct Foresight {
    Cursor cursor;
    ValueMap moved;
    int iteration;
    ValueMap copied;
} Foresight;

static Value *foresee(Foresight *foresight, Value *value);

// The loop may never get that far, so what is known of a value's range inside it does not hold here.
static Value *copy_early(Foresight *foresight, Opcode code, Value *const *inputs, int count, Type type) {
    uint64_t bits[MAX_ARITY] = {0};
    bool is_constant = true;
    for (int i = 0; i < count; i++) {
        is_constant &= is_defined_by(inputs[i], OP_CONSTANT);
        bits[i] = is_constant ? inputs[i]->op->bits : 0;
    }
    Value *copy = insert_value(&foresight->cursor, code, type, count, inputs);
    if (!is_constant)
        return copy;
    Operation operation = operation_of(copy->op);
    uint64_t folded = apply_to_bits(&operation, bits);
    remove_op(copy->op);
    return dtype_is(type.dtype, KIND_SIGNED)
               ? insert_number(&foresight->cursor, type.dtype,
                               (int64_t)scalar_cast(DTYPE_I64, type.dtype, folded))
               : insert_constant(&foresight->cursor, type.dtype, folded);
}

static Value *foresee_counter(Foresight *foresight, const Op *loop) {
    Value *counter = foresee(foresight, operand(loop, 0));
    for (int i = 0; i < foresight->iteration; i++)
        counter = copy_early(foresight, OP_ADD, (Value *[]){counter, foresee(foresight, operand(loop, 2))}, 2,
                             counter->type);
    return counter;
}

static Value *foresee(Foresight *foresight, Value *value) {
    Kernel *kernel = foresight->cursor.kernel;
    if (!value || is_parameter(value = current_value(value)) || is_mapped(&foresight->moved, value))
        return value;
    if (is_mapped(&foresight->copied, value))
        return mapped_value(&foresight->copied, value);
    Op *op = value->op;
    if (op && op->parent == kernel->body) {
        for (int i = 0; i < op->operands.count; i++)
            op->operands.items[i] = foresee(foresight, operand(op, i));
        place_op(&foresight->cursor, op);
        map_value(kernel, &foresight->moved, value, value);
        return value;
    }
    if (op && op->code == OP_CONSTANT)
        return result(clone_op(&foresight->cursor, op, &foresight->copied), 0);
    Value *inputs[MAX_ARITY];
    for (int i = 0; op && i < op->operands.count; i++)
        inputs[i] = foresee(foresight, operand(op, i));
    Value *copy = op ? copy_early(foresight, op->code, inputs, op->operands.count, value->type)
                     : foresee_counter(foresight, counting_loop(value));
    map_value(kernel, &foresight->copied, value, copy);
    return copy;
}

typedef struct EarlyLoad {
    const Op *load;
    Access access;
    const Op *loop;
    unsigned varying_axes; // those with several blocks, along which its tile differs
} EarlyLoad;

typedef VEC(EarlyLoad) EarlyLoads;

static unsigned long_axes(const Backend *backend) {
    if (backend->program->grid_mode != GRID_NATIVE)
        return 1;
    unsigned axes = 0;
    for (int axis = 0; axis < 3; axis++)
        axes |= (unsigned)!(has_one_block(backend, axis) || backend->options->likely_one_block[axis]) << axis;
    return axes;
}

static void consider_load(Backend *backend, const Op *load, Access access, const Op *loop,
                          EarlyLoads *loads) {
    int shortest = backend->options->blocks_per_sm ? MIN_ROW_BYTES_IN_ONE_WAVE : MIN_ROW_BYTES;
    if (!access.type.rank || access.alignment != VECTOR_BYTES || access.edge_alignment != VECTOR_BYTES ||
        access.type.shape[access.axis] * dtype_bytes(access.type.dtype) < shortest ||
        operand(load, MEMORY_MASK))
        return;
    Inputs inputs = {0};
    for (int i = MEMORY_AXES; i < load->operands.count; i++)
        if (!is_foreseeable(&inputs, operand(load, i)))
            return;
    EarlyLoad early = {load, access, loop, inputs.block_axes & long_axes(backend)};
    if (!early.varying_axes || type_bytes(access.type) >= MIN_OWN_BYTES)
        VEC_PUSH(backend->arena, loads, early);
}

// One under a condition may well not run. A staged load has left the body, and only its transfer knows it.
static EarlyLoads find_early_loads(Backend *backend) {
    const Region *body = backend->kernel->body;
    EarlyLoads loads = {0};
    FOR_EACH_OP (op, body) {
        if (op->code == OP_LOAD)
            consider_load(backend, op, describe_access(op), NULL, &loads);
        for (const Op *inner = op->code == OP_FOR ? op->regions[0]->first : NULL; inner; inner = inner->next)
            if (inner->code == OP_LOAD)
                consider_load(backend, inner, describe_access(inner), op, &loads);
    }
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        const Op *loop = transfer->ahead_of;
        if (loop && loop->code == OP_FOR && loop->parent == body && transfer->load->code == OP_LOAD &&
            !transfer->runs.count)
            consider_load(backend, transfer->load, transfer->access, loop, &loads);
    }
    return loads;
}

static void insert_prefetch(Foresight *foresight, const Cursor *cursor, const EarlyLoad *early) {
    Value *operands[MEMORY_AXES + MAX_RANK * AXIS_OPERAND_COUNT] = {0};
    for (int i = MEMORY_AXES; i < early->load->operands.count; i++)
        operands[i] = foresee(foresight, operand(early->load, i));
    Op *prefetch = insert_machine(cursor, MACHINE_PREFETCH, early->load->operands.count, operands);
    prefetch->pos = early->load->pos;
    machine_of(prefetch)->access = early->access;
}

// Those that differ between blocks, or else those that do not.
static void prefetch_iterations(Foresight *foresight, const Cursor *cursor, EarlyLoads loads, int iterations,
                                bool own) {
    for (foresight->iteration = 0; foresight->iteration < iterations; foresight->iteration++) {
        foresight->copied = (ValueMap){0};
        for (int i = 0; i < loads.count; i++)
            if ((loads.items[i].varying_axes != 0) == own && (loads.items[i].loop || !foresight->iteration))
                insert_prefetch(foresight, cursor, &loads.items[i]);
    }
}

// What all blocks load, a few of them ask for.
static void insert_prefetches(Cursor before_wait, EarlyLoads loads) {
    int loop_bytes = 0;
    bool shares = false;
    for (int i = 0; i < loads.count; i++) {
        loop_bytes += loads.items[i].loop ? type_bytes(loads.items[i].access.type) : 0;
        shares |= !loads.items[i].varying_axes;
    }
    int iterations = max_int(1, min_int(MAX_ITERATIONS, LOOP_BYTES / max_int(1, loop_bytes)));
    Foresight foresight = {.cursor = before_wait};
    prefetch_iterations(&foresight, &before_wait, loads, iterations, true);
    if (!shares)
        return;
    Value *block = insert_query(&before_wait, MACHINE_BLOCK_X, NULL);
    Cursor in_first = insert_if(
        &before_wait, insert_binary(&before_wait, OP_EQ, block, insert_number(&before_wait, DTYPE_U32, 0)));
    foresight.cursor.before = in_first.region->owner;
    prefetch_iterations(&foresight, &in_first, loads, iterations, false);
}

// Weights that pass through once would push out of L2 all that the next kernels need at once: their code,
// their small arrays, and what they have prefetched. Marking them gains Llama 5% on an H100.
static void mark_streamed_loads(Backend *backend, EarlyLoads loads) {
    int stored_bytes = 0;
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (is_memory_op(op) && operand(op, MEMORY_VALUE))
            stored_bytes = max_int(stored_bytes, type_bytes(operand(op, MEMORY_VALUE)->type));
    for (int i = 0; backend->program->grid_mode == GRID_NATIVE && !backend->survey.rereads && i < loads.count;
         i++) {
        const EarlyLoad *early = &loads.items[i];
        int bytes = type_bytes(early->access.type);
        if (transfer_of(backend, early->load) || early->varying_axes != long_axes(backend) ||
            bytes < max_int(MIN_STREAMED_BYTES, MIN_REDUCTION * stored_bytes))
            continue;
        info_of(backend, result(early->load, 0))->is_last_read = true;
        backend->streamed_bytes = max_int(backend->streamed_bytes, bytes);
    }
}

// Needs: rings. Leaves: under dependent launch, a wait for the previous kernel before any access to global
// memory, and prefetches before that.
void await_previous_kernel(Backend *backend) {
    if (!backend->options->dependent_launch || !backend->hardware.has_tma)
        return;
    Cursor start = cursor_at_start(backend->kernel, backend->kernel->body);
    insert_primitive(&start, MACHINE_START_NEXT_KERNEL, NULL);
    insert_primitive(&start, MACHINE_WAIT_PREVIOUS_KERNEL, NULL);
    if (backend->team.block_bits || backend->producer.exists || backend->blocks.loop)
        return;
    EarlyLoads loads = find_early_loads(backend);
    mark_streamed_loads(backend, loads);
    insert_prefetches(cursor_before(backend->kernel, start.before->previous), loads);
}
