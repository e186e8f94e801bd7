// Ordering the operations of a region so that the tensor cores and the other pipes work at the same time.
#ifndef TILEC_CODEGEN_SCHEDULE_REORDER_H
#define TILEC_CODEGEN_SCHEDULE_REORDER_H

#include "codegen/cost/pressure.h"

// Leaves `region` in the best order that it finds, and gives the cycles for a pass over it. Tiles that the
// region defines may take `registers` in each thread; more count as spilled.
double reorder_region(Backend *backend, Meter *meter, Region *region, int registers);
// The same for the order that it has.
double time_with_spills(Backend *backend, Meter *meter, const Region *region, int registers);

#endif
