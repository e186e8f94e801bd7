// Needs: facts. Leaves: each `mma` as a MACHINE_MMA with its instruction chosen and its operands in that
// instruction's order.
#include "codegen/machine/build_ir.h"
#include "codegen/mma/passes.h"
#include "codegen/mma/plan.h"
#include "ir/passes/passes.h"

enum { MIN_WGMMA_COLUMN_BITS = 3, SYNC_ROW_BITS = 4 };

int strongest_mma(const Region *region) {
    int strongest = -1;
    for (const Op *op = region->first; op && strongest < MMA_WGMMA; op = next_nested_op(op, region))
        if (is_machine(op, MACHINE_MMA))
            strongest = max_int(strongest, (int)machine_of(op)->mma->instruction);
    return strongest;
}

Value *look_through_views(Value *value, LinearMap *elements) {
    LinearMap map = linear_run(1, element_bits(value->type));
    while (is_view(value->op) && value->op->code != OP_BROADCAST) {
        map = linear_compose(view_source(value->op), map);
        value = operand(value->op, 0);
    }
    if (elements)
        *elements = map;
    return value;
}

bool is_zero_tile(const Value *value) {
    value = behind_views(value);
    return is_defined_by(value, OP_CONSTANT) && value->op->bits == 0;
}

static MmaOperand describe_operand(Type type, int outer_from_end) {
    return (MmaOperand){.type = type,
                        .outer = axis_bits(type, type.rank - outer_from_end),
                        .depth = axis_bits(type, type.rank - 3 + outer_from_end),
                        .batch = type.rank == 3 ? axis_bits(type, 0) : (LinearMap){0}};
}

// Whether wgmma can read the operand from where a copy would put it.
static bool arrives_ready(Value *value, const MmaOperand *matrix) {
    LinearMap elements;
    const Op *load = look_through_views(value, &elements)->op;
    if (!reads_tile(load))
        return false;
    Access access = describe_access(load);
    bool depth_is_nearest =
        linear_apply(&elements, matrix->depth.columns[0]) == memory_order(&access).columns[0];
    return depth_is_nearest || dtype_bytes(matrix->type.dtype) == 2;
}

static bool is_converted_load(const Value *value) {
    while (is_view(value->op) || is_defined_by(value, OP_CAST))
        value = operand(value->op, 0);
    return reads_tile(value->op);
}

static bool fits_wgmma(const MmaOperand *left, const MmaOperand *right) {
    return left->outer.count >= WGMMA_ROW_BITS && right->outer.count >= MIN_WGMMA_COLUMN_BITS;
}

static bool has_tensor_instruction(DType dtype) {
    return dtype == DTYPE_F64 || dtype_is(dtype, KIND_STORAGE) ||
           (dtype_is(dtype, KIND_FLOAT) && dtype_bytes(dtype) == 2) ||
           (dtype_is(dtype, KIND_INTEGER) && dtype_bytes(dtype) == 1);
}

static const char *wgmma_obstacle(Backend *backend, const MmaPlan *plan) {
    const MmaOperand *a = &plan->operands[0], *b = &plan->operands[1];
    int warps = backend->kernel->hints.warps;
    if (!backend->hardware.has_wgmma)
        return "only sm_90a has wgmma";
    if (plan->input == DTYPE_F64)
        return "wgmma has no f64";
    if (plan->batch.count)
        return "the batch is spread over warps, which wgmma cannot do";
    if (!fits_wgmma(a, b) && !fits_wgmma(b, a))
        return "the tile is below wgmma's 64 by 8";
    if (warps && warps < WARPGROUP_WARPS)
        return "wgmma needs four warps";
    return may_use(backend, ALLOW_WGMMA) ? NULL : "shared memory has no room for wgmma's operands";
}

static void absorb_negations(Op *op, MmaPlan *plan) {
    for (int i = 0; i < 2 && dtype_bytes(plan->input) == 2; i++) {
        if (is_defined_by(operand(op, i), OP_NEG)) {
            op->operands.items[i] = operand(operand(op, i)->op, 0);
            plan->subtracts = !plan->subtracts;
        }
    }
}

