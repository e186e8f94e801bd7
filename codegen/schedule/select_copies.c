// Needs: mma plans, the team and the survey. Leaves: a Transfer for each load that goes through shared
// memory, and a report on every load.
#include "codegen/layout/infer.h"
#include "codegen/machine/coalesce.h"
#include "codegen/memory/runs.h"
#include "codegen/memory/slice.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"
#include "codegen/schedule/rings.h"

enum {
    FEW_BLOCKS = 4,
    WANTED_STAGES = 4,
    EPILOGUE_BYTES = 32 * KIB,
    MAX_RUN_BITS = 4,
    MIN_RUN_BYTES = 2 * KIB
};

typedef struct Staging {
    bool is_staged;
    const char *why;
} Staging;

typedef struct LoopFacts {
    const Op *loop; // NULL for the code outside all loops
    int bytes;      // that an iteration loads
    bool has_tensor_cores, has_wgmma, has_folds, waits_on_tma;
} LoopFacts;

typedef struct Candidate {
    Op *load;
    Access access;
    LoopFacts *loop_facts;
    CopyHint hint;
    int read_by;              // the strongest instruction that takes it as an operand, or -1
    bool is_read_across_rows; // by the lanes of a product, which would meet in one bank
    bool feeds_mma, comes_with_operands;
    Staging staging;
} Candidate;

typedef struct Selector {
    Backend *backend;
    VEC(Candidate) candidates;
    VEC(LoopFacts *) loops;
    Slice steering; // what the addresses of loads, and the control around them, depend on
} Selector;

static LoopFacts *facts_about(Selector *selector, const Op *loop) {
    for (int i = selector->loops.count - 1; i >= 0; i--)
        if (selector->loops.items[i]->loop == loop)
            return selector->loops.items[i];
    LoopFacts *facts = ARENA_NEW(selector->backend->arena, LoopFacts);
    int strongest = loop ? strongest_mma(loop->regions[0]) : -1;
    *facts = (LoopFacts){loop, .has_tensor_cores = strongest > MMA_FMA, .has_wgmma = strongest == MMA_WGMMA};
    for (const Op *op = loop ? loop->regions[0]->first : NULL; op; op = op->next)
        facts->has_folds |= is_collective(op);
    VEC_PUSH(selector->backend->arena, &selector->loops, facts);
    return facts;
}

// Scales, gates and the like. A warp that works out their addresses, or waits for them, is late with its next
// wgmma, so they come with the operands, even if that takes a copy for each element.
static bool comes_with_operands(Selector *selector, const Op *load) {
    Backend *backend = selector->backend;
    const Op *loop = enclosing_loop(backend, load);
    Type type = result(load, 0)->type;
    return loop && load->parent->owner == loop && facts_about(selector, loop)->has_wgmma &&
           dtype_is(type.dtype, KIND_FLOAT) && dtype_bytes(type.dtype) >= 4 &&
           type_bytes(type) <= MAX_AUXILIARY_BYTES && info_of(backend, result(load, 0))->is_early;
}

// Without tensor cores, the lanes of a warp read four rows of the left operand and eight vectors of the
// right. A swizzle that they do not need costs an instruction for each read.
static bool reads_across_rows(const Op *product, int index, const Access *access) {
    const MmaPlan *plan = machine_of(product)->mma;
    LinearMap elements, row = axis_bits(access->type, access->axis);
    look_through_views(operand(product, index), &elements);
    bool is_along_depth =
        linear_reach(linear_compose(elements, plan->operands[index].depth)) & linear_reach(row);
    return plan->instruction != MMA_FMA ||
           (is_along_depth &&
            (index == MMA_RIGHT || 4 * dtype_bytes(plan->input) << row.count > BANK_LINE_BYTES));
}

