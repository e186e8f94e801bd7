// The back end's pipeline.
#include "codegen/codegen.h"

#include <string.h>

#include "codegen/cost/passes.h"
#include "codegen/layout/describe.h"
#include "codegen/layout/passes.h"
#include "codegen/lower/passes.h"
#include "codegen/memory/passes.h"
#include "codegen/mma/passes.h"
#include "codegen/planner.h"
#include "codegen/print/passes.h"
#include "codegen/schedule/passes.h"
#include "codegen/trim.h"
#include "codegen/verify.h"
#include "ir/passes/passes.h"
#include "ir/print.h"
#include "ir/verify.h"

static void tidy(Backend *backend) {
    share_common_code(backend->kernel);
    remove_dead_code(backend->kernel);
}

#define PASS(function)                                                                                       \
    { #function, function, #function }
static const struct {
    const char *name;
    void (*run)(Backend *backend);
    const char *released_name; // which `--dump-after` keeps answering to
} PASSES[] = {
    PASS(lower_interface),
    PASS(count_loops),
    PASS(describe_workload),
    PASS(survey_memory),
    // Decisions.
    PASS(choose_mma_instructions),
    PASS(group_mmas),
    PASS(share_extremes),
    PASS(choose_team),
    PASS(lay_out_mmas),
    PASS(skip_padding),
    PASS(defer_folds),
    PASS(loosen_quotients),
    PASS(split_loop),
    PASS(divide_chains),
    PASS(select_copies),
    {"specialize_warps", specialize_warps, .released_name = "choose_roles"},
    // The schedule.
    PASS(schedule_blocks),
    PASS(pipeline_loads),
    PASS(place_mma_operands),
    PASS(compact_loops),
    PASS(hoist_loads),
    PASS(load_small_tiles_ahead),
    PASS(prefetch_epilogue),
    PASS(prefetch_later_block),
    PASS(await_previous_kernel),
    PASS(tidy),
    PASS(release_slots),
    // From tiles to registers.
    PASS(assign_layouts),
    PASS(lower_histograms),
    PASS(lower_sorts),
    PASS(lower_takes),
    PASS(lower_folds),
    PASS(batch_exchanges),
    PASS(lower_effects),
    PASS(stage_stores),
    PASS(plan_shared_accesses),
    // Overlap.
    {"overlap_products", overlap_products, .released_name = "rotate_mma_loops"},
    PASS(place_mma_waits),
    PASS(alternate_teams),
    PASS(share_fences),
    // Resources.
    PASS(plan_shared_memory),
    PASS(plan_registers),
    PASS(put_off_copies),
    PASS(put_off_last_steps),
    PASS(insert_barriers),
    PASS(measure_pace),
};
#undef PASS

// The optimized kernel, from which each plan starts.
typedef struct Start {
    Kernel *kernel;
    const CodegenOptions *options;
    bool verifies; // as it need not when only the cost is wanted
    Trimmable trimmable[SIDE_COUNT];
    const char *dump;
} Start;

// `backend` is NULL for the passes that come before it.
static void after_pass(const Start *start, const Kernel *kernel, Backend *backend, const char *name,
                       Text *dump) {
    const char *wanted = start->options->dump_after;
    if (wanted && (strcmp(wanted, name) == 0 || strcmp(wanted, "all") == 0)) {
        text_printf(dump, "// After %s\n", name);
        print_annotated_kernel(dump, kernel, backend ? describe_layout : NULL, backend);
    }
    if (start->verifies)
        verify_kernel(kernel, name);
    if (start->verifies && backend)
        verify_machine_operations(backend, name);
}

static Region *copy_body(Kernel *kernel, const Region *body) {
    ValueMap map = {0};
    Cursor cursor = {.kernel = kernel, .region = add_region(kernel, NULL)};
    FOR_EACH_OP (op, body)
        clone_op(&cursor, op, &map);
    return cursor.region;
}

static Backend *lower(void *context, Plan plan) {
    const Start *start = context;
    Arena *arena = kernel_arena(start->kernel);
    Kernel *kernel = ARENA_NEW(arena, Kernel);
    *kernel = *start->kernel;
    kernel->body = copy_body(kernel, kernel->body);
    plan.swaps_all |= start->options->width && start->options->side == SIDE_ROWS;
    Backend *backend = ARENA_NEW(arena, Backend);
    *backend = (Backend){.kernel = kernel,
                         .arena = arena,
                         .options = start->options,
                         .hardware = describe_hardware(start->options->arch, start->options->gpu),
                         .plan = plan,
                         .program = ARENA_NEW(arena, Program),
                         .names = {.arena = arena}};
    memcpy(backend->program->cost.workload.trimmable, start->trimmable, sizeof start->trimmable);
    Text dump = {.arena = arena};
    text_append(&dump, start->dump);
    for (int i = 0; i < COUNT_OF(PASSES); i++) {
        PASSES[i].run(backend);
        if (backend->refusal.message)
            break;
        const char *wanted = start->options->dump_after;
        bool by_old_name = wanted && strcmp(wanted, PASSES[i].released_name) == 0;
        after_pass(start, kernel, backend, by_old_name ? wanted : PASSES[i].name, &dump);
    }
    if (start->verifies && !backend->refusal.message)
        verify_protocol(backend);
    backend->program->dump = text_string(&dump);
    return backend;
}

// wgmma can leave out columns but not rows, so trimming those takes another plan, whose epilogue may be
// slower.
static void cost_swapped_plan(Start *start, const Backend *best) {
    Cost *cost = &best->program->cost;
    if (!start->trimmable[SIDE_ROWS].tile || cost->workload.trimmable[SIDE_ROWS].tile || !best->uses_wgmma)
        return;
    Plan plan = best->plan;
    plan.swaps_all = true;
    const Backend *swapped = lower(start, plan);
    if (swapped->refusal.message || swapped->spilled_registers)
        return;
    cost->workload.trimmable[SIDE_ROWS] = swapped->program->cost.workload.trimmable[SIDE_ROWS];
    cost->workload.trimmable[SIDE_ROWS].swaps = true;
    cost->swapped_pace = swapped->program->cost.pace;
    cost->swapped_lone_pace = swapped->program->cost.lone_pace;
}

Backend *plan_kernel(Kernel *kernel, const CodegenOptions *options, bool verifies) {
    Start start = {kernel, options, verifies, .dump = NULL};
    if (options->width)
        trim_tiles(kernel, options->side, options->width);
    for (TileSide side = 0; side < SIDE_COUNT && !options->width; side++)
        start.trimmable[side] = find_trimmable(kernel, side);
    Text dump = {.arena = kernel_arena(kernel)};
    halve_scaled_products(kernel);
    expand_shape_ops(kernel);
    for (const Pass *pass = OPTIMIZATION_PASSES; pass->name; pass++) {
        pass->run(kernel);
        after_pass(&start, kernel, NULL, pass->name, &dump);
    }
    start.dump = text_string(&dump);
    Backend *best = choose_plan(lower, &start);
    if (!best->refusal.message)
        cost_swapped_plan(&start, best);
    return best;
}

Program *generate_cuda(Kernel *kernel, const CodegenOptions *options) {
    Backend *backend = plan_kernel(kernel, options, true);
    if (backend->refusal.message)
        report_fatal(kernel->compilation, backend->refusal.pos, "%s", backend->refusal.message);
    if (options->width)
        report_schedule(
            backend, "trim", true,
            arena_printf(backend->arena,
                         "blocks take %d %s of their tiles, since the number of blocks then suits the GPU",
                         options->width, options->side == SIDE_ROWS ? "rows" : "columns"));
    print_cuda(backend);
    return backend->program;
}

const Cost *plan_cost(Kernel *kernel, const CodegenOptions *options) {
    const Backend *backend = plan_kernel(kernel, options, false);
    return backend->refusal.message ? NULL : &backend->program->cost;
}

bool may_split(const Kernel *kernel) {
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (op->code == OP_MMA && op->parent != kernel->body)
            return kernel->hints.split != 1;
    return false;
}
