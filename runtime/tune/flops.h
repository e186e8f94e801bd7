// Counts the work of a launch without doing it.
#ifndef TILEC_RUNTIME_TUNE_FLOPS_H
#define TILEC_RUNTIME_TUNE_FLOPS_H

#include "runtime/kernel/call.h"

// Two for each multiplication of every mma that runs, or 0 if which ones run depends on the arrays.
tilec_status count_flops(const Call *call, double *flops);

#endif
