// A local search. It starts from the plan that allows everything and leaves the rest to the passes' rules of
// thumb, gives things up until the kernel fits, and then tries the changes that the lowered code suggests.
#include "codegen/planner.h"

#include "codegen/mma/plan.h"

enum {
    MAX_EFFORT = 40000, // values, summed over the plans that are lowered by choice; keeps the time linear
    TYPICAL_BLOCKS = 8, // for each multiprocessor
    ENOUGH_STAGES = 3,
};

// A change must promise more than the model's own error in telling like plans apart.
static const double WORTHWHILE = 0.97;

typedef struct Planner {
    Lowering *lower;
    void *context;
    Backend *best;
    int effort;
} Planner;

static bool fits(const Backend *backend) {
    return !backend->refusal.message;
}

static double cycles_of(const Backend *backend) {
    int each = backend->options->blocks_per_sm ? backend->options->blocks_per_sm : TYPICAL_BLOCKS;
    return typical_cycles(&backend->program->cost, &backend->hardware.gpu,
                          each * backend->hardware.gpu.sm_count);
}

static bool is_better(const Backend *candidate, const Backend *best) {
    return fits(candidate) && (!fits(best) || cycles_of(candidate) < WORTHWHILE * cycles_of(best));
}

static bool consider(Planner *planner, Plan plan) {
    if (planner->effort + planner->best->kernel->value_count > MAX_EFFORT)
        return false;
    Backend *candidate = planner->lower(planner->context, plan);
    planner->effort += candidate->kernel->value_count;
    bool wins = is_better(candidate, planner->best);
    if (wins)
        planner->best = candidate;
    return wins;
}

static Plan toggled(Plan plan, unsigned features) {
    plan.allowed ^= features;
    return plan;
}

// Stages that were asked for are not given up in silence.
static unsigned concessions(const Backend *backend) {
    return backend->used & ~(backend->kernel->hints.stages > 1 ? ALLOW_PREFETCH : 0u);
}

// Gives up the one feature that costs least and makes room. If none does, the least missed goes, and so on.
// Prefetching and wgmma go last of all. What then turns out to have gone in vain comes back.
static void make_fit(Planner *planner) {
    while (!fits(planner->best) && concessions(planner->best)) {
        Plan plan = planner->best->plan;
        unsigned options = concessions(planner->best), first = options & -options;
        planner->best = planner->lower(planner->context, toggled(plan, first));
        for (unsigned feature = first << 1; feature < ALLOW_PREFETCH; feature <<= 1)
            if (options & feature)
                consider(planner, toggled(plan, feature));
    }
    for (unsigned feature = ALLOW_WGMMA; feature && fits(planner->best); feature >>= 1) {
        unsigned missing = ALLOW_ALL & ~planner->best->plan.allowed;
        if (missing & feature && missing != feature)
            consider(planner, toggled(planner->best->plan, feature));
    }
}

static bool lacks_stages(const Backend *backend) {
    for (int i = 0; i < backend->rings.count; i++) {
        const Ring *ring = backend->rings.items[i];
        if (ring->in_loop && ring->stages < min_int(ENOUGH_STAGES, ring->max_stages))
            return true;
    }
    return false;
}

static void consider_warps(Planner *planner) {
    const Backend *best = planner->best;
    Plan more = best->plan, fewer = best->plan;
    more.warps = 2 << best->team.warp_bits;
    fewer.warps = more.warps / 4;
    if (best->kernel->hints.warps)
        return;
    // More warps have more registers between them, and fewer have less to exchange.
    if (best->spilled_registers && more.warps <= MAX_WARPS / 2)
        consider(planner, more);
    if (best->program->barriers && best->products.count > 1 && fewer.warps >= WARPGROUP_WARPS)
        consider(planner, fewer);
}

Backend *choose_plan(Lowering *lower, void *context) {
    Planner planner = {lower, context, .best = lower(context, (Plan){ALLOW_ALL, .teams = 1})};
    make_fit(&planner);
    if (!fits(planner.best) || !planner.best->products.count)
        return planner.best;
    consider_warps(&planner);
    if (lacks_stages(planner.best) && planner.best->used & ALLOW_TMA_STORES)
        consider(&planner, toggled(planner.best->plan, ALLOW_TMA_STORES));
    return planner.best;
}
