// A local search. It starts from the plan that allows everything and leaves the rest to the passes' rules of
// thumb, gives things up until the kernel fits, and then tries the changes that the lowered code suggests.
#include "codegen/planner.h"

#include <math.h>

#include "codegen/mma/plan.h"

enum {
    MAX_EFFORT = 40000, // values, summed over the plans that are lowered by choice; keeps the time linear
    TYPICAL_BLOCKS = 8, // for each multiprocessor
    TYPICAL_EXTENT = 2048,
    SHORT_EXTENT = 1024,
    LARGE_EXCHANGE_BYTES = 4 * KIB,
    MOST_REGISTERS_WITH_FEWER_WARPS = 168,
    FREED_BY_TURNING = 32,    // registers, at most
    MISCOUNTED_REGISTERS = 2, // so few over the limit were never seen to spill
    SHOWN_LOSERS = 3,
};

// A change must promise more than the model's own error in telling like plans apart.
static const double WORTHWHILE = 0.97;
static const double WORTH_FEWER_WARPS = 0.95; // it is less sure of kernels without products
static const double LEVEL = 1.02;
static const double WORTH_EXCHANGING = 0.85;
static const double MOSTLY_BUSY = 0.7;

typedef struct Planner {
    Lowering *lower;
    void *context;
    Backend *best;
    int effort;
    const Backend *losers[SHOWN_LOSERS]; // the fastest first, for `explain`
} Planner;

static bool fits(const Backend *backend) {
    return !backend->refusal.message;
}

static double cycles_for_extent(const Backend *backend, const Cost *cost, int extent) {
    // Blocks without products are smaller and more, and seldom share what they load.
    bool multiplies = backend->products.count;
    int each = backend->options->blocks_per_sm ? backend->options->blocks_per_sm
                                               : TYPICAL_BLOCKS * (multiplies ? 1 : 2);
    return typical_cycles(cost, &backend->hardware.gpu, each * backend->hardware.gpu.sm_count, extent,
                          multiplies ? 0.1 : 1);
}

static double cycles_at(const Backend *backend, const Cost *cost) {
    return cycles_for_extent(backend, cost, TYPICAL_EXTENT);
}

static double cycles_of(const Backend *backend) {
    return cycles_at(backend, &backend->program->cost);
}

// One plan serves all sizes, so one that is level at a typical size wins if it is better at a small one.
static bool is_better(const Backend *candidate, const Backend *best) {
    if (!fits(candidate) || !fits(best))
        return fits(candidate);
    double ratio = cycles_of(candidate) / cycles_of(best);
    return ratio < WORTHWHILE ||
           (ratio < LEVEL && cycles_for_extent(candidate, &candidate->program->cost, SHORT_EXTENT) <
                                 WORTHWHILE * cycles_for_extent(best, &best->program->cost, SHORT_EXTENT));
}

static const char *describe_plan(const Backend *backend) {
    static const char *const FEATURES[] = {"TMA stores",
                                           "second slots for operands",
                                           "optional staging",
                                           "rotation",
                                           "packing",
                                           "clusters",
                                           "warp specialization",
                                           "TMA",
                                           "prefetching",
                                           "wgmma"};
    Text text = {.arena = backend->arena};
    text_printf(&text, "%s%d warps", backend->plan.teams > 1 ? "two teams of " : "",
                1 << backend->team.warp_bits);
    text_append(&text, backend->plan.needs_company ? " beside a second block" : "");
    text_append(&text, backend->plan.has_one_box ? " with one box for stores" : "");
    for (int i = 0, turned = 0; i < MAX_FLIPPED; i++)
        if (backend->plan.flipped >> i & 1)
            text_printf(&text, turned++ ? " and %d" : " turning round product %d", i + 1);
    for (int i = 0, missing = 0; i < COUNT_OF(FEATURES); i++)
        if (!(backend->plan.allowed >> i & 1))
            text_printf(&text, " %s %s", missing++ ? "or" : "without", FEATURES[i]);
    return text_string(&text);
}

static bool compare(Planner *planner, Backend *candidate) {
    planner->effort += candidate->kernel->value_count;
    bool wins = is_better(candidate, planner->best);
    const Backend *loser = wins ? planner->best : candidate;
    for (int i = 0; i < SHOWN_LOSERS && loser && fits(loser); i++) {
        const Backend *rival = planner->losers[i];
        if (!rival || cycles_of(loser) < cycles_of(rival)) {
            planner->losers[i] = loser;
            loser = rival;
        }
    }
    if (wins)
        planner->best = candidate;
    return wins;
}

