// The combinations of an instance's open choices, each built only as far as its launch region.
#ifndef TILEC_RUNTIME_KERNEL_CANDIDATES_H
#define TILEC_RUNTIME_KERNEL_CANDIDATES_H

#include "runtime/kernel/call.h"

// An instance has more than one set only where other constants follow from both the choices and the
// arguments.
typedef struct Candidates {
    struct Candidates *next;
    Compilation compilation;
    Instance **outlines; // by combination, and with no body; NULL for one that suits no arguments
    Hash key;            // of them all
    _Atomic(struct Costs *) costs;
} Candidates;

// Hears of a combination that meets `requires`, with the parameters and the grid that it would have.
typedef void CandidateVisitor(int combination, const uint64_t *parameters, const int64_t grid[3], void *data);

// For a call that is bound to a configuration with open choices.
tilec_status find_candidates(const Call *call, Candidates **found);

// Visits those that meet `requires`, in order. Returns false, part of the way, if the set is not the call's.
bool visit_candidates(const Call *call, const Candidates *candidates, CandidateVisitor *visitor, void *data);
void visit_candidate(const Call *call, const Candidates *candidates, int combination,
                     CandidateVisitor *visitor, void *data);

// The first combination that meets `requires`, or -1 after a failure.
int first_combination(const Call *call);

void candidates_free(Candidates *candidates);

#endif