static const char *choose_instruction(Backend *backend, Op *op, MmaPlan *plan, bool *swap) {
    const MmaOperand *a = &plan->operands[0], *b = &plan->operands[1];
    plan->instruction = MMA_FMA;
    if (plan->input == DTYPE_F64 && !backend->hardware.rates.tensor_f64)
        return "this GPU's tensor cores are no faster at f64";
    if (!has_tensor_instruction(plan->input))
        return "the tensor cores cannot multiply this type exactly";
    if (dtype_bytes(plan->input) << a->depth.count < MMA_DEPTH_BYTES)
        return "the inner dimension is below the tensor cores' 32 bytes";
    const char *obstacle = wgmma_obstacle(backend, plan);
    if (obstacle) {
        plan->instruction = MMA_SYNC;
        *swap = a->outer.count < SYNC_ROW_BITS && b->outer.count > a->outer.count &&
                !reads_tile(look_through_views(operand(op, 1), NULL)->op);
        return obstacle;
    }
    plan->instruction = MMA_WGMMA;
    absorb_negations(op, plan);
    *swap = !fits_wgmma(a, b);
    if (*swap)
        return "operands swapped, since wgmma needs 64 rows";
    *swap = backend->plan.swaps_all && fits_wgmma(b, a);
    if (*swap)
        return "operands swapped, since wgmma can leave out columns, but not rows";
    // Of two operands that pass through registers, the smaller is the cheaper to write back. One that a
    // product made is already where it should be.
    bool both_are_loaded = is_converted_load(operand(op, 0)) && is_converted_load(operand(op, 1));
    *swap = fits_wgmma(b, a) && !arrives_ready(operand(op, 1), b) &&
            (arrives_ready(operand(op, 0), a) || (both_are_loaded && b->outer.count > a->outer.count));
    int index = backend->products.count;
    plan->can_swap = fits_wgmma(b, a) && index < MAX_FLIPPED;
    if (plan->can_swap && backend->plan.flipped >> index & 1) {
        *swap = !*swap;
        return *swap ? "operands swapped, which suits the products around it" : "the tile fills a warpgroup";
    }
    return *swap ? "operands swapped, so that the second can come from registers"
                 : "the tile fills a warpgroup";
}

static void swap_operands(Op *op, MmaPlan *plan) {
    MmaPlan old = *plan;
    plan->operands[0] = old.operands[1];
    plan->operands[1] = old.operands[0];
    plan->rows = old.columns;
    plan->columns = old.rows;
    Value *first = operand(op, 0);
    op->operands.items[0] = operand(op, 1);
    op->operands.items[1] = first;
}

static void convert_operands(Backend *backend, Op *op, MmaPlan *plan, DType dtype) {
    Cursor cursor = cursor_before(backend->kernel, op);
    plan->input = dtype;
    for (int i = 0; i < 2; i++) {
        op->operands.items[i] = insert_cast(&cursor, operand(op, i), dtype);
        plan->operands[i].type.dtype = dtype;
    }
}

static void choose_for(Backend *backend, Op *op) {
    static const char *const NAMES[] = {[MMA_FMA] = "fma", [MMA_SYNC] = "mma.sync", [MMA_WGMMA] = "wgmma"};
    Type acc = result(op, 0)->type;
    MmaPlan *plan = ARENA_NEW(backend->arena, MmaPlan);
    *plan = (MmaPlan){
        .input = operand(op, 0)->type.dtype,
        .operands = {describe_operand(operand(op, 0)->type, 2), describe_operand(operand(op, 1)->type, 1)},
        .rows = axis_bits(acc, acc.rank - 2),
        .columns = axis_bits(acc, acc.rank - 1),
        .batch = acc.rank == 3 ? axis_bits(acc, 0) : (LinearMap){0}};
    bool swap = false;
    const char *reason = choose_instruction(backend, op, plan, &swap);
    VEC_PUSH(backend->arena, &backend->program->mmas, (MmaReport){op->pos, NAMES[plan->instruction], reason});
    plan->group = backend->products.count;
    plan->is_across = swap;
    if (swap)
        swap_operands(op, plan);

    bool is_fp8 = plan->input == DTYPE_F8E4M3 || plan->input == DTYPE_F8E5M2;
    if (plan->instruction == MMA_FMA)
        convert_operands(backend, op, plan, acc.dtype);
    else if (plan->instruction == MMA_SYNC && is_fp8)
        convert_operands(backend, op, plan, DTYPE_F16); // exact, and every architecture has it
    else
        plan->promotes =
            is_fp8 && !backend->kernel->fast_math &&
            !(plan->operands[0].depth.count <= PROMOTED_DEPTH_BITS && is_zero_tile(operand(op, MMA_ACC)));
    add_operand(backend->kernel, op, NULL);
    add_operand(backend->kernel, op, NULL);
    make_machine(backend->kernel, op, MACHINE_MMA)->mma = plan;
    VEC_PUSH(backend->arena, &backend->products, plan);
    backend->uses_wgmma |= plan->instruction == MMA_WGMMA;
}

void choose_mma_instructions(Backend *backend) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (op->code == OP_MMA)
            choose_for(backend, op);
    if (backend->uses_wgmma)
        remove_dead_code(backend->kernel);
}
