// What the sanitizer finds, and how it is worded.
#ifndef TILEC_IR_INTERP_SANITIZER_FINDINGS_H
#define TILEC_IR_INTERP_SANITIZER_FINDINGS_H

#include "ir/ir.h"

typedef enum FindingKind { FINDING_RACE, FINDING_UNWRITTEN_READ, FINDING_UNWRITTEN_OUTPUT } FindingKind;

// A memory operation, as one block ran it.
typedef struct Culprit {
    const Op *op;
    int64_t block[3];
    bool writes;
} Culprit;

typedef struct Finding {
    FindingKind kind;
    const Array *array;
    int64_t element[MAX_RANK]; // the first that was at fault
    Culprit access;            // but for an unwritten output
    Culprit earlier;           // of a race
    int64_t unwritten, size;   // of an output, in elements
} Finding;

// The first at each place in the source. A zeroed one is empty.
typedef struct Findings {
    Finding items[MAX_ERRORS];
    int count;
} Findings;

// Gives the stored copy, or NULL if there is no room or the place has a finding already.
Finding *add_finding(Findings *findings, Finding finding);

// Reports each as an error.
void report_findings(Compilation *compilation, const Findings *findings);

#endif
