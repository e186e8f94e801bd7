// The tuner's strategy: the choices and @tune, then one hint at a time around the leaders, then the hints
// that helped together, and last a longer race among the best.
#include <stdlib.h>

#include "ir/check/hints.h"
#include "runtime/kernel/pool.h"
#include "runtime/kernel/rank.h"
#include "runtime/tune/records.h"
#include "runtime/tune/trials.h"
#include "support/bits.h"

enum {
    MAX_COMBINATIONS = 256, // of a larger space, the best predicted choices with a sample of @tune
    FEWEST_CHOICES = 4,
    LEADERS = 3,
    FINALISTS = 6,
    FINAL_MIN_RUNS = 5,
    MAX_HINT_VALUES = 8,
};

static const double FINAL_SECONDS_EACH = 0.04;
// The defaults suit a whole class of shapes, so they give way only to what is clearly faster.
static const double CLEAR_GAIN = 0.99;

static const struct {
    const char *name;
    int values[MAX_HINT_VALUES]; // end at the first 0
} HINT_SPACE[] = {{"stages", {2, 3, 4, 5, 6, 8}},
                  {"warps", {1, 2, 4, 8, 16, 32}},
                  {"cluster", {1, 2, 4, 8}},
                  {"occupancy", {1, 2, 3, 4}},
                  {"split", {1, 2, 3, 4, 6, 8, 16}}};

static const Configuration *base_of(const Trials *trials) {
    return trials->original->instance->configuration;
}

static bool is_free(const Configuration *base, const TuneAxis *axis) {
    Hints hints = base->hints;
    return axis->constant ? !find_setting(base, axis->name) : !*hint_field(&hints, find_hint(axis->name));
}

// Reads `number` as one digit for each free axis.
static tilec_status add_combination(Trials *trials, const Configuration *chosen, uint64_t number,
                                    Change *changes) {
    const Configuration *base = base_of(trials);
    const Signature *signature = base->kernel->signature;
    Hints hints = base->hints;
    int count = 0;
    for (const TuneAxis *axis = signature->tune.items; axis < signature->tune.items + signature->tune.count;
         axis++) {
        if (!is_free(base, axis))
            continue;
        Constant value = axis->values.items[number % (uint64_t)axis->values.count];
        number /= (uint64_t)axis->values.count;
        if (axis->constant)
            changes[count++] = (Change){.setting = {axis->constant->name, value, "@tune"}};
        else
            *hint_field(&hints, find_hint(axis->name)) = (int)value.integer;
    }
    return add_trial(trials, chosen, changes, count, hints);
}

// Multiples of the golden ratio, whose upper bits are spread evenly.
static uint64_t scatter(int index) {
    return (uint64_t)index * 0x9e3779b97f4a7c15 >> 16;
}

static uint64_t tune_space_size(const Configuration *base) {
    const Signature *signature = base->kernel->signature;
    uint64_t size = 1;
    for (int i = 0; i < signature->tune.count; i++)
        if (is_free(base, &signature->tune.items[i]) &&
            __builtin_mul_overflow(size, signature->tune.items[i].values.count, &size))
            size = UINT64_MAX;
    return size;
}

static tilec_status add_tune_space(Trials *trials, const Configuration *chosen, int most) {
    uint64_t size = tune_space_size(base_of(trials));
    Change *changes = calloc((size_t)chosen->kernel->signature->tune.count + 1, sizeof *changes);
    tilec_status status = changes ? TILEC_OK : FAIL_OUT_OF_MEMORY();
    for (int i = 0; i < most && (uint64_t)i < size && !status; i++)
        status = add_combination(trials, chosen, size > (uint64_t)most ? scatter(i) : (uint64_t)i, changes);
    free(changes);
    return status;
}

static tilec_status add_ranked(Trials *trials, const Ranked *ranking, int count) {
    const Configuration *base = base_of(trials);
    if (count == 0) // none fits with the defaults, but one may with some of @tune
        return add_tune_space(trials, base, MAX_COMBINATIONS);
    count = min_int(count, max_int(FEWEST_CHOICES, (int)(MAX_COMBINATIONS / tune_space_size(base))));
    for (int i = 0; i < count; i++) {
        Configuration *chosen;
        TRY(configuration_choose(base, ranking[i].combination, &chosen));
        tilec_status status = add_tune_space(trials, chosen, MAX_COMBINATIONS / count);
        configuration_free(chosen);
        TRY(status);
    }
    return TILEC_OK;
}

static tilec_status add_constants(Trials *trials) {
    Ranked *ranking = NULL;
    int count = 0;
    TRY(add_trial(trials, base_of(trials), NULL, 0, base_of(trials)->hints));
    if (trials->original->instance->combination_count > 1)
        TRY(rank_combinations(trials->original, true, &ranking, &count));
    tilec_status status = add_ranked(trials, ranking, count);
    free(ranking);
    return status;
}

// Finds the fastest of the trials, fastest first, and returns how many there are.
static int find_fastest(const Trials *trials, Trial **fastest, int wanted) {
    int count = 0;
    for (int i = 0; i < trials->count; i++) {
        Trial *trial = trials->items[i];
        if (trial->status || trial->is_repeat)
            continue;
        int place = count < wanted ? count++ : wanted;
        for (; place > 0 && fastest[place - 1]->seconds > trial->seconds; place--)
            if (place < wanted)
                fastest[place] = fastest[place - 1];
        if (place < wanted)
            fastest[place] = trial;
    }
    return count;
}

// Far fewer warps than the leader has would spill, and such code takes very long to compile.
static bool is_near_in_warps(const Trial *leader, int warps) {
    int own = leader->variant->program.threads / WARP_THREADS;
    return 3 * warps >= own && warps <= 4 * own;
}