static bool consider(Planner *planner, Plan plan) {
    if (planner->effort + planner->best->kernel->value_count > MAX_EFFORT)
        return false;
    return compare(planner, planner->lower(planner->context, plan));
}

static Plan toggled(Plan plan, unsigned features) {
    plan.allowed ^= features;
    return plan;
}

// Stages that were asked for are not given up in silence.
static unsigned concessions(const Backend *backend) {
    return backend->used & ~(backend->kernel->hints.stages > 1 ? ALLOW_PREFETCH : 0u);
}

// Of several features that were given up together, some may have gone in vain.
static void take_back(Planner *planner) {
    for (unsigned feature = ALLOW_WGMMA; feature && fits(planner->best); feature >>= 1) {
        unsigned missing = ALLOW_ALL & ~planner->best->plan.allowed;
        if (missing & feature && missing != feature)
            consider(planner, toggled(planner->best->plan, feature));
    }
}

// Gives up the one feature that costs least and makes room. If none does, the least missed goes, and so on.
// Prefetching and wgmma go last of all.
static void make_fit(Planner *planner) {
    while (!fits(planner->best) && concessions(planner->best)) {
        Plan plan = planner->best->plan;
        unsigned options = concessions(planner->best), first = options & -options;
        // A long kernel has no time to try them one by one.
        if (planner->best->kernel->value_count > MAX_EFFORT / 4 && first < ALLOW_PREFETCH)
            first = options & (ALLOW_PREFETCH - 1);
        planner->best = planner->lower(planner->context, toggled(plan, first));
        for (unsigned feature = 1; feature < ALLOW_PREFETCH; feature <<= 1)
            if (options & ~first & feature)
                consider(planner, toggled(plan, feature));
    }
    take_back(planner);
}

// Whether a loop has a ring of one slot, or would be faster with all its loads in flight.
static bool lacks_stages(const Backend *backend) {
    for (int i = 0; i < backend->rings.count; i++) {
        const Ring *ring = backend->rings.items[i];
        if (ring->in_loop && ring->stages - ring->holds_two < min_int(2, ring->max_stages))
            return true;
    }
    Cost ideal = backend->program->cost;
    for (int i = 0; i < MAX_SECTIONS; i++)
        ideal.pace.sections[i].passes_in_flight *= MAX_STAGES;
    return cycles_at(backend, &ideal) < WORTHWHILE * cycles_of(backend);
}

// Buffers that the kernel could do without may be worth less than another stage, alone or together.
static void consider_room_for_stages(Planner *planner) {
    Plan plan = planner->best->plan;
    unsigned used = planner->best->used;
    plan.has_one_box = true;
    if (used & ALLOW_TMA_STORES && lacks_stages(planner->best))
        consider(planner, plan);
    plan = planner->best->plan;
    for (unsigned feature = ALLOW_TMA_STORES; feature <= ALLOW_ROTATION && lacks_stages(planner->best);
         feature <<= 1) {
        if (!(used & feature))
            continue;
        plan = toggled(plan, feature);
        if (!consider(planner, toggled(planner->best->plan, feature)) &&
            plan.allowed != (planner->best->plan.allowed ^ feature) && consider(planner, plan))
            take_back(planner);
    }
}

// Gives the best that `search` reaches from `start`, without comparing it with the planner's own best.
static Backend *search_from(Planner *planner, Backend *start, void search(Planner *)) {
    Planner own = {planner->lower, planner->context, start, .effort = planner->effort};
    search(&own);
    planner->effort = own.effort;
    return own.best;
}

// For a plan that may need to give up other things than the best one did. NULL if the effort is spent.
static Backend *lower_fitted(Planner *planner, Plan plan) {
    if (planner->effort + planner->best->kernel->value_count > MAX_EFFORT)
        return NULL;
    return search_from(planner, planner->lower(planner->context, plan), make_fit);
}

