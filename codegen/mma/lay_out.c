// Needs: instructions and the team. Leaves: each product's layouts, and which sides stay in registers.
#include "codegen/mma/plan.h"
#include "codegen/passes.h"

enum {
    FMA_STEP_BITS = 2,
    PROMOTED_COLUMN_BITS = 7, // the partial sums take registers too
    MAX_SIDE_REGISTERS = 64,
    REGISTERS_FOR_TILES = 200, // of 232 to 255, leaving the rest for addresses and temporaries
};

// Takes the lowest bit of a dimension. One that has run out gives 0, which makes copies.
static uint32_t take_lowest(BitMap *bits) {
    uint32_t column = bitmap_column(bits, 0);
    *bits = bitmap_range(*bits, 1, bits->count);
    return column;
}

static uint32_t take_highest(BitMap *bits) {
    return bits->count ? bits->columns[--bits->count] : 0;
}

typedef struct Dealer {
    BitMap rows, columns, batch; // not dealt yet
    BitMap threads;
} Dealer;

// Lanes of a tensor-core accumulator: four across, two elements each, and eight down.
static void deal_fragment(Dealer *dealer, MmaPlan *plan) {
    bitmap_push(&plan->fragment, take_lowest(&dealer->columns));
    for (int i = 0; i < LANE_BITS; i++)
        bitmap_push(&dealer->threads, take_lowest(i < 2 ? &dealer->columns : &dealer->rows));
    bitmap_push(&plan->fragment, take_lowest(&dealer->rows));
}

// A square share for each warp needs the fewest operand loads. But when a product's rows go on into another,
// whole rows in one warp let them stay in registers.
static void deal_warps(Dealer *dealer, int count, bool rows_first) {
    for (int i = 0; i < count; i++) {
        bool by_rows = rows_first ? dealer->rows.count > 0 : dealer->rows.count >= dealer->columns.count;
        BitMap *dimension = dealer->batch.count ? &dealer->batch : by_rows ? &dealer->rows : &dealer->columns;
        bitmap_push(&dealer->threads, take_highest(dimension));
    }
}

static void deal_wgmma(Dealer *dealer, MmaPlan *plan, int warp_bits) {
    deal_fragment(dealer, plan);
    bitmap_push(&dealer->threads, take_lowest(&dealer->rows));
    bitmap_push(&dealer->threads, take_lowest(&dealer->rows));
    deal_warps(dealer, warp_bits - log2_of(WARPGROUP_WARPS), true);
    int limit = plan->promotes ? PROMOTED_COLUMN_BITS : MAX_WGMMA_COLUMN_BITS;
    for (plan->column_bits = 3; dealer->columns.count && plan->column_bits < limit; plan->column_bits++)
        bitmap_push(&plan->fragment, take_lowest(&dealer->columns));
}

