#include "runtime/kernel/candidates.h"

#include <stdlib.h>

#include "runtime/base/interrupt.h"
#include "runtime/kernel/costs.h"

typedef struct Outlining {
    const Call *call;
    Candidates *candidates;
} Outlining;

static bool never_meets_requirements(const Kernel *kernel) {
    FOR_EACH_OP (op, kernel->launch)
        if (op->code == OP_ASSERT && is_defined_by(operand(op, 0), OP_CONSTANT) && !operand(op, 0)->op->bits)
            return true;
    return false;
}

static void outline_all(Compilation *compilation, void *data) {
    const Outlining *job = data;
    const Instance *base = job->call->instance;
    const Signature *signature = base->binding->signature;
    Candidates *candidates = job->candidates;
    Arena *arena = &compilation->arena;
    BindRequest request = bind_request(compilation, base->configuration, job->call);
    request.defers_requirements = true;
    candidates->outlines = ARENA_ARRAY(arena, Instance *, base->combination_count);
    candidates->key = HASH_START;
    for (int i = 0; i < base->combination_count; i++) {
        BindRequest chosen = with_combination(arena, signature, &request, i);
        const Binding *binding = bind_quietly(compilation, signature, &chosen);
        const Kernel *kernel = binding ? build_launch_only(compilation, binding) : NULL;
        // With guards, the constants that break `requires` may be this call's alone.
        if (!kernel || (!kernel->guard_count && never_meets_requirements(kernel)))
            continue;
        Instance *outline = candidates->outlines[i] = ARENA_NEW(arena, Instance);
        outline->configuration = base->configuration;
        outline->arch = base->arch;
        outline->binding = binding;
        outline->kernel = kernel;
        describe_instance(arena, outline);
        candidates->key = hash_bytes(hash_integer(candidates->key, i), &outline->key, sizeof outline->key);
    }
}

static tilec_status add_candidates(const Call *call, Candidates **added) {
    Instance *instance = call->instance;
    Candidates *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    fresh->compilation.source = instance->compilation.source;
    tilec_status status =
        run_compiler(&fresh->compilation, outline_all, &(Outlining){call, fresh}, TILEC_ERROR_PROGRAM);
    if (status) {
        candidates_free(fresh);
        return status;
    }
    instance->bytes += fresh->compilation.arena.reserved_bytes;
    PUBLISH(&instance->candidates, fresh);
    *added = fresh;
    return TILEC_OK;
}

static bool visit_range(const Call *call, const Candidates *candidates, int first, int end,
                        CandidateVisitor *visitor, void *data) {
    uint64_t parameters[MAX_PARAMETERS];
    memcpy(parameters, call->parameters, (size_t)call->instance->named_count * sizeof *parameters);
    for (int i = first; i < end; i++) {
        const Instance *outline = candidates->outlines[i];
        int64_t grid[3];
        Fit fit =
            outline ? run_launch_code(outline, call->target->sm_count, parameters, grid, NULL) : IS_REFUSED;
        if (fit == NEEDS_OTHER_CONSTANTS)
            return false;
        if (fit == FITS)
            visitor(i, parameters, grid, data);
    }
    return true;
}

bool visit_candidates(const Call *call, const Candidates *candidates, CandidateVisitor *visitor, void *data) {
    return visit_range(call, candidates, 0, call->instance->combination_count, visitor, data);
}

void visit_candidate(const Call *call, const Candidates *candidates, int combination,
                     CandidateVisitor *visitor, void *data) {
    visit_range(call, candidates, combination, combination + 1, visitor, data);
}

static bool has_guards(const Call *call, const Candidates *candidates) {
    for (int i = 0; i < call->instance->combination_count; i++)
        if (candidates->outlines[i] && candidates->outlines[i]->last_guard)
            return true;
    return false;
}

static void note_first(int combination, const uint64_t *parameters, const int64_t grid[3], void *first) {
    (void)parameters, (void)grid;
    if (*(int *)first < 0)
        *(int *)first = combination;
}

tilec_status find_candidates(const Call *call, Candidates **found) {
    for (*found = call->instance->candidates; *found; *found = (*found)->next)
        if (!has_guards(call, *found) || visit_candidates(call, *found, note_first, &(int){0}))
            return TILEC_OK;
    return add_candidates(call, found);
}

int first_combination(const Call *call) {
    Candidates *candidates;
    int first = -1;
    tilec_status status = find_candidates(call, &candidates);
    if (!status)
        visit_candidates(call, candidates, note_first, &first);
    else if (status == TILEC_ERROR_CANCELLED)
        set_interrupt_pending(true); // for the binder, which comes next
    return first;
}

void candidates_free(Candidates *candidates) {
    for (Candidates *next; candidates; candidates = next) {
        next = candidates->next;
        for (Costs *costs = candidates->costs, *later; costs; costs = later) {
            later = costs->next;
            free(costs);
        }
        compilation_free(&candidates->compilation);
        free(candidates);
    }
}
