// Writes an ahead-of-time launcher. All but the first two functions are what its parts share.
#ifndef TILEC_RUNTIME_EMIT_LAUNCHER_H
#define TILEC_RUNTIME_EMIT_LAUNCHER_H

#include "runtime/emit/emit.h"
#include "runtime/ship/shipment.h"

void write_shipment_header(Text *text, const Shipment *shipment);
void write_shipment(Text *text, const Shipment *shipment);

typedef struct Launcher {
    Text *text;
    Arena *arena;
    const Shipment *shipment;
    const char *header, *prefix;
    // Variants with the same binary, launched alike, share one entry in the table of codes.
    int *codes; // by variant
    int code_count;
    const char *code_table; // its rows
    bool asserts, splits;   // some variant does
} Launcher;

#define PUT(launcher, ...) text_printf((launcher)->text, __VA_ARGS__)

// The array of that index in the first variant that is passed it, or NULL if it is absent from all.
const Array *passed_array(const Launcher *launcher, int index);

// What follows the stream in NAME_launch, each with a comma before it: declared, or else only named.
void write_launch_parameters(Launcher *launcher, bool declares);

void write_launch_prototype(Launcher *launcher);

// What a variant demands of an array, as a sentence.
const char *describe_demands(const Launcher *launcher, const ShippedVariant *variant, int index);

// Defines `variant_INDEX`, which checks the arguments and queues the work.
void write_variant(Launcher *launcher, int index);

// Defines NAME_launch.
void write_dispatch(Launcher *launcher);

static inline bool has_choice(const Shipment *shipment) {
    return shipment->variant_count > 1 || shipment->range_count > 0;
}

// With one code, NAME_kernel has plain members, and otherwise arrays. This gives a pointer to the first.
static inline const char *member(const Launcher *launcher, const char *name) {
    return arena_printf(launcher->arena, "%skernel->%s", launcher->code_count == 1 ? "&" : "", name);
}

#endif
