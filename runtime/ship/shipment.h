// Every variant that a kernel can need over ranges of extents and several architectures, and the rule that
// picks among them.
#ifndef TILEC_RUNTIME_SHIP_SHIPMENT_H
#define TILEC_RUNTIME_SHIP_SHIPMENT_H

#include "runtime/kernel/variant.h"
#include "runtime/ship/ranges.h"

typedef struct ShippedVariant {
    Target target;
    Imagined imagined; // without its values
    Call call;         // for the first shape that needs it
    Generated generated;
    Hash key, code_key;
    const struct ShippedVariant *twin; // the first with the same CUDA C, which may be itself
    Bytes cubin, log;                  // the twin's
    int64_t *lowest, *highest;         // for each range, among the shapes that need it
} ShippedVariant;

// A run of cells with one variant. A cell is a point of each range, and they are numbered in row-major order.
typedef struct Pick {
    int64_t end; // exclusive
    int variant; // -1 where no block runs, or `requires` fails
    Split split;
} Pick;

typedef struct ShippedArch {
    int arch;
    int sm_count; // that the picks were made for
    Pick *picks;
    int pick_count;
} ShippedArch;

typedef struct Shipment {
    Compilation compilation; // for the memory
    ShippedRange *ranges;
    int range_count;
    bool is_sampled;
    ShippedArch *archs; // for a launcher, one for each architecture; for the cache, one for each kind of GPU
    int arch_count;
    ShippedVariant **variants;
    int variant_count;
    struct Sweep *sweeps; // which own the variants and the picks
} Shipment;

typedef enum Destination {
    FOR_CACHE,
    // The variants have one C signature, and extents that are not given are left unknown. The points of a
    // range stand for the values up to the next.
    FOR_LAUNCHER,
} Destination;

// Generates the variants for `options->ranges` and `->archs`. Use the shipment during a visit. It starts
// zeroed, and must be freed whatever the result. `present` is the GPU, or NULL.
tilec_status plan_shipment(Shipment *shipment, const Configuration *configuration,
                           const tilec_options *options, Gpu *present, Destination destination);

// The same for one call that is resolved.
tilec_status ship_call(Shipment *shipment, const Call *call);

// Gives each variant its cubin, in parallel, and warns of spills. A launcher's do not come from the cache.
tilec_status compile_shipment(Shipment *shipment);
void shipment_free(Shipment *shipment);

#endif
