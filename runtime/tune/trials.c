// Takes the tuner's candidates from settings to times.
#include "runtime/tune/trials.h"

#include <stdlib.h>

#include "runtime/base/interrupt.h"
#include "runtime/base/parallel.h"
#include "runtime/kernel/choose.h"
#include "runtime/tune/records.h"

static const double FIRST_LOOK_SECONDS = 0.004;
enum { FIRST_LOOK_RUNS = 2 };

tilec_status add_trial(Trials *trials, const Configuration *base, const Change *changes, int change_count,
                       Hints hints) {
    if (trials->count == MAX_TRIALS)
        return TILEC_OK;
    Trial *trial = calloc(1, sizeof *trial);
    if (!trial)
        return FAIL_OUT_OF_MEMORY();
    trials->items[trials->count++] = trial;
    return configuration_derive(base, changes, change_count, hints, &trial->configuration);
}

static void settle(Trial *trial, tilec_status status) {
    trial->status = status;
    if (status)
        trial->message = strdup(tilec_error_message());
}

static tilec_status generate(const Trials *trials, Trial *trial) {
    const Call *original = trials->original;
    Call *call = &trial->call;
    TRY(call_start(call, trial->configuration->kernel, original->target, trials->stand_ins.args,
                   original->count, DATA_REQUIRED));
    TRY(choose_for_call(call, trial->configuration));
    TRY(generate_program(call, &trial->generated));
    const Program *program = trial->generated.program;
    trial->key = hash_bytes(hash_string(HASH_START, program->cuda), call->grid, sizeof call->grid);
    trial->key =
        hash_bytes(hash_integer(trial->key, program->shared_bytes), &call->split, sizeof call->split);
    return TILEC_OK;
}

static void generate_in_worker(int index, void *data) {
    const Trials *trials = data;
    Trial *trial = trials->items[trials->finished + index];
    settle(trial, generate(trials, trial));
}

static void compile_in_worker(int index, void *data) {
    const Trials *trials = data;
    Trial *trial = trials->items[trials->finished + index];
    if (trial->status || trial->is_repeat)
        return;
    FunctionSource source = function_source(trials->stopwatch.gpu, &trial->generated);
    settle(trial, compile_cached(&source.job, &trial->image));
}

// A hint often asks for what the compiler would have chosen.
static bool repeats_earlier(const Trials *trials, int index) {
    for (int i = 0; i < index && !trials->items[index]->status; i++)
        if (!trials->items[i]->status && same_hash(trials->items[i]->key, trials->items[index]->key))
            return true;
    return false;
}

static tilec_status load(const Trials *trials, Trial *trial) {
    FunctionSource source = function_source(trials->stopwatch.gpu, &trial->generated);
    TRY(function_load(trials->stopwatch.gpu, &source, trial->image, &trial->function));
    return variant_create(&trial->call, source.program, trial->function, &trial->variant);
}

static tilec_status time_trial(Trials *trials, Trial *trial) {
    if (trial->status == TILEC_ERROR_CANCELLED || interrupted())
        return FAIL_INTERRUPTED();
    if (!trial->status)
        settle(trial, load(trials, trial));
    if (trial->status)
        return TILEC_OK;
    Runner runner = {.call = &trial->call, .variant = trial->variant};
    settle(trial, race(&trials->stopwatch, &runner, 1, FIRST_LOOK_SECONDS, FIRST_LOOK_RUNS));
    if (!trial->status)
        settle(trial, take_failed_assertion(trial->function));
    trial->seconds = trial->status ? 0 : runner.seconds;
    // The driver may refuse one launch and go on, but after a fault nothing works.
    if (trial->status && trials->stopwatch.gpu->driver->cuStreamSynchronize(trials->stopwatch.stream))
        return trial->status;
    return TILEC_OK;
}

static void drop_code(Trial *trial) {
    compilation_free(&trial->generated.compilation);
    free(trial->image.data);
    trial->image = (Bytes){0};
}

tilec_status run_trials(Trials *trials) {
    int fresh = trials->count - trials->finished;
    TRY(parallel_for(fresh, generate_in_worker, trials));
    for (int i = trials->finished; i < trials->count; i++) {
        trials->items[i]->is_repeat = repeats_earlier(trials, i);
        trials->announced += !trials->items[i]->is_repeat;
    }
    TRY(parallel_for(fresh, compile_in_worker, trials));
    for (; trials->finished < trials->count; trials->finished++) {
        Trial *trial = trials->items[trials->finished];
        if (!trial->is_repeat) {
            TRY(time_trial(trials, trial));
            trials->reported++;
            TRY(report_trial(trials, trial, false));
        }
        drop_code(trial);
    }
    return TILEC_OK;
}

typedef struct Report {
    const Trials *trials;
    const Trial *trial;
    bool winner, go_on;
} Report;

// The first line of a diagnostic, without its place.
static const char *summary(Arena *arena, const char *message) {
    const char *text = message ? message : "out of memory",
               *marker = "error: ", *found = strstr(text, marker);
    text = found ? found + strlen(marker) : text;
    return arena_copy_string(arena, text, strcspn(text, "\n"));
}

static void deliver(Compilation *compilation, void *data) {
    Report *report = data;
    const Trials *trials = report->trials;
    const Trial *trial = report->trial;
    Text settings = {.arena = &compilation->arena};
    describe_changes(&settings, trials->original->instance->configuration, trial->configuration);
    tilec_trial told = {.done = trials->reported,
                        .total = trials->announced,
                        .settings = settings.length ? settings.bytes : "defaults",
                        .seconds = trial->seconds,
                        .skipped = trial->status ? summary(&compilation->arena, trial->message) : NULL,
                        .winner = report->winner};
    report->go_on = trials->progress(&told, trials->user);
}

tilec_status report_trial(Trials *trials, const Trial *trial, bool winner) {
    Report report = {trials, trial, winner, true};
    if (trials->progress)
        TRY(run_briefly(NULL, deliver, &report, TILEC_ERROR_PROGRAM));
    return report.go_on || winner ? TILEC_OK : FAIL(TILEC_ERROR_CANCELLED, "tuning was cancelled");
}

void trials_free(Trials *trials) {
    Gpu *gpu = trials->stopwatch.gpu;
    if (trials->count)
        gpu->driver->cuStreamSynchronize(trials->stopwatch.stream);
    for (int i = 0; i < trials->count; i++) {
        Trial *trial = trials->items[i];
        if (trial->function)
            function_unload(gpu, trial->function);
        variant_free(trial->variant);
        drop_code(trial);
        configuration_free(trial->configuration);
        free(trial->message);
        free(trial);
    }
    stopwatch_close(&trials->stopwatch);
    stand_ins_free(&trials->stand_ins);
}
