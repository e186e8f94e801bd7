// Unique C identifiers that stay as close to the wanted ones as they can.
#ifndef TILEC_CODEGEN_NAMES_H
#define TILEC_CODEGEN_NAMES_H

#include "support/name_table.h"

// Start one as `Names names = {.arena = arena};`.
typedef struct Names {
    Arena *arena;
    NameTable taken; // gives the last suffix that was tried on each
} Names;

// `wanted` itself if it is free and means nothing to CUDA or the printer, else with a suffix.
const char *claim_name(Names *names, const char *wanted);

#endif
