// What one operation asks of the machine.
#ifndef TILEC_CODEGEN_COST_WORK_H
#define TILEC_CODEGEN_COST_WORK_H

#include "codegen/machine/backend.h"

// In cycles, with one warp running it on each of a multiprocessor's schedulers.
typedef struct Work {
    double busy[PIPE_COUNT];
    double latency; // that the warp cannot fill with its own later instructions
} Work;

// Needs layouts. Leaves out the regions of an `if` or a loop.
Work work_of(Backend *backend, const Op *op);

#endif