// With the choices that the model made for it, so that its neighbours differ in nothing else.
static const Configuration *as_run(const Trial *leader) {
    return leader->call.instance->configuration;
}

static bool is_worth_trying(const Trial *leader, const char *hint, int value) {
    const Instance *instance = leader->call.instance;
    if (strcmp(hint, "split") == 0) // the kernel's own `split = 1` is a promise about its results
        return instance->may_split && instance->kernel->hints.split != 1;
    return strcmp(hint, "warps") != 0 || is_near_in_warps(leader, value);
}

// A hint that the caller set, or that @tune lists, is left as the leader has it.
static tilec_status add_neighbours(Trials *trials, const Trial *leader) {
    for (int i = 0; i < COUNT_OF(HINT_SPACE); i++) {
        Hints hints = leader->configuration->hints;
        int *field = hint_field(&hints, find_hint(HINT_SPACE[i].name));
        for (const int *value = *field ? NULL : HINT_SPACE[i].values; value && *value; value++) {
            *field = *value;
            if (is_worth_trying(leader, HINT_SPACE[i].name, *value))
                TRY(add_trial(trials, as_run(leader), NULL, 0, hints));
        }
    }
    return TILEC_OK;
}

// Joins the best value of each hint among the leader's neighbours, which are the trials from `first` to
// `end`.
static tilec_status add_union(Trials *trials, const Trial *leader, int first, int end) {
    Hints joined = leader->configuration->hints;
    for (const HintInfo *hint = HINT_INFOS; hint < HINT_INFOS + HINT_INFO_COUNT; hint++) {
        double best = leader->seconds;
        for (int i = first; i < end; i++) {
            const Trial *trial = trials->items[i];
            int value = *hint_field(&trial->configuration->hints, hint);
            if (value && trial->seconds > 0 && trial->seconds < best) {
                best = trial->seconds;
                *hint_field(&joined, hint) = value;
            }
        }
    }
    return add_trial(trials, as_run(leader), NULL, 0, joined);
}

static tilec_status explore_hints(Trials *trials) {
    Trial *leaders[LEADERS];
    int count = find_fastest(trials, leaders, LEADERS), starts[LEADERS + 1] = {trials->count};
    for (int i = 0; i < count; i++) {
        TRY(add_neighbours(trials, leaders[i]));
        starts[i + 1] = trials->count;
    }
    TRY(run_trials(trials));
    for (int i = 0; i < count; i++)
        TRY(add_union(trials, leaders[i], starts[i], starts[i + 1]));
    return run_trials(trials);
}

static tilec_status run_final(Trials *trials, Trial **winner) {
    Trial *finalists[FINALISTS + 1], *defaults = trials->items[0];
    int count = find_fastest(trials, finalists, FINALISTS);
    if (count == 0)
        return FAIL(defaults->status, "%s", defaults->message ? defaults->message : "out of memory");
    if (!defaults->status && defaults->seconds > finalists[count - 1]->seconds)
        finalists[count++] = defaults;
    Runner runners[FINALISTS + 1];
    for (int i = 0; i < count; i++)
        runners[i] = (Runner){.call = &finalists[i]->call, .variant = finalists[i]->variant};
    TRY(race(&trials->stopwatch, runners, count, FINAL_SECONDS_EACH, FINAL_MIN_RUNS));
    double best = 0;
    for (int i = 0; i < count; i++) {
        finalists[i]->seconds = runners[i].seconds;
        double score = runners[i].seconds * (finalists[i] == defaults ? CLEAR_GAIN : 1);
        if (i == 0 || score < best) {
            best = score;
            *winner = finalists[i];
        }
    }
    return TILEC_OK;
}

static tilec_status search(Trials *trials, tilec_stream stream) {
    Trial *winner = NULL;
    TRY(stopwatch_open(&trials->stopwatch, trials->original->target->gpu, stream));
    TRY(tilec_synchronize(stream)); // so that an earlier failure is not taken for a trial's
    TRY(stand_ins_create(&trials->stand_ins, trials->original, stream));
    trials->stopwatch.resets = trials->stand_ins.resets;
    trials->stopwatch.reset_count = trials->stand_ins.reset_count;
    TRY(add_constants(trials));
    TRY(run_trials(trials));
    TRY(explore_hints(trials));
    TRY(run_final(trials, &winner));
    TRY(report_trial(trials, winner, true));
    return save_tuning(trials->original, winner->configuration, winner->seconds);
}

static tilec_status tune(const Configuration *base, const tilec_value *args, int count, tilec_stream stream,
                         const tilec_options *options, tilec_progress *progress, void *user) {
    const tilec_kernel *kernel = base->kernel;
    Target target;
    Call call;
    TRY(target_of_stream(stream, options, &target));
    TRY(call_start(&call, kernel, &target, args, count, DATA_REQUIRED));
    TRY(call_bind(&call, base));
    if (!call.grid[0])
        return fail_at(TILEC_ERROR_ARGUMENT, kernel_source(kernel), kernel->signature->pos,
                       "these arguments give an empty grid, so there is nothing to tune");
    Trials trials = {.original = &call, .progress = progress, .user = user};
    tilec_status status = search(&trials, stream);
    trials_free(&trials);
    return status;
}

tilec_status tilec_tune(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                        const tilec_options *options, tilec_progress *progress, void *user) {
    REQUIRE_POINTER(kernel);
    Visit visit;
    tilec_status status = tune(visit_begin(&visit, kernel), args, count, stream, options, progress, user);
    visit_end(&visit);
    return status;
}
