// Tells the user which bound values an error depends on, and where they came from.
#ifndef TILEC_IR_CHECK_TERMS_ORIGINS_H
#define TILEC_IR_CHECK_TERMS_ORIGINS_H

#include "ir/check/terms/builder.h"

// Adds notes for `builder->reads` to the last error.
void note_origins(Builder *builder);

// Adds what the constants among `reads` were worked out from.
Reads indirect_reads(const Builder *builder, Reads reads);

// Whether a default that read these follows an extent, a scalar or `sm_count()`.
bool reads_launch_values(const Builder *builder, Reads reads);

const char *bound_value_text(const Builder *builder, const Symbol *symbol);
const char *how_to_set(const Builder *builder, const char *name, const char *value); // "-D N=..." or "N=..."

#endif