static void find_candidates(Selector *selector) {
    Backend *backend = selector->backend;
    int *index = ARENA_ARRAY(backend->arena, int, backend->kernel->value_count);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (reads_tile(op) && (type_size(result(op, 0)->type) > 1 || comes_with_operands(selector, op))) {
            CopyHint hint = backend->kernel->hints.copy ? backend->kernel->hints.copy : op->memory.copy;
            LoopFacts *facts = facts_about(selector, enclosing_loop(backend, op));
            facts->bytes = min_int(INT32_MAX / 64, facts->bytes + type_bytes(result(op, 0)->type));
            VEC_PUSH(backend->arena, &selector->candidates,
                     (Candidate){op, describe_access(op), facts, hint, .read_by = -1,
                                 .comes_with_operands = comes_with_operands(selector, op)});
            index[result(op, 0)->id] = selector->candidates.count;
            slice_add_inputs(&selector->steering, op);
        }
        for (int i = 0; i < 2 && is_machine(op, MACHINE_MMA); i++) {
            int found = index[look_through_views(operand(op, i), NULL)->id];
            if (!found)
                continue;
            Candidate *candidate = &selector->candidates.items[found - 1];
            candidate->read_by = max_int(candidate->read_by, (int)machine_of(op)->mma->instruction);
            candidate->is_read_across_rows |= reads_across_rows(op, i, &candidate->access);
            candidate->feeds_mma |= !machine_of(op)->mma->operands[i].in_registers;
        }
    }
}

static Staging decide_for_loop(const Selector *selector, const Candidate *candidate) {
    Backend *backend = selector->backend;
    if (!info_of(backend, result(candidate->load, 0))->is_early)
        return (Staging){false, "it cannot be fetched ahead of the stores or acquires before it"};
    if (candidate->loop_facts->has_tensor_cores) {
        bool is_async = candidate->comes_with_operands ||
                        (candidate->access.has_unit_stride && candidate->access.alignment >= 4);
        return (Staging){is_async, is_async ? "its loop feeds the tensor cores, which should not wait for it"
                                            : "no asynchronous copy takes its strides"};
    }
    if (!can_fill_ahead(backend, candidate->load))
        return (Staging){false, "its place in a later iteration cannot be worked out ahead"};
    if (backend->survey.rereads && !backend->options->blocks_per_sm)
        return (Staging){false, "the kernel reads its rows again, so the caches are left to hold them"};
    int in_flight = expected_blocks(backend) * candidate->loop_facts->bytes;
    // A few blocks load, wait and compute in step, so their loads are in flight for only part of the time.
    int parts = backend->sizing.occupancy > FEW_BLOCKS ? 1 : candidate->loop_facts->has_folds ? 3 : 2;
    int needed = backend->hardware.needed_bytes_in_flight * parts;
    return (Staging){in_flight < needed,
                     arena_printf(backend->arena,
                                  "direct loads keep %d bytes in flight on a multiprocessor, which needs %d",
                                  in_flight, needed)};
}

// Whether a tile that is read once, and can be loaded in pairs as it is wanted, would cost a product its
// stages.
static bool would_crowd_products(const Selector *selector, const Candidate *candidate) {
    Backend *backend = selector->backend;
    if (candidate->loop_facts->loop ||
        !vector_bits(&candidate->access, info_of(backend, result(candidate->load, 0))->wanted))
        return false;
    int room = backend->hardware.gpu.shared_bytes_per_sm - EPILOGUE_BYTES -
               backend->plan.teams * type_bytes(candidate->access.type);
    for (int i = 0; i < selector->loops.count; i++)
        if (selector->loops.items[i]->has_tensor_cores &&
            WANTED_STAGES * selector->loops.items[i]->bytes > room)
            return true;
    return false;
}

