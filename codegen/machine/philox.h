// One evaluation of Philox serves four neighbouring counters, if one thread has them.
#ifndef TILEC_CODEGEN_MACHINE_PHILOX_H
#define TILEC_CODEGEN_MACHINE_PHILOX_H

#include "codegen/algebra/layout.h"

typedef struct CounterRun {
    LinearMap bits;  // the two element bits along which the counters go up by one, or none
    bool is_aligned; // each run is known to start at a multiple of four
} CounterRun;

// Each of these is for an OP_RANDOM_BITS.

// The run that `layout` keeps within a thread.
CounterRun run_in_registers(const Op *op, const Layout *layout);

// `layout`, with lanes trading elements so that each thread has whole runs, where that is possible.
Layout with_runs_in_registers(const Op *op, Layout layout);

#endif