// Whether the warps of a multiprocessor wait for so much of the time that more of them could help.
static bool leaves_pipes_idle(const Backend *backend) {
    Cost ideal = backend->program->cost;
    for (int i = 0; i < MAX_SECTIONS; i++) {
        Lap *pass = &ideal.pace.sections[i];
        pass->alone = 0;
        for (int pipe = 0; pipe < PIPE_COUNT; pipe++)
            pass->alone = fmaxf(pass->alone, pass->busy[pipe]);
    }
    return cycles_at(backend, &ideal) < MOSTLY_BUSY * cycles_of(backend);
}

static bool spills_more(const Backend *a, const Backend *b) {
    return a->spilled_registers > max_int(b->spilled_registers, MISCOUNTED_REGISTERS);
}

// Gives the loser between the first plan and one with half its warps, if they were compared.
static Backend *consider_warps(Planner *planner) {
    Backend *best = planner->best;
    Plan more = best->plan, fewer = best->plan;
    more.warps = 2 << best->team.warp_bits;
    fewer.warps = more.warps / 4;
    if (best->kernel->hints.warps)
        return NULL;
    // More warps have more registers between them, and fewer have less to exchange.
    bool wants_more = best->spilled_registers || (best->uses_wgmma && leaves_pipes_idle(best));
    Backend *roomier = wants_more && more.warps <= MAX_WARPS / 2 ? lower_fitted(planner, more) : NULL;
    if (roomier)
        compare(planner, roomier);
    bool may_halve = best->program->barriers && best->products.count > 1 && fewer.warps >= WARPGROUP_WARPS;
    Backend *leaner = may_halve ? lower_fitted(planner, fewer) : NULL;
    if (!leaner || !fits(leaner))
        return NULL;
    return !spills_more(leaner, best) && compare(planner, leaner) ? best : leaner;
}

// Each warp of a loop repeats its scalar work, and the last steps of its reductions. More blocks must make up
// for the warps. Spills are not in the cost of a kernel without products, so registers are a limit here.
static void consider_fewer_warps(Planner *planner) {
    while (!planner->best->kernel->hints.warps && planner->best->program->cost.workload.section_count > 1 &&
           planner->best->team.warp_bits && !planner->best->team.block_bits) {
        const Backend *best = planner->best;
        Plan fewer = best->plan;
        fewer.warps = 1 << (best->team.warp_bits - 1);
        Backend *leaner = lower_fitted(planner, fewer);
        if (!leaner || !fits(leaner) || leaner->sizing.occupancy <= best->sizing.occupancy ||
            leaner->needed_registers > MOST_REGISTERS_WITH_FEWER_WARPS ||
            cycles_of(leaner) > WORTH_FEWER_WARPS * cycles_of(best) || !compare(planner, leaner))
            return;
    }
}

// Those of the large tiles that warps pass to one another.
static int exchanged_bytes(const Backend *backend) {
    int bytes = 0;
    for (int i = 0; i < backend->buffers.count && backend->program->barriers; i++) {
        const Buffer *buffer = backend->buffers.items[i];
        if (!(buffer->ring && buffer->ring->transfers.count) && !buffer->warp_bytes &&
            buffer->slot_bytes >= LARGE_EXCHANGE_BYTES)
            bytes += buffer->slot_bytes;
    }
    return bytes;
}

// The plan in which all of a group's products go one way round.
static Plan with_group_turned(const Backend *backend, int group, bool is_across) {
    Plan plan = backend->plan;
    for (int i = group; i < min_int(backend->products.count, MAX_FLIPPED); i++) {
        const MmaPlan *product = backend->products.items[i];
        plan.flipped ^=
            (uint32_t)(product->group == group && product->can_swap && product->is_across != is_across) << i;
    }
    return plan;
}

// A tile that goes from one product to the next through shared memory may not have to, if either is turned
// round. That also changes what there is room for. The model is less sure of barriers than of anything else,
// so only a lack of registers or a large gain is a reason to exchange more.
static void consider_orientations(Planner *planner, Allowance allowed) {
    int count = min_int(planner->best->products.count, MAX_FLIPPED);
    for (int i = 0, untried = count; count > 1 && untried-- && exchanged_bytes(planner->best); i++) {
        const Backend *before = planner->best;
        for (int is_across = 0; is_across < 2; is_across++) {
            Plan plan = with_group_turned(before, i % count, is_across);
            plan.allowed = allowed;
            Backend *turned = plan.flipped != before->plan.flipped ? lower_fitted(planner, plan) : NULL;
            if (turned && fits(turned) &&
                (exchanged_bytes(turned) <= exchanged_bytes(before) || before->spilled_registers ||
                 cycles_of(turned) < WORTH_EXCHANGING * cycles_of(before)))
                compare(planner, turned);
        }
        // The others may now be better the other way.
        untried = planner->best == before ? untried : count - 1;
    }
}