// Step 1 of the guideline: does the tile go through shared memory?
static Staging decide_staging(const Selector *selector, const Candidate *candidate) {
    Backend *backend = selector->backend;
    const Value *tile = result(candidate->load, 0);
    ValueInfo *info = info_of(backend, tile);
    if (candidate->read_by >= 0)
        return (Staging){true, candidate->read_by == MMA_FMA ? "all threads of a product read it"
                                                             : "a tensor core reads it"};
    if (candidate->hint == HINT_DIRECT)
        return (Staging){false, "the hint asks for it"};
    if (backend->team.block_bits)
        return (Staging){false, "it is spread over a cluster"};
    if (info->borrows_slot)
        return (Staging){true, "it goes through the slots of the loop's operands"};
    if (slice_has(&selector->steering, tile))
        return (Staging){false, "other loads depend on it"};
    if (candidate->hint != HINT_AUTO)
        return (Staging){true, "the hint asks for shared memory"};
    if (backend->split_epilogue && region_contains(backend->split_epilogue, candidate->load->parent)) {
        info->keeps_wanted_layout = true;
        return (Staging){false, "the producer cannot tell which part of a split loop runs the epilogue"};
    }
    if (would_crowd_products(selector, candidate)) {
        info->keeps_wanted_layout = true;
        return (Staging){false, "shared memory is better spent on the stages of a product"};
    }
    if (info->layout && !same_threads(info->wanted, info->layout))
        return (Staging){true, "its users need another layout"};
    if (candidate->loop_facts->loop)
        return decide_for_loop(selector, candidate);
    return (Staging){false, "it is read once, in the layout in which it is used"};
}

// Each run is a copy of its own, so the guideline's threshold for TMA applies to it. It also has to hold
// whole periods of a swizzle.
static bool gathers_runs(const Candidate *candidate) {
    BoxRuns runs;
    if (!find_runs(candidate->load, &runs) || runs.starts.count > MAX_RUN_BITS)
        return false;
    LinearMap rows =
        linear_without(memory_order(&runs.box), linear_reach(axis_bits(runs.box.type, runs.box.axis)));
    return type_bytes(runs.box.type) >> runs.starts.count >= MIN_RUN_BYTES &&
           !(linear_reach(linear_range(rows, 0, SWIZZLE_ROW_BITS)) & linear_reach(runs.starts));
}

// Turns the gather into a load of its first run's corner, and leaves the others with the transfer.
static void take_runs(Backend *backend, Transfer *transfer) {
    Kernel *kernel = backend->kernel;
    Op *load = transfer->load;
    BoxRuns runs;
    find_runs(load, &runs);
    Cursor before = cursor_before(kernel, load), after = cursor_after(kernel, load);
    const Op *earlier = load->previous;
    int rank = runs.box.type.rank;
    for (uint32_t run = 0; run < 1u << runs.starts.count; run++) {
        Value *corner[MAX_RANK];
        insert_corner(&before, load, linear_apply(&runs.starts, run), corner);
        for (int axis = 0; axis < rank; axis++)
            VEC_PUSH(backend->arena, &transfer->corners, corner[axis]);
    }
    for (const Op *op = load->previous; op != earlier; op = op->previous)
        if (reads_tile(op))
            info_of(backend, result(op, 0))->is_early = true;
    for (int axis = 0; axis < rank; axis++)
        load->operands.items[axis_operand_index(axis, AXIS_INDEX)] = transfer->corners.items[axis];
    Value *gathered = result(load, 0);
    load->code = OP_LOAD;
    load->results.count = 0;
    Value *loaded = add_result(kernel, load, runs.box.type);
    ValueInfo info = *info_of(backend, gathered);
    *info_of(backend, loaded) = info;
    info_of(backend, gathered)->transfer = NULL;
    gathered->op = insert_op(&after, OP_RESHAPE, 1, &loaded);
    VEC_PUSH(backend->arena, &gathered->op->results, gathered);
    transfer->access = runs.box;
    transfer->runs = runs.starts;
}

static const char *tma_obstacle(Backend *backend, const Candidate *candidate) {
    if (!candidate->access.is_box && !gathers_runs(candidate))
        return "gathered rows take cp.async.cg";
    if (!backend->hardware.has_tma)
        return "before sm_90 there is no TMA, so it takes cp.async.cg";
    if (backend->program->pack > 1)
        return "a block of one warp takes cp.async.cg";
    if (!may_use(backend, ALLOW_TMA))
        return "shared memory must be reused, which cp.async.cg allows";
    if (!candidate->access.array->facts.mappable)
        return "no tensor map can describe the array, so it takes cp.async.cg";
    if (!info_of(backend, result(candidate->load, 0))->is_early)
        return "TMA would not see the writes before it, so it takes cp.async.cg";
    return NULL;
}

