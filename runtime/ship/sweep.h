// Resolves a launch for each shape of the ranges, on one kind of GPU, and keeps the variants that come up.
#ifndef TILEC_RUNTIME_SHIP_SWEEP_H
#define TILEC_RUNTIME_SHIP_SWEEP_H

#include "runtime/ship/shipment.h"

typedef struct Sweep {
    const Shipment *shipment; // for its ranges
    const Configuration *configuration;
    Destination destination;
    Target target;
    GpuModel model;
    bool is_portable;

    Compilation compilation; // for the memory
    VEC(ShippedVariant *) variants;
    VEC(Pick) picks; // for a launcher; they number the sweep's own variants
    tilec_status status;
    const char *message; // of a failure, which is in another thread
} Sweep;

void run_sweep(Sweep *sweep);

// Adds the variant of a call that is resolved, as the only pick.
void sweep_call(Sweep *sweep, const Call *call);
void sweep_free(Sweep *sweep);

#endif
