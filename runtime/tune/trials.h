// The tuner's candidates: compiled in parallel, timed one by one, and reported to the caller.
#ifndef TILEC_RUNTIME_TUNE_TRIALS_H
#define TILEC_RUNTIME_TUNE_TRIALS_H

#include "runtime/tune/stand_ins.h"
#include "runtime/tune/stopwatch.h"

enum { MAX_TRIALS = 512 };

typedef struct Trial {
    Configuration *configuration;
    Call call;
    Generated generated;
    Hash key;            // of the code, the grid and the split
    bool is_repeat;      // an earlier trial has the same key
    tilec_status status; // unless it is TILEC_OK, the trial is skipped
    char *message;
    Bytes image;
    Function *function;
    Variant *variant;
    double seconds; // 0 unless it was timed
} Trial;

typedef struct Trials {
    const Call *original; // bound to what the caller set
    StandIns stand_ins;
    Stopwatch stopwatch;
    tilec_progress *progress;
    void *user;
    Trial *items[MAX_TRIALS];
    int count, finished;     // the first `finished` have been through `run_trials`
    int reported, announced; // without the repeats
} Trials;

// Adds a trial that differs from `base` as given. It does nothing once there are MAX_TRIALS.
tilec_status add_trial(Trials *trials, const Configuration *base, const Change *changes, int change_count,
                       Hints hints);

// Compiles and times those that were added since the last call. One that does not fit is skipped.
tilec_status run_trials(Trials *trials);

tilec_status report_trial(Trials *trials, const Trial *trial, bool winner);
void trials_free(Trials *trials);

#endif