static CopyAnswer ask_rule(Backend *backend, const Candidate *candidate) {
    return choose_copy((CopyQuestion){.bytes = type_bytes(candidate->access.type),
                                      .alignment = candidate->access.alignment,
                                      .has_unit_stride = candidate->access.has_unit_stride,
                                      .is_worth_single_elements = candidate->comes_with_operands,
                                      .loop_waits_on_tma = candidate->loop_facts->waits_on_tma,
                                      .tma_obstacle = tma_obstacle(backend, candidate),
                                      .hint = candidate->hint});
}

static bool goes_along_rows(const Backend *backend, const Access *access, const Layout *layout) {
    Layout coalesced = coalesced_layout(backend, access, backend->team);
    int line_bits = log2_of((uint64_t)(BANK_LINE_BYTES / dtype_bytes(access->type.dtype)));
    uint32_t line = access->axis < 0
                        ? 0
                        : linear_reach(linear_range(axis_bits(access->type, access->axis), 0, line_bits));
    return same_threads(layout, &coalesced) && !(linear_reach(warp_columns(layout, backend->team)) & line);
}

static void add_transfer(Backend *backend, const Candidate *candidate, CopyPath path) {
    ValueInfo *info = info_of(backend, result(candidate->load, 0));
    info->transfer = ARENA_NEW(backend->arena, Transfer);
    *info->transfer = (Transfer){
        .load = candidate->load,
        .access = candidate->access,
        .path = path,
        .section = candidate->loop_facts->loop ? section_of(backend, candidate->loop_facts->loop) : 0,
        .report = backend->program->loads.count,
        .feeds_mma = candidate->feeds_mma,
        .wants_swizzle = candidate->read_by >= 0
                             ? candidate->is_read_across_rows
                             : info->wanted && !goes_along_rows(backend, &candidate->access, info->wanted)};
    VEC_PUSH(backend->arena, &backend->transfers, info->transfer);
    if (path == COPY_TMA && !candidate->access.is_box)
        take_runs(backend, info->transfer);
}

void select_copies(Backend *backend) {
    Selector selector = {.backend = backend, .steering = new_slice(backend, backend->kernel->body)};
    infer_layouts(backend);
    find_candidates(&selector);
    for (int i = 0; i < selector.candidates.count; i++) {
        Candidate *candidate = &selector.candidates.items[i];
        candidate->staging = decide_staging(&selector, candidate);
        if (candidate->staging.is_staged && candidate->read_by < 0 && !may_use(backend, ALLOW_STAGING))
            candidate->staging = (Staging){false, "shared memory has no room for it"};
        if (candidate->staging.is_staged && candidate->loop_facts->loop &&
            ask_rule(backend, candidate).path == COPY_TMA)
            candidate->loop_facts->waits_on_tma = true;
    }
    for (int i = 0; i < selector.candidates.count; i++) {
        const Candidate *candidate = &selector.candidates.items[i];
        CopyAnswer answer = {COPY_DIRECT, candidate->staging.why};
        if (candidate->staging.is_staged) {
            answer = ask_rule(backend, candidate);
            answer.reason = arena_printf(backend->arena, "%s; %s", candidate->staging.why, answer.reason);
            add_transfer(backend, candidate, answer.path);
        }
        const Access *access = &candidate->access;
        VEC_PUSH(backend->arena, &backend->program->loads,
                 (LoadReport){candidate->load->pos, access->array->name, type_bytes(access->type),
                              access->alignment, .stages = 1, copy_path_name(answer.path), answer.reason});
        if (!candidate->staging.is_staged && backend->products.count == 0)
            backend->program->bytes_in_flight +=
                (type_bytes(access->type) >> backend->team.block_bits) * expected_blocks(backend);
    }
}
