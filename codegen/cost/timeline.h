// How long a warp takes over a region. Its instructions issue in order, and overlap as far as their pipes
// differ. Products by `wgmma` queue for the tensor cores while the warp goes on.
#ifndef TILEC_CODEGEN_COST_TIMELINE_H
#define TILEC_CODEGEN_COST_TIMELINE_H

#include "codegen/machine/backend.h"

// In cycles, for the whole team, with a multiprocessor to itself.
typedef struct Timing {
    double cycles;
    double busy[PIPE_COUNT];
    int barriers;
} Timing;

// One pass over a region with layouts, before or after its waits have been placed. For a loop's body it is a
// pass in the steady state. The loops that have sections of their own are left out.
Timing time_region(Backend *backend, const Region *region);

#endif