static void deal_fma(Dealer *dealer, MmaPlan *plan, int warp_bits) {
    int own_bits = dealer->rows.count + dealer->columns.count + dealer->batch.count - LANE_BITS - warp_bits;
    for (int i = 0; i < min_int(2, (own_bits + 1) / 2) && dealer->columns.count; i++)
        bitmap_push(&plan->pieces, take_lowest(&dealer->columns));
    for (int i = 0; i < LANE_BITS; i++) {
        bool across = dealer->columns.count && (i < 3 || !dealer->rows.count);
        BitMap *dimension = across ? &dealer->columns : dealer->rows.count ? &dealer->rows : &dealer->batch;
        bitmap_push(&dealer->threads, take_lowest(dimension));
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
        bitmap_join(bitmap_join(plan->pieces, dealer.columns), bitmap_join(dealer.rows, dealer.batch));
    plan->acc = (Layout){bitmap_join(bitmap_without(plan->fragment, 0), plan->pieces), dealer.threads};
}

// A lane holds a word of neighbours along k, four lanes hold 16 bytes, and a second word the other 16. Of
// doubles, each lane holds one.
static void lay_out_tensor_step(const MmaPlan *plan, MmaSide *side, bool is_left) {
    int word_bits = max_int(0, plan->step_bits - 3);
    side->step.registers = bitmap_range(side->depth, 0, word_bits);
    if (is_left)
        bitmap_push(&side->step.registers, bitmap_column(&side->outer, 3));
    if (plan->input != DTYPE_F64)
        bitmap_push(&side->step.registers, side->depth.columns[word_bits + 2]);
    for (int i = 0; i < LANE_BITS; i++)
        side->step.threads.columns[i] =
            i < 2 ? side->depth.columns[word_bits + i] : bitmap_column(&side->outer, i - 2);
}

static void lay_out_side(const MmaPlan *plan, MmaSide *side, bool is_left) {
    BitMap acc_bits = bitmap_join(is_left ? plan->rows : plan->columns, plan->batch);
    side->from_acc = bitmap_compose(bitmap_join(side->outer, side->batch), bitmap_invert(acc_bits));
    side->step.threads = bitmap_compose(side->from_acc, plan->acc.threads);
    if (plan->instruction == MMA_FMA)
        side->step.registers = bitmap_range(side->depth, 0, plan->step_bits);
    else
        lay_out_tensor_step(plan, side, is_left);
    side->fragment_bits = side->step.registers.count;
    BitMap pieces = bitmap_without(bitmap_compose(side->from_acc, plan->pieces), 0);
    side->step.registers = bitmap_join(side->step.registers, pieces);
    BitMap steps = bitmap_range(side->depth, plan->step_bits, side->depth.count);
    side->layout = (Layout){bitmap_join(bitmap_without(side->step.registers, 0), steps), side->step.threads};
}

int register_budget(const Backend *backend) {
    return min_int(REGISTERS_FOR_TILES, REGISTERS_PER_SM * 3 / 4 / team_threads(backend->team));
}

// A computed left side stays where it is. A loaded one is held only to save reading it in every iteration,
// which wgmma cannot be trusted with (see varying.c).
static void choose_left_home(Backend *backend, const Op *op, MmaPlan *plan) {
    MmaSide *left = &plan->sides[0];
    const Value *source = look_through_views(operand(op, MMA_LEFT), NULL);
    const Op *loop = enclosing_loop(backend, op);
    int registers = register_count(&left->layout) * dtype_bytes(plan->input) / 4;
    bool is_invariant = loop && !region_contains(loop->regions[0], defining_region(source));
    if (plan->instruction == MMA_FMA || registers > MAX_SIDE_REGISTERS ||
        (is_invariant && plan->instruction == MMA_WGMMA))
        return;
    left->in_registers = is_invariant ? backend->tile_registers + registers <= register_budget(backend)
                                      : !reads_tile(source->op);
    if (left->in_registers)
        backend->tile_registers += registers;
}

// Whether the result of one product reaches the left side of another.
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
        plan->step_bits = plan->instruction == MMA_FMA ? min_int(FMA_STEP_BITS, plan->sides[0].depth.count)
                                                       : log2_of(MMA_DEPTH_BYTES / dtype_bytes(plan->input));
        lay_out_accumulator(plan, backend->team.warp_bits, chained);
        plan->used_steps = 1 << (plan->sides[0].depth.count - plan->step_bits);
        plan->used_columns = 1 << plan->column_bits;
        lay_out_side(plan, &plan->sides[0], true);
        lay_out_side(plan, &plan->sides[1], false);
        VEC_PUSH(backend->arena, &products, op);
    }
    // Later products tend to have computed sides, which have the first claim on registers.
    int for_accumulators = backend->tile_registers, most = for_accumulators;
    for (int i = products.count - 1; i >= 0; i--) {
        const Op *product = products.items[i];
        if (i + 1 < products.count &&
            enclosing_loop(backend, product) != enclosing_loop(backend, products.items[i + 1]))
            backend->tile_registers = for_accumulators;
        choose_left_home(backend, product, machine_of(product)->mma);
        most = max_int(most, backend->tile_registers);
    }
    backend->tile_registers = most;
}

BitMap packed_elements(const MmaSide *side) {
    BitMap in_word = bitmap_range(side->depth, 0, log2_of((uint64_t)(4 / dtype_bytes(side->type.dtype))));
    return drop_bits(element_bits(side->type), bitmap_reach(in_word));
}

Type packed_type(const MmaSide *side) {
    return (Type){DTYPE_U32, 1, {type_bytes(side->type) / 4}};
}