// A lone warpgroup waits for each of its own steps, which a second block would hide. That may be worth the
// buffers that the kernel could do without, but for those of its loads.
static void consider_second_block(Planner *planner) {
    const Backend *best = planner->best;
    if (!best->uses_wgmma || team_threads(best->team) > WARPGROUP_THREADS || best->registers.occupancy > 1 ||
        best->options->blocks_per_sm == 1 || best->kernel->hints.occupancy || best->spilled_registers)
        return;
    Plan plan = best->plan;
    plan.needs_company = true;
    plan.allowed &= ~(best->used & (ALLOW_TMA_STORES | ALLOW_ALTERNATION | ALLOW_ROTATION));
    if (compare(planner, search_from(planner, planner->lower(planner->context, plan), take_back)))
        planner->best->program->cost.lone_pace = best->program->cost.lone_pace;
}

static void refine(Planner *planner) {
    consider_orientations(planner, ALLOW_ALL);
    Allowance before = planner->best->plan.allowed;
    consider_room_for_stages(planner);
    // While stages were short, that hid whatever else was slow.
    if (planner->best->plan.allowed != before)
        consider_orientations(planner, planner->best->plan.allowed);
    consider_second_block(planner);
}

// Which way round products should go depends on the number of warps, so a number that lost at first may win
// once they are turned.
static void give_second_chance(Planner *planner, Backend *loser) {
    Backend *refined = search_from(planner, loser, refine);
    if (!spills_more(refined, planner->best))
        compare(planner, refined);
}

// It takes two blocks on a multiprocessor, and sums that one warpgroup can hold.
static void consider_ping_pong(Planner *planner) {
    const Backend *best = planner->best;
    int warps = best->kernel->hints.warps,
        words = (best->sizing.tile_registers + best->operand_registers) * team_threads(best->team);
    if (!best->blocks.loop || best->options->blocks_per_sm == 1 || best->options->splits ||
        (warps && warps != WARPGROUP_WARPS) || best->kernel->hints.occupancy ||
        words > MOST_SUMS * WARPGROUP_THREADS)
        return;
    // Shared memory is spent differently, so what was given up may be worth having after all.
    bool wins = consider(planner, (Plan){ALLOW_ALL, WARPGROUP_WARPS, 2, .flipped = best->plan.flipped});
    if (!wins && best->plan.allowed != ALLOW_ALL)
        wins =
            consider(planner, (Plan){best->plan.allowed, WARPGROUP_WARPS, 2, .flipped = best->plan.flipped});
    if (wins)
        planner->best->program->cost.lone_pace = best->program->cost.lone_pace;
}

static const char *describe_search(const Planner *planner) {
    Text text = {.arena = planner->best->arena};
    text_printf(&text, "cycles for a launch of middling size: %s, %.0f", describe_plan(planner->best),
                cycles_of(planner->best));
    for (int i = 0; i < SHOWN_LOSERS && planner->losers[i]; i++)
        text_printf(&text, "; %s%s, %.0f", i ? "" : "against ", describe_plan(planner->losers[i]),
                    cycles_of(planner->losers[i]));
    return text_string(&text);
}

Backend *choose_plan(Lowering *lower, void *context) {
    Backend *first = lower(context, (Plan){ALLOW_ALL, .teams = 1});
    Planner planner = {lower, context, first, .effort = 0};
    make_fit(&planner);
    if (fits(planner.best) && planner.best->products.count) {
        Backend *loser = consider_warps(&planner);
        refine(&planner);
        if (loser && loser->spilled_registers <= FREED_BY_TURNING)
            give_second_chance(&planner, loser);
        consider_ping_pong(&planner);
    } else if (fits(planner.best)) {
        consider_fewer_warps(&planner);
    }
    if (planner.losers[0])
        report_schedule(planner.best, "replanned", planner.best != first, describe_search(&planner));
    return planner.best;
}
