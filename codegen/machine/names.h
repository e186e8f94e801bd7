// Unique C identifiers that stay as close to the wanted ones as they can.
#ifndef TILEC_CODEGEN_MACHINE_NAMES_H
#define TILEC_CODEGEN_MACHINE_NAMES_H

#include "support/name_table.h"

// Start one as `Names names = {.arena = arena};`.
typedef struct Names {
    Arena *arena;
    NameTable uses;
    VEC(struct LocalName) locals; // oldest first
} Names;

// `wanted` itself if it is free and means nothing to CUDA or the printer, else with a suffix.
const char *claim_name(Names *names, const char *wanted);

// The same for a variable of a block, whose name is free again once the block has ended.
const char *claim_local_name(Names *names, const char *wanted);
// Frees the name of an outer variable until the present block ends, so that a new one may hide it.
void lend_name(Names *names, const char *name);
void release_local_names(Names *names, int kept); // all but the first `kept`

#endif
