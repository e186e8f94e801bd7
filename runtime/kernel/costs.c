#include "runtime/kernel/costs.h"

#include <stdlib.h>

#include "runtime/base/cache.h"
#include "runtime/base/parallel.h"
#include "runtime/kernel/program_cache.h"
#include "runtime/kernel/variant.h"

typedef struct Planning {
    const Call *call;
    const Candidates *candidates;
    Costs *costs;
    atomic_bool ran_out_of_memory;
} Planning;

typedef struct Plan {
    const Call *call;
    const Instance *outline;
    PlannedCost *planned;
} Plan;

// The grid is taken to be large, and even so that blocks may pair. An estimate allows for the real one.
static void plan(Compilation *compilation, void *data) {
    const Plan *job = data;
    const tilec_options *asked = &job->call->target->options;
    CodegenOptions options = {.arch = asked->arch,
                              .gpu = job->call->model,
                              .even_blocks = {true, true, true},
                              .dependent_launch = launches_dependently(asked)};
    const Cost *cost = plan_cost(build_with_facts(compilation, job->outline, job->call->facts), &options);
    if (cost)
        *job->planned = (PlannedCost){true, *cost};
}

// One that is refused in any other way does not fit either.
static void plan_in_worker(int combination, void *data) {
    Planning *planning = data;
    Plan job = {planning->call, planning->candidates->outlines[combination],
                &planning->costs->planned[combination]};
    if (job.outline && run_briefly(planning->candidates->compilation.source, plan, &job,
                                   TILEC_ERROR_PROGRAM) == TILEC_ERROR_MEMORY)
        planning->ran_out_of_memory = true;
}

static tilec_status recall_or_plan(const Call *call, const Candidates *candidates, Costs *costs) {
    int count = call->instance->combination_count;
    Bytes planned = {(char *)costs->planned, (size_t)count * sizeof *costs->planned}, stored = {0};
    Hash disk_key = hash_string(costs->key, "costs");
    bool cacheable = add_build_id(&disk_key);
    bool hit = cacheable && cache_read(disk_key, &stored) && stored.size == planned.size;
    if (hit)
        memcpy(planned.data, stored.data, planned.size);
    free(stored.data);
    if (hit)
        return TILEC_OK;
    Planning planning = {call, candidates, costs, false};
    TRY(parallel_for(count, plan_in_worker, &planning));
    if (planning.ran_out_of_memory)
        return FAIL_OUT_OF_MEMORY();
    if (cacheable)
        cache_write(disk_key, &planned, 1);
    return TILEC_OK;
}

tilec_status find_costs(const Call *call, Candidates *candidates, const Costs **found) {
    uint64_t words[MAX_CLASS_WORDS];
    Hash key = hash_bytes(candidates->key, words, class_words(call, words) * sizeof *words);
    for (*found = candidates->costs; *found; *found = (*found)->next)
        if (same_hash((*found)->key, key))
            return TILEC_OK;
    size_t bytes = sizeof(Costs) + (size_t)call->instance->combination_count * sizeof(PlannedCost);
    Costs *fresh = calloc(1, bytes);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    fresh->key = key;
    tilec_status status = recall_or_plan(call, candidates, fresh);
    if (status) {
        free(fresh);
        return status;
    }
    call->instance->bytes += bytes;
    PUBLISH(&candidates->costs, fresh);
    *found = fresh;
    return TILEC_OK;
}
