// Times launches on a GPU, each from a cold L2 cache.
#ifndef TILEC_RUNTIME_TUNE_STOPWATCH_H
#define TILEC_RUNTIME_TUNE_STOPWATCH_H

#include "runtime/kernel/variant.h"

enum { STOPWATCH_LAPS = 32 }; // launches that are queued between two waits

typedef struct Stopwatch {
    Gpu *gpu;
    tilec_stream stream;
    void *flush;
    size_t flush_bytes;
    CUevent events[2 * STOPWATCH_LAPS];
    const tilec_transfer *resets; // copied before each launch, outside its time
    int reset_count;
} Stopwatch;

typedef struct Runner {
    Call *call;
    const Variant *variant;
    double seconds; // the median
    int runs;
} Runner;

// Close it even if this fails.
tilec_status stopwatch_open(Stopwatch *stopwatch, Gpu *gpu, tilec_stream stream);
void stopwatch_close(Stopwatch *stopwatch);

// Takes turns among the runners, so that a GPU that warms up or throttles treats them alike. Each gets about
// `seconds_each`, and at least `min_runs` runs after one to warm up.
tilec_status race(Stopwatch *stopwatch, Runner *runners, int count, double seconds_each, int min_runs);

#endif
