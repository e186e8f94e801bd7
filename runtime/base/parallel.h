// Spreads independent jobs over the processors.
#ifndef TILEC_RUNTIME_BASE_PARALLEL_H
#define TILEC_RUNTIME_BASE_PARALLEL_H

#include "runtime/base/error.h"

// Calls `job` once for each index below `count`; the calling thread takes part. It fails only if that thread
// is interrupted. The jobs are then all interrupted, but are still called.
tilec_status parallel_for(int count, void (*job)(int index, void *data), void *data);

#endif
