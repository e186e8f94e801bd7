#include "runtime/kernel/rank.h"

#include <stdlib.h>

#include "runtime/base/interrupt.h"
#include "runtime/kernel/costs.h"

enum { MAX_HOPEFULS = 6 };

typedef struct Hopeful {
    Ranked undivided;
    double hope;
} Hopeful;

typedef struct Ranking {
    const Call *call;
    Candidates *candidates;
    const Costs *costs;
    Ranked *fastest; // in order; of two that are equal, the earlier combination comes first
    int count, capacity;
    // A new shape must be quick to choose for, so only these few are also tried split and trimmed.
    Hopeful hopefuls[MAX_HOPEFULS + 1];
    int hopeful_count;
    bool is_thorough; // all are
} Ranking;

static bool comes_after(const Ranked *a, const Ranked *b) {
    double later = a->estimate.microseconds - b->estimate.microseconds;
    return later > 0 || (!later && a->combination > b->combination);
}

static void insert_ranked(Ranking *ranking, Ranked ranked) {
    int place = ranking->count < ranking->capacity ? ranking->count++ : ranking->capacity;
    for (; place > 0 && comes_after(&ranking->fastest[place - 1], &ranked); place--)
        if (place < ranking->capacity)
            ranking->fastest[place] = ranking->fastest[place - 1];
    if (place < ranking->capacity)
        ranking->fastest[place] = ranked;
}

// They are kept in order, and the last of one too many is ranked as it is.
static void add_hopeful(Ranking *ranking, Hopeful fresh) {
    int place = ranking->hopeful_count++;
    for (; place > 0 && ranking->hopefuls[place - 1].hope > fresh.hope; place--)
        ranking->hopefuls[place] = ranking->hopefuls[place - 1];
    ranking->hopefuls[place] = fresh;
    if (ranking->hopeful_count > MAX_HOPEFULS)
        insert_ranked(ranking, ranking->hopefuls[--ranking->hopeful_count].undivided);
}

static const uint64_t *as_estimated(const Ranking *ranking, int combination, const uint64_t *parameters,
                                    uint64_t *portable) {
    const Instance *outline = ranking->candidates->outlines[combination];
    if (!ranking->call->is_portable)
        return parameters;
    for (int i = 0; i < outline->kernel->parameters.count; i++)
        portable[i] = i >= outline->named_count || outline->sources[i].steers
                          ? parameters[i]
                          : stand_in(outline->kernel->parameters.items[i].value->type.dtype);
    return portable;
}

static void rank_in_all_forms(int combination, const uint64_t *parameters, const int64_t grid[3],
                              void *data) {
    Ranking *ranking = data;
    uint64_t portable[MAX_PARAMETERS];
    Estimate estimate = estimate_time(&ranking->costs->planned[combination].cost, &ranking->call->model,
                                      as_estimated(ranking, combination, parameters, portable), grid);
    insert_ranked(ranking, (Ranked){combination, ranking->candidates->outlines[combination], estimate});
}

static void screen(int combination, const uint64_t *parameters, const int64_t grid[3], void *data) {
    Ranking *ranking = data;
    const PlannedCost *planned = &ranking->costs->planned[combination];
    if (!planned->fits)
        return;
    if (ranking->is_thorough || planned->cost.workload.split_hint > 1) {
        rank_in_all_forms(combination, parameters, grid, ranking);
        return;
    }
    uint64_t portable[MAX_PARAMETERS];
    Outlook outlook = estimate_undivided(&planned->cost, &ranking->call->model,
                                         as_estimated(ranking, combination, parameters, portable), grid);
    Ranked ranked = {combination, ranking->candidates->outlines[combination], outlook.estimate};
    add_hopeful(ranking, (Hopeful){ranked, outlook.hope});
}

// Those that cannot even hope to be fastest are spared a closer look.
static void rank_hopefuls(Ranking *ranking) {
    for (int i = 0; i < ranking->hopeful_count; i++) {
        const Hopeful *hopeful = &ranking->hopefuls[i];
        if (i && hopeful->hope > ranking->fastest->estimate.microseconds)
            insert_ranked(ranking, hopeful->undivided);
        else
            visit_candidate(ranking->call, ranking->candidates, hopeful->undivided.combination,
                            rank_in_all_forms, ranking);
    }
}

tilec_status rank_fastest(const Call *call, bool is_thorough, Ranked *fastest, int capacity, int *count) {
    Ranking ranking = {.call = call, .fastest = fastest, .capacity = capacity, .is_thorough = is_thorough};
    TRY(find_candidates(call, &ranking.candidates));
    TRY(find_costs(call, ranking.candidates, &ranking.costs));
    visit_candidates(call, ranking.candidates, screen, &ranking);
    rank_hopefuls(&ranking);
    if (interrupted())
        return FAIL_INTERRUPTED();
    // Stand-ins may break `requires` for all. The binder, which passes over what is unknown, has chosen one.
    for (int i = call->instance->combination;
         call->is_vague && !ranking.count && i < call->instance->combination_count; i++)
        if (ranking.costs->planned[i].fits)
            fastest[ranking.count++] = (Ranked){.combination = i, .outline = ranking.candidates->outlines[i]};
    *count = ranking.count;
    return TILEC_OK;
}

tilec_status rank_combinations(const Call *call, bool is_thorough, Ranked **ranking, int *count) {
    int capacity = call->instance->combination_count;
    if (!(*ranking = calloc((size_t)capacity, sizeof **ranking)))
        return FAIL_OUT_OF_MEMORY();
    tilec_status status = rank_fastest(call, is_thorough, *ranking, capacity, count);
    if (status) {
        free(*ranking);
        *ranking = NULL;
    }
    return status;
}
