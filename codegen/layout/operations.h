// The attributes of the machine operations that move a tile between threads.
#ifndef TILEC_CODEGEN_LAYOUT_OPERATIONS_H
#define TILEC_CODEGEN_LAYOUT_OPERATIONS_H

#include "codegen/algebra/shuffle.h"

// Element e of the result is element `elements`(e) ^ `positions`(index[e]) ^ `constant` of the source.
typedef struct Take {
    LinearMap elements, positions;
    uint32_t constant;
    // The rest is for a MACHINE_TAKE. Registers cannot be indexed at run time, so it tries `candidates` of
    // them for each of the result's: all that the index can name, or for an index that is a constant tile,
    // those in `sources`. That has a row for each register of the result, filled up with -1.
    int candidates;
    const int *sources;
    const bool *crosses_lanes; // for each register of the result
} Take;

typedef enum StepKind {
    STEP_REGISTERS,  // puts the lesser of two registers that differ in `registers` first
    STEP_LANES,      // the same for lanes, along each of the adjacent bits `threads`, from the highest
    STEP_COMPLEMENT, // of the keys for which an odd number of the bits `registers` and `threads` is set
} StepKind;

typedef struct NetworkStep {
    StepKind kind;
    uint32_t registers, threads;
} NetworkStep;

// The part of a sorting network that lies between two conversions.
typedef struct Network {
    LinearMap inputs; // from a register to the element of the operand that it starts with
    uint32_t halved;  // if not 0, it starts with the lesser of that and the element that differs in this bit
    VEC(NetworkStep) steps;
} Network;

#endif
