// The back end's pipeline.
#include <string.h>

#include "codegen/passes.h"
#include "ir/passes/passes.h"
#include "ir/print.h"
#include "ir/verify.h"

static void tidy(Backend *backend) {
    share_common_code(backend->kernel);
    remove_dead_code(backend->kernel);
}

#define PASS(function)                                                                                       \
    { #function, function }
static const struct {
    const char *name;
    void (*run)(Backend *backend);
} PASSES[] = {
    PASS(lower_interface),
    PASS(count_loops),
    PASS(survey_memory),
    // Decisions.
    PASS(choose_mma_instructions),
    PASS(choose_team),
    PASS(lay_out_mmas),
    PASS(defer_folds),
    PASS(select_copies),
    PASS(choose_roles),
    // The schedule.
    PASS(schedule_blocks),
    PASS(pipeline_loads),
    PASS(place_mma_operands),
    PASS(hoist_loads),
    PASS(prefetch_epilogue),
    PASS(await_previous_kernel),
    PASS(tidy),
    PASS(release_slots),
    PASS(rotate_mma_loops),
    // From tiles to registers.
    PASS(assign_layouts),
    PASS(lower_folds),
    PASS(lower_effects),
    PASS(stage_stores),
    PASS(plan_shared_accesses),
    PASS(place_mma_waits),
    // Resources.
    PASS(plan_shared_memory),
    PASS(plan_registers),
    PASS(insert_barriers),
};
#undef PASS

static const Allowance ATTEMPTS[] = {
    ALLOW_ALL,
    ALLOW_ALL & ~ALLOW_TMA_STORES,
    ALLOW_ALL & ~(ALLOW_TMA_STORES | ALLOW_STAGING),
    ALLOW_TMA | ALLOW_PREFETCH | ALLOW_STAGING | ALLOW_TMA_STORES,
    ALLOW_PREFETCH,
    0,
};

static void after_pass(const Kernel *kernel, const CodegenOptions *options, const char *name, Text *dump) {
    const char *wanted = options->dump_after;
    if (wanted && (strcmp(wanted, name) == 0 || strcmp(wanted, "all") == 0)) {
        text_printf(dump, "// After %s\n", name);
        print_kernel(dump, kernel);
    }
    verify_kernel(kernel, name);
}

static Region *copy_body(Kernel *kernel, const Region *body) {
    ValueMap map = {0};
    Cursor cursor = {.kernel = kernel, .region = add_region(kernel, NULL)};
    FOR_EACH_OP (op, body)
        clone_op(&cursor, op, &map);
    return cursor.region;
}

static bool attempt(Backend *backend, Text *dump) {
    if (setjmp(backend->refusal->escape))
        return false;
    for (int i = 0; i < COUNT_OF(PASSES); i++) {
        PASSES[i].run(backend);
        after_pass(backend->kernel, backend->options, PASSES[i].name, dump);
    }
    print_cuda(backend);
    return true;
}

Program *generate_cuda(Kernel *kernel, const CodegenOptions *options) {
    Arena *arena = kernel_arena(kernel);
    Text dump = {.arena = arena};
    expand_shape_ops(kernel);
    for (const Pass *pass = OPTIMIZATION_PASSES; pass->name; pass++) {
        pass->run(kernel);
        after_pass(kernel, options, pass->name, &dump);
    }
    const Region *optimized = kernel->body;
    Refusal *refusal = ARENA_NEW(arena, Refusal);
    for (int i = 0; i < COUNT_OF(ATTEMPTS); i++) {
        // Stages that were asked for are not given up in silence.
        if (kernel->hints.stages > 1 && !(ATTEMPTS[i] & ALLOW_PREFETCH))
            break;
        kernel->body = copy_body(kernel, optimized);
        Backend backend = {.kernel = kernel,
                           .arena = arena,
                           .options = options,
                           .target = target_for(options->arch),
                           .allowed = ATTEMPTS[i],
                           .refusal = refusal,
                           .program = ARENA_NEW(arena, Program),
                           .names = {.arena = arena}};
        if (attempt(&backend, &dump)) {
            backend.program->dump = text_string(&dump);
            return backend.program;
        }
    }
    report_fatal(kernel->compilation, refusal->pos, "%s", refusal->message);
}
