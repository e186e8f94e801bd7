// The texts that tilec_emit writes about a generated program.
#ifndef TILEC_RUNTIME_EMIT_EMIT_H
#define TILEC_RUNTIME_EMIT_EMIT_H

#include "runtime/kernel/choose.h"
#include "runtime/kernel/describe.h"
#include "runtime/kernel/ptxas.h"
#include "runtime/kernel/rank.h"
#include "runtime/ship/shipment.h"

typedef struct Explanation {
    const Call *call;
    const Generated *generated;
    bool has_choices;  // that the caller left open
    Estimate estimate; // has no bound if there is none
    Ranked runner_up;  // has no outline if there is none
    PtxasReport ptxas;
} Explanation;

void write_explanation(Text *text, const Explanation *explanation);
void write_explanation_json(Text *text, const Explanation *explanation);
void write_microseconds(Text *text, double microseconds);

static inline const char *or_empty(const char *string) {
    return string ? string : "";
}

// With quotes, and escaped so that C and JSON both read it back.
void write_quoted(Text *text, const char *string, bool for_json);

#endif
