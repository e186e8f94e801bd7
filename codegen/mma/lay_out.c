// Needs: instructions and the team. Leaves: each product's layouts, and which operands stay in registers.
#include "codegen/mma/passes.h"
#include "codegen/mma/plan.h"

enum {
    FMA_STEP_BITS = 2,
    MOST_UNROLLED_STEPS = 8,   // of mma.sync
    PROMOTED_COLUMN_BITS = 7,  // the partial sums take registers too
    REGISTERS_FOR_TILES = 200, // of 232 to 255, leaving the rest for addresses and temporaries
};

// Takes the lowest bit of a dimension. One that has run out gives 0, which makes copies.
static uint32_t take_lowest(LinearMap *bits) {
    uint32_t column = linear_column(bits, 0);
    *bits = linear_range(*bits, 1, bits->count);
    return column;
}

static uint32_t take_highest(LinearMap *bits) {
    return bits->count ? bits->columns[--bits->count] : 0;
}

typedef struct Dealer {
    LinearMap rows, columns, batch; // not dealt yet
    LinearMap threads;
} Dealer;

// Lanes of a tensor-core accumulator: four across, two elements each, and eight down.
static void deal_fragment(Dealer *dealer, MmaPlan *plan) {
    linear_push(&plan->fragment, take_lowest(&dealer->columns));
    for (int i = 0; i < LANE_BITS; i++)
        linear_push(&dealer->threads, take_lowest(i < 2 ? &dealer->columns : &dealer->rows));
    linear_push(&plan->fragment, take_lowest(&dealer->rows));
}

// A square share for each warp needs the fewest operand loads. But when a product's rows go on into another,
// whole rows in one warp let them stay in registers.
static void deal_warps(Dealer *dealer, int count, bool rows_first) {
    for (int i = 0; i < count; i++) {
        bool by_rows = rows_first ? dealer->rows.count > 0 : dealer->rows.count >= dealer->columns.count;
        LinearMap *dimension = dealer->batch.count ? &dealer->batch
                               : by_rows           ? &dealer->rows
                                                   : &dealer->columns;
        linear_push(&dealer->threads, take_highest(dimension));
    }
}

static void deal_wgmma(Dealer *dealer, MmaPlan *plan, int warp_bits) {
    deal_fragment(dealer, plan);
    linear_push(&dealer->threads, take_lowest(&dealer->rows));
    linear_push(&dealer->threads, take_lowest(&dealer->rows));
    deal_warps(dealer, warp_bits - log2_of(WARPGROUP_WARPS), true);
    int limit = plan->promotes ? PROMOTED_COLUMN_BITS : MAX_WGMMA_COLUMN_BITS;
    for (plan->column_bits = 3; dealer->columns.count && plan->column_bits < limit; plan->column_bits++)
        linear_push(&plan->fragment, take_lowest(&dealer->columns));
}

static void deal_fma(Dealer *dealer, MmaPlan *plan, int warp_bits) {
    int own_bits = dealer->rows.count + dealer->columns.count + dealer->batch.count - LANE_BITS - warp_bits;
    for (int i = 0; i < min_int(2, (own_bits + 1) / 2) && dealer->columns.count; i++)
        linear_push(&plan->pieces, take_lowest(&dealer->columns));
    for (int i = 0; i < LANE_BITS; i++) {
        bool across = dealer->columns.count && (i < 3 || !dealer->rows.count);
        LinearMap *dimension = across               ? &dealer->columns
                               : dealer->rows.count ? &dealer->rows
                                                    : &dealer->batch;
        linear_push(&dealer->threads, take_lowest(dimension));
    }
    for (int i = 0; i < warp_bits; i++)
        deal_warps(dealer, 1, dealer->rows.count > dealer->columns.count + plan->pieces.count - 1);
}

static void lay_out_accumulator(MmaPlan *plan, int warp_bits, bool chained) {
    Dealer dealer = {plan->rows, plan->columns, plan->batch, {0}};
    if (plan->instruction == MMA_WGMMA) {
        deal_wgmma(&dealer, plan, warp_bits);
    } else if (plan->instruction == MMA_SYNC) {
        deal_fragment(&dealer, plan);
        deal_warps(&dealer, warp_bits, chained);
    } else {
        deal_fma(&dealer, plan, warp_bits);
    }
    plan->pieces =
        linear_join(linear_join(plan->pieces, dealer.columns), linear_join(dealer.rows, dealer.batch));
    plan->acc = (Layout){linear_join(linear_without(plan->fragment, 0), plan->pieces), dealer.threads};
}

// A lane holds a word of neighbours along k, four lanes hold 16 bytes, and a second word the other 16. Of
// doubles, each lane holds one.
static void lay_out_tensor_step(const MmaPlan *plan, MmaOperand *matrix, bool is_left) {
    int word_bits = max_int(0, plan->step_bits - 3);
    matrix->step.registers = linear_range(matrix->depth, 0, word_bits);
    if (is_left)
        linear_push(&matrix->step.registers, linear_column(&matrix->outer, 3));
    if (plan->input != DTYPE_F64)
        linear_push(&matrix->step.registers, matrix->depth.columns[word_bits + 2]);
    for (int i = 0; i < LANE_BITS; i++)
        matrix->step.threads.columns[i] =
            i < 2 ? matrix->depth.columns[word_bits + i] : linear_column(&matrix->outer, i - 2);
}

