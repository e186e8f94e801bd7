// Spreads independent jobs over the processors.
#ifndef TILEC_RUNTIME_BASE_PARALLEL_H
#define TILEC_RUNTIME_BASE_PARALLEL_H

// Calls `job` once for each index below `count`. The calling thread takes part, so it cannot fail.
void parallel_for(int count, void (*job)(int index, void *data), void *data);

#endif
