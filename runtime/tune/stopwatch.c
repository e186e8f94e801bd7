// Times launches with events, for the tuner and for tilec_bench.
#include "runtime/tune/stopwatch.h"

#include <stdlib.h>

#include "runtime/base/sized.h"
#include "runtime/base/value.h"
#include "runtime/kernel/pool.h"
#include "runtime/kernel/ptxas.h"
#include "runtime/launch/launch.h"
#include "runtime/tune/flops.h"
#include "support/bits.h"

enum {
    // Writing this many times the L2's size empties it, and takes long enough for the host to queue the
    // launch
    // behind it, so that the host's time is not measured.
    FLUSH_FACTOR = 5,
    MAX_RUNS = 1000,
    BENCH_MIN_RUNS = 5,
};

static const double FLUSH_SECONDS = 1e-4, BENCH_SECONDS = 0.1;

tilec_status stopwatch_open(Stopwatch *stopwatch, Gpu *gpu, tilec_stream stream) {
    *stopwatch = (Stopwatch){.gpu = gpu, .stream = stream};
    bool capturing;
    if (!gpu)
        return FAIL(TILEC_ERROR_ARGUMENT, "timing needs a GPU stream, not TILEC_CPU");
    TRY(is_capturing(gpu, stream, &capturing));
    if (capturing)
        return FAIL(TILEC_ERROR_ARGUMENT, "cannot time launches in a stream that is being captured");
    stopwatch->flush_bytes = FLUSH_FACTOR * (size_t)gpu->figures.l2_bytes;
    for (int i = 0; i < COUNT_OF(stopwatch->events); i++)
        TRY(DRIVER_CALL(gpu->driver, cuEventCreate, &stopwatch->events[i], CU_EVENT_DEFAULT));
    return tilec_alloc(stream, stopwatch->flush_bytes, &stopwatch->flush);
}

void stopwatch_close(Stopwatch *stopwatch) {
    for (int i = 0; i < COUNT_OF(stopwatch->events) && stopwatch->events[i]; i++)
        stopwatch->gpu->driver->cuEventDestroy(stopwatch->events[i]);
    if (stopwatch->flush)
        stopwatch->gpu->driver->cuMemFreeAsync(device_address(stopwatch->flush), stopwatch->stream);
}

static tilec_status queue_lap(Stopwatch *stopwatch, const Runner *runner, const CUevent *events) {
    const Driver *driver = stopwatch->gpu->driver;
    tilec_stream stream = stopwatch->stream;
    TRY(tilec_copy_batch(stream, stopwatch->resets, stopwatch->reset_count));
    if (stopwatch->flush)
        TRY(DRIVER_CALL(driver, cuMemsetD32Async, device_address(stopwatch->flush), 0,
                        stopwatch->flush_bytes / 4, stream));
    TRY(DRIVER_CALL(driver, cuEventRecord, events[0], stream));
    TRY(enqueue_call(runner->call, runner->variant, stream));
    return DRIVER_CALL(driver, cuEventRecord, events[1], stream);
}

// Leaves the time of a runner's round at `seconds[runner * rounds + round]`.
static tilec_status run_rounds(Stopwatch *stopwatch, const Runner *runners, int count, int rounds,
                               double *seconds) {
    for (int first = 0; first < count * rounds; first += STOPWATCH_LAPS) {
        int laps = min_int(STOPWATCH_LAPS, count * rounds - first);
        const CUevent *events = stopwatch->events;
        for (int lap = first; lap < first + laps; lap++, events += 2)
            TRY(queue_lap(stopwatch, &runners[lap % count], events));
        TRY(tilec_synchronize(stopwatch->stream));
        events = stopwatch->events;
        for (int lap = first; lap < first + laps; lap++, events += 2) {
            float milliseconds;
            TRY(DRIVER_CALL(stopwatch->gpu->driver, cuEventElapsedTime, &milliseconds, events[0], events[1]));
            seconds[lap % count * rounds + lap / count] = 1e-3 * milliseconds;
        }
    }
    return TILEC_OK;
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static tilec_status find_medians(Stopwatch *stopwatch, Runner *runners, int count, double seconds_each,
                                 int min_runs, double *seconds) {
    TRY(run_rounds(stopwatch, runners, count, 1, seconds));
    double round_seconds = 0;
    for (int i = 0; i < count; i++)
        round_seconds += seconds[i] + FLUSH_SECONDS;
    double affordable = seconds_each * count / round_seconds;
    int rounds = affordable > MAX_RUNS ? MAX_RUNS : max_int((int)affordable, min_runs);
    TRY(run_rounds(stopwatch, runners, count, rounds, seconds));
    for (int i = 0; i < count; i++, seconds += rounds) {
        qsort(seconds, (size_t)rounds, sizeof *seconds, by_value);
        runners[i].seconds = (seconds[(rounds - 1) / 2] + seconds[rounds / 2]) / 2;
        runners[i].runs = rounds;
    }
    return TILEC_OK;
}

tilec_status race(Stopwatch *stopwatch, Runner *runners, int count, double seconds_each, int min_runs) {
    double *seconds = calloc((size_t)count * MAX_RUNS, sizeof *seconds);
    if (!seconds)
        return FAIL_OUT_OF_MEMORY();
    tilec_status status = find_medians(stopwatch, runners, count, seconds_each, min_runs, seconds);
    free(seconds);
    return status;
}

// An array with a stride of 0 is smaller than its shape says.
static double count_bytes(const Call *call) {
    const Kernel *kernel = call->instance->kernel;
    double total = 0;
    for (int i = 0; i < kernel->arrays.count && kernel->arrays.items[i]->role != ARRAY_SCRATCH; i++) {
        double bytes = array_size(&call->arrays[i]) * dtype_bytes(kernel->arrays.items[i]->dtype);
        double span = (double)array_span(&call->arrays[i]).bytes;
        total += (bytes < span ? bytes : span) * (kernel->arrays.items[i]->role == ARRAY_MUTABLE ? 2 : 1);
    }
    return total;
}

static tilec_status bench(Configuration *configuration, const tilec_value *args, int count,
                          tilec_stream stream, const tilec_options *options, tilec_timing *timing) {
    Target target;
    Call call;
    Runner runner = {.call = &call};
    tilec_timing found = {0};
    TRY(give_sized(timing, &found, sizeof found, "tilec_timing"));
    TRY(target_of_stream(stream, options, &target));
    TRY(call_start(&call, configuration->kernel, &target, args, count, DATA_REQUIRED));
    TRY(resolve_call(&call, configuration, &runner.variant));
    if (runner.variant)
        TRY(warn_of_variant(&call));
    call_set_split(&call, NO_SPLIT); // the count is of the kernel as it is written
    TRY(count_flops(&call, &found.flops));
    Stopwatch stopwatch;
    tilec_status status = stopwatch_open(&stopwatch, target.gpu, stream);
    if (!status)
        status = race(&stopwatch, &runner, 1, BENCH_SECONDS, BENCH_MIN_RUNS);
    stopwatch_close(&stopwatch);
    TRY(status);
    found.seconds = runner.seconds;
    found.runs = runner.runs;
    found.bytes = count_bytes(&call);
    return give_sized(timing, &found, sizeof found, "tilec_timing");
}

tilec_status tilec_bench(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                         const tilec_options *options, tilec_timing *timing) {
    REQUIRE_POINTER(kernel);
    REQUIRE_POINTER(timing);
    Visit visit;
    tilec_status status = bench(visit_begin(&visit, kernel), args, count, stream, options, timing);
    visit_end(&visit);
    return status;
}