static void lay_out_operand(const MmaPlan *plan, MmaOperand *matrix, bool is_left) {
    LinearMap acc_bits = linear_join(is_left ? plan->rows : plan->columns, plan->batch);
    matrix->from_acc = linear_compose(linear_join(matrix->outer, matrix->batch), linear_invert(acc_bits));
    matrix->step.threads = linear_compose(matrix->from_acc, plan->acc.threads);
    if (plan->instruction == MMA_FMA)
        matrix->step.registers = linear_range(matrix->depth, 0, plan->step_bits);
    else
        lay_out_tensor_step(plan, matrix, is_left);
    matrix->fragment_bits = matrix->step.registers.count;
    LinearMap pieces = linear_without(linear_compose(matrix->from_acc, plan->pieces), 0);
    matrix->step.registers = linear_join(matrix->step.registers, pieces);
    LinearMap steps = linear_range(matrix->depth, plan->step_bits, matrix->depth.count);
    matrix->layout =
        (Layout){linear_join(linear_without(matrix->step.registers, 0), steps), matrix->step.threads};
}

// The registers that a thread's accumulators and operands may take without spilling.
static int register_budget(const Backend *backend) {
    return min_int(REGISTERS_FOR_TILES, REGISTERS_PER_SM * 3 / 4 / team_threads(backend->team));
}

// A computed left operand stays where it is. A loaded one is held only to save reading it in every iteration,
// which wgmma cannot be trusted with (see varying.c).
static void choose_left_home(Backend *backend, const Op *op, MmaPlan *plan, int *taken) {
    MmaOperand *left = &plan->operands[0];
    const Value *source = look_through_views(operand(op, MMA_LEFT), NULL);
    const Op *loop = enclosing_loop(backend, op);
    int registers = left_registers(plan);
    bool is_invariant = loop && !region_contains(loop->regions[0], defining_region(source));
    if (plan->instruction == MMA_FMA || registers > MAX_OPERAND_REGISTERS ||
        (is_invariant && plan->instruction == MMA_WGMMA))
        return;
    left->in_registers = is_invariant
                             ? registers <= register_budget(backend) - backend->sizing.tile_registers - *taken
                             : !reads_tile(source->op);
    if (left->in_registers)
        *taken += registers;
}

// Operands in registers can only be indexed by a constant.
static int steps_to_unroll(const MmaPlan *plan) {
    int steps = 1 << (plan->operands[0].depth.count - plan->step_bits);
    bool all =
        plan->operands[0].in_registers || (plan->instruction == MMA_SYNC && steps <= MOST_UNROLLED_STEPS);
    return all ? steps : 2;
}

// Whether the result of one product reaches the left operand of another.
static bool has_chained_products(Backend *backend) {
    bool *from_product = ARENA_ARRAY(backend->arena, bool, backend->kernel->value_count);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        bool reached = is_machine(op, MACHINE_MMA);
        if (reached && from_product[operand(op, MMA_LEFT)->id])
            return true;
        for (int i = 0; i < op->operands.count; i++)
            reached |= operand(op, i) && from_product[operand(op, i)->id];
        const Op *definer = op->code == OP_YIELD ? op->parent->owner : op;
        for (int i = 0; definer && reached && i < definer->results.count; i++)
            from_product[result(definer, i)->id] = true;
    }
    return false;
}

void lay_out_mmas(Backend *backend) {
    bool chained = has_chained_products(backend);
    OpList products = {0};
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (!is_machine(op, MACHINE_MMA))
            continue;
        MmaPlan *plan = machine_of(op)->mma;
        plan->step_bits = plan->instruction == MMA_FMA ? min_int(FMA_STEP_BITS, plan->operands[0].depth.count)
                                                       : log2_of(MMA_DEPTH_BYTES / dtype_bytes(plan->input));
        lay_out_accumulator(plan, backend->team.warp_bits, chained);
        plan->used_steps = 1 << (plan->operands[0].depth.count - plan->step_bits);
        plan->used_columns = 1 << plan->column_bits;
        lay_out_operand(plan, &plan->operands[0], true);
        lay_out_operand(plan, &plan->operands[1], false);
        VEC_PUSH(backend->arena, &products, op);
    }
    // Later products tend to have computed operands, which have the first claim on registers.
    for (int i = products.count - 1, taken = 0; i >= 0; i--) {
        const Op *product = products.items[i];
        if (i + 1 < products.count &&
            enclosing_loop(backend, product) != enclosing_loop(backend, products.items[i + 1]))
            taken = 0;
        choose_left_home(backend, product, machine_of(product)->mma, &taken);
        machine_of(product)->mma->unrolled_steps = steps_to_unroll(machine_of(product)->mma);
        backend->operand_registers = max_int(backend->operand_registers, taken);
    }
}

LinearMap packed_elements(const MmaOperand *matrix) {
    LinearMap in_word =
        linear_range(matrix->depth, 0, log2_of((uint64_t)(4 / dtype_bytes(matrix->type.dtype))));
    return drop_bits(element_bits(matrix->type), linear_reach(in_word));
}

Type packed_type(const MmaOperand *matrix) {
    return (Type){DTYPE_U32, 1, {type_bytes(matrix->type) / 4}};
}
